"""Refuses a recipe whose work is done by a vendor's script, and names the shipped workflow that does its job."""

from collections.abc import Iterator

from stt_workflows.building.workflow.problems import Document, JsonPath, json_path, objects_in
from stt_workflows.building.workflow.shipped import family_named, in_openvino, shipped_for
from stt_workflows.errors import InputError
from stt_workflows.loading.installed import families
from stt_workflows.registry import installed

_VENDORS_PASSES = {
    "AitkPython": "this pass runs a script of the AI Toolkit",
    "NemotronExport": "this pass is part of its recipe's script",
    "OpenVINOEncapsulation": "this pass wraps graphs for onnxruntime-genai, as its recipe's script arranges them",
}
_PROVIDERS_VENDORS = {"QNN": "qualcomm", "OpenVINO": "intel", "CUDA": "nvidia", "Tensorrt": "nvidia"}


def refuse_vendor_scripts(document: Document, name: str) -> None:
    tie = next(_ties(document), None)
    if tie:
        path, reason = tie
        raise InputError(f"{name}, at {json_path(path)}: {reason}, which cannot run here. {_alternative(document)}")


def _ties(document: Document) -> Iterator[tuple[JsonPath, str]]:
    model = _input_model(document)
    if "model_loader" in model:
        yield ("input_model", "model_loader"), "the model is whatever a script builds"
    if any(part.get("model_loader") for _, part in objects_in(model.get("model_components"))):
        yield ("input_model", "model_components"), "the model is whatever a script builds"
    for key, entry in objects_in(document.get("passes")):
        kind = str(entry.get("type"))
        if kind in _VENDORS_PASSES and kind not in installed("passes"):
            yield ("passes", key), _VENDORS_PASSES[kind]


def _alternative(document: Document) -> str:
    given = _input_model(document)
    parts = [given, *(part for _, part in objects_in(given.get("model_components")))]
    model = next((str(part["model_path"]) for part in parts if part.get("model_path")), "")
    device, vendor = _target(document)
    family = family_named(model)
    if family:
        is_checkpoint = given.get("type", "HfModel") == "HfModel" and model.count("/") == 1
        option = f"--model {model if is_checkpoint else 'MODEL'}"
        fitting = shipped_for(family, device, vendor)
        for_openvino = in_openvino(family, device, vendor)
        if fitting:
            command = f"run {fitting} {option}"
        elif for_openvino:
            fitting = for_openvino
            command = f"init {option} --device {device}"
            if device != "cpu":
                command += " --vendor intel"
        else:
            return f"No shipped workflow has its target. These take its model: {', '.join(family.workflows.values())}."
        others = ", ".join(name for name in family.workflows.values() if name != fitting)
        advice = (
            f"A shipped workflow does its job:\n  stt-workflows {command}\n"
            "--model takes a checkpoint in transformers' format, and the precision is the workflow's own."
        )
        return f"{advice} For other devices: {others}." if others else advice
    shipped = filter(None, (shipped_for(each, device, vendor) for each in families().values()))
    return (
        f"No family here is known to take {model or 'its model'}. For other models on a {device.upper()}, run one of "
        f"these shipped workflows: {', '.join(shipped)}."
    )


def _input_model(document: Document) -> Document:
    model = document.get("input_model")
    return model if isinstance(model, dict) else {}


def _target(document: Document) -> tuple[str, str | None]:
    """The device, and the vendor whose provider is named."""
    systems = dict(objects_in(document.get("systems")))
    system = systems.get(str(document.get("target"))) or next(iter(systems.values()), {})
    accelerator: Document = next((each for _, each in objects_in(system.get("accelerators"))), {})
    providers = str(accelerator.get("execution_providers"))
    vendor = next((vendor for name, vendor in _PROVIDERS_VENDORS.items() if name in providers), None)
    return str(accelerator.get("device", "cpu")), vendor
