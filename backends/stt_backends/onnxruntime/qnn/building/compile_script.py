"""Compiles the graphs of one job, read from standard input, and prints an answer for each.

It runs in a process of its own, since the compiler can crash, and keeps the graphs that share weights in a global.
"""

import json
import sys
from pathlib import Path

import onnxruntime as ort

from stt_backends.onnxruntime.providers import CPU, RECORD_PLACEMENT, node_names, nodes_by_provider
from stt_backends.onnxruntime.qnn import provider
from stt_backends.onnxruntime.qnn.building.compiler import ANSWER
from stt_workflows.plugin import one_line

_NODES_NAMED = 5


def main() -> None:
    job = json.load(sys.stdin)
    for file in job["files"]:
        entries = {"ep.context_enable": "1", "ep.context_file_path": str(Path(job["folder"], Path(file).name))}
        if job["shares_weights"]:  # the last graph writes the one binary
            entries[provider.SHARE_CONTEXTS] = "1"
            entries["ep.stop_share_ep_contexts"] = str(int(file == job["files"][-1]))
        try:
            _session(file, job["chip"], entries)
            refusal = None
        except Exception as error:  # ONNX Runtime's have no common base
            refusal = _nodes_left_out(file, job["chip"]) or one_line(error)
        print(f"\n{ANSWER}{json.dumps(refusal)}", flush=True)


def _session(file: str, chip: str, entries: dict[str, str], allows_cpu: bool = False) -> object:
    options = ort.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    provider.add_provider(options, chip, allows_cpu)
    return ort.InferenceSession(file, options, enable_fallback=False)


def _nodes_left_out(file: str, chip: str) -> str | None:
    try:
        names = node_names(nodes_by_provider(_session(file, chip, {RECORD_PLACEMENT: "1"}, True)).get(CPU, []))
    except Exception:  # then the first error says more
        return None
    more = f" and {len(names) - _NODES_NAMED} more" if len(names) > _NODES_NAMED else ""
    return f"the NPU cannot run {', '.join(names[:_NODES_NAMED])}{more}." if names else None


if __name__ == "__main__":
    main()
