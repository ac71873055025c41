"""Asks Qualcomm's compiler for the contexts of some graphs. No NPU is needed for that."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from stt_workflows.plugin import child_environment

ANSWER = "answer: "


def compile_contexts(
    files: Sequence[Path], chip: str, folder: Path, shares_weights: bool, limit_s: float
) -> list[str | None]:
    """Writes a file of each graph's name into `folder`, and the binaries. For each: why it was refused, or None."""
    # A graph's name in its context is a hash of this path. Its last parts are a cache key, so that the name differs
    # between models, which one process may load together, and not between machines.
    start = [*files[0].resolve().parents][:3][-1]
    job = {
        "files": [file.resolve().relative_to(start).as_posix() for file in files],
        "chip": chip,
        "folder": str(folder.resolve()),
        "shares_weights": shares_weights,
    }
    command = [sys.executable, "-P", "-m", "stt_backends.onnxruntime.qnn.building.compile_script"]
    try:
        with child_environment() as env:
            request = json.dumps(job).encode()
            done = subprocess.run(command, input=request, cwd=start, env=env, capture_output=True, timeout=limit_s)
        output = done.stdout
        ending = f"the compiler ended with status {done.returncode}"
    except subprocess.TimeoutExpired as error:
        output = error.stdout or b""
        ending = f"the compiler took more than {limit_s:g} s"
    lines = output.decode("utf-8", "replace").splitlines()
    answers = [json.loads(line.partition(ANSWER)[2]) for line in lines if ANSWER in line]
    answers += [f"{ending} before it had finished this graph."] * (len(files) - len(answers))
    return [answer and f"{file.name}: {answer}" for file, answer in zip(files, answers, strict=True)]
