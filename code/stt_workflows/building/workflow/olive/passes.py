"""The passes of Olive's files, and what stands in for those that cannot run as they are."""

import importlib.util
import itertools
from typing import Any

from stt_workflows.building.workflow.olive.keys import Changes, lift
from stt_workflows.building.workflow.problems import Document, json_path, objects_in
from stt_workflows.building.workflow.registry import canonical_name
from stt_workflows.building.workflow.schema import SEARCH_KEY
from stt_workflows.registry import installed


def upgrade_passes(document: Document, changes: Changes) -> None:
    passes = document.get("passes")
    if not isinstance(passes, dict):
        return
    flows: Any = document.get("pass_flows")
    is_one_flow = isinstance(flows, list) and len(flows) == 1 and isinstance(flows[0], list)
    if is_one_flow and all(isinstance(name, str) and name in passes for name in flows[0]):
        changes.ignored += [json_path(("passes", name)) for name in passes if name not in flows[0]]
        passes = {name: passes[name] for name in document.pop("pass_flows")[0]}
        document["passes"] = passes
    for name, entry in passes.items():
        if isinstance(entry, list) and len(entry) == 1:
            passes[name] = entry[0]
    for name, entry in objects_in(passes):
        _entry(name, entry, changes)
    _stand_in(passes, changes)
    types = [entry.get("type") for _, entry in objects_in(passes)]
    ours = [str(each) for each in types if str(each) in installed("passes")]
    if changes.replaced and ours:
        changes.stand_ins.append(f"Our own passes stand in for Olive's of the same names: {', '.join(ours)}.")


def _entry(name: str, entry: Document, changes: Changes) -> None:
    lift(entry, "config")
    changes.drop(entry, ("passes", name), "pass")
    if isinstance(entry.get("type"), str) and "user_script" not in entry:
        entry["type"] = canonical_name(entry["type"])
        changes.drop(entry, ("passes", name), entry["type"])
    for nested in ("tool_command_args", "ov_quant_config"):
        arguments = entry.get(nested)
        if isinstance(arguments, dict):
            changes.drop(arguments, ("passes", name, nested), nested)
    for key, value in entry.items():
        if isinstance(value, dict) and value.get("olive_parameter_type") == "SearchParameter":
            entry[key] = {SEARCH_KEY: value.get("support")}


def _stand_in(passes: Document, changes: Changes) -> None:
    entries = list(objects_in(passes))
    search = next((entry for _, entry in entries if entry.get("type") == "InsertBeamSearch"), None)
    for (_, before), (name, entry) in itertools.pairwise(entries):
        kinds = (before.get("type"), entry.get("type"))
        options = set(entry) - {"type"}
        if search and kinds == ("OrtTransformersOptimization", "OrtMixedPrecision") and options <= {"atol"}:
            # Olive's pass makes the graphs' inputs fp16 too, which the search cannot feed.
            before["float16"] = True
            search.pop("fp16", None)
            del passes[name]
            changes.ignored += [json_path(("passes", name, option)) for option in options]
            notice = '"float16" in OrtTransformersOptimization stands in for OrtMixedPrecision.'
        elif search and kinds[1] == "IncDynamicQuantization" and not options and not _has_neural_compressor():
            entry |= {"type": "OnnxDynamicQuantization", "op_types_to_quantize": ["MatMul", "Gemm", "Gather"]}
            notice = "OnnxDynamicQuantization stands in for IncDynamicQuantization, which needs neural-compressor."
        elif kinds == ("OpenVINOOptimumConversion", "OpenVINOIoUpdate") and _changes_no_shape(entry):
            del passes[name]
            notice = "it is left out, since it pins nothing. OpenVINO GenAI pins the shapes as it loads the model."
        else:
            continue
        changes.stand_ins.append(f"{json_path(('passes', name))}: {notice}")


def _has_neural_compressor() -> bool:
    return importlib.util.find_spec("neural_compressor") is not None


def _changes_no_shape(entry: Document) -> bool:
    return entry.get("static") is False and not entry.get("input_shapes")
