"""Follows a model's format and traits through a chain of passes, to see whether their order can work."""

from collections.abc import Iterator, Mapping

from stt_workflows.building.workflow.passes import Pass
from stt_workflows.building.workflow.problems import Document, Problem, objects_in
from stt_workflows.building.workflow.registry import installed_passes
from stt_workflows.building.workflow.spec import INPUT_FORMATS
from stt_workflows.devices.installed import find_backend, importable_backends
from stt_workflows.model.manifest import Trait
from stt_workflows.registry import installed

_FORMATS = {
    "pytorch": "a PyTorch",
    "onnx": "an ONNX",
    "openvino": "an OpenVINO",
    "genai": "an OpenVINO GenAI",
    "sherpa": "a sherpa-onnx",
}
_TRAITS: dict[Trait, str] = {
    "folded": "folded padding",
    "fused": "fused ONNX Runtime operators",
    "quantized": "quantised weights",
    "static": "pinned shapes",
    "beam_search": "the search inside the graph",
    "end_to_end": "audio and text inside the graph",
}


def chain_problems(document: Document, passes: Mapping[str, Pass | None]) -> Iterator[Problem]:
    """A pass that is None is unknown, and so is the model after it until a later pass gives a format."""
    model = document.get("input_model")
    current: str | None = INPUT_FORMATS.get(str(model.get("type", "HfModel"))) if isinstance(model, dict) else None
    added_by: dict[Trait, str] = {}
    all_known = True
    for name, step in passes.items():
        if step is None:
            current = None
            all_known = False
            continue
        path = ("passes", name)
        if current is not None and current not in step.takes:
            wanted = " or ".join(_with_article(each) for each in step.takes)
            giver = _format_remedy(step.takes)
            yield Problem(path, f"it takes {wanted} model, and here the model is {_with_article(current)} one. {giver}")
        for trait in step.refuses:
            if trait in added_by:
                remedy = f'Put it before "{added_by[trait]}", or remove one of them.'
                yield Problem(path, f"it cannot take a model with {_TRAITS[trait]}. {remedy}")
        for trait in step.needs:
            if trait not in added_by and all_known:
                yield Problem(path, f"it needs a model with {_TRAITS[trait]}. Put {_adder_of(trait)} before it.")
        added_by |= dict.fromkeys(step.added_traits(), name)
        current = step.gives or current
    if all_known and passes and current:
        yield from _target_problems(document, current, is_static="static" in added_by)


def _target_problems(document: Document, form: str, is_static: bool) -> Iterator[Problem]:
    is_emulated = document.get("emulation") is not None
    if is_emulated and not any(each.vendor and form in each.formats for each in importable_backends()):
        yield Problem(("emulation",), f"no NPU's emulator runs {_with_article(form)} model. Remove this key.")
    system = dict(objects_in(document.get("systems"))).get(str(document.get("target")), {})
    for index, accelerator in objects_in(system.get("accelerators")):
        path = ("systems", document["target"], "accelerators", index)
        backend = str(accelerator.get("backend"))
        if backend in installed("backends") and form not in find_backend(backend).formats:
            yield Problem((*path, "backend"), f"it cannot run {_with_article(form)} model. Remove it, or convert.")
        providers = str(accelerator.get("execution_providers"))
        if accelerator.get("device") == "npu" and not is_static and form in INPUT_FORMATS.values():
            remedy = _pinning_remedy(form, has_providers="Vitis" in providers or "QNN" in providers)
            yield Problem((*path, "device"), f"an NPU takes only static shapes, and no pass pins them. {remedy}")


def _pinning_remedy(form: str, has_providers: bool) -> str:
    in_onnx = 'Add {"type": "OnnxPinShapes"} to a chain that stays in ONNX, as whisper_qnn.json does'
    in_openvino = '{"type": "OpenVINOPinShapes"} after the OpenVINO passes, as whisper_npu.json does.'
    if has_providers:
        return f"{in_onnx}."
    return f"Add {in_openvino}" if form == "openvino" else f"{in_onnx} for Qualcomm's. For Intel's, add {in_openvino}"


def _with_article(form: str) -> str:
    return _FORMATS.get(form, f"a {form}")


def _format_remedy(wanted: tuple[str, ...]) -> str:
    givers = [name for name, each in installed_passes().items() if each.gives in wanted]
    if not givers:
        return "Make it the first pass."
    return f"Put it after {givers[0]}, and before any pass that changes the format again."


def _adder_of(trait: Trait) -> str:
    return next((name for name, each in installed_passes().items() if trait in each.adds), "the pass for that")
