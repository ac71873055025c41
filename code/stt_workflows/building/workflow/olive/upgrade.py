"""Brings Olive's workflow files, nested (0.6) or flat, to our form. Whatever is left out is named."""

from stt_workflows.building.workflow.olive.data import upgrade_data_configs, upgrade_metrics
from stt_workflows.building.workflow.olive.keys import Changes, lift
from stt_workflows.building.workflow.olive.passes import upgrade_passes
from stt_workflows.building.workflow.olive.scripts import refuse_vendor_scripts
from stt_workflows.building.workflow.problems import Document, JsonPath, objects_in
from stt_workflows.building.workflow.spec import INPUT_FORMATS

_GPU_PROVIDERS = ("CUDA", "Dml", "Tensorrt", "MIGraphX", "WebGpu")
_PROVIDERS_DEVICES = {"QNN": "npu", "VitisAI": "npu"} | dict.fromkeys(_GPU_PROVIDERS, "gpu")
_LOADING_KEYS = ("revision", "subfolder", "target_lang")
_MODEL_TYPES = {name.lower(): name for name in INPUT_FORMATS} | {"pytorchmodel": "HfModel"}
_EXAMPLES_PARTS = ["encoder_decoder_init", "decoder"]


def upgrade(document: Document, name: str) -> list[str]:
    """Changes `document` in place, and returns the notices for the user."""
    changes = Changes()
    lift(document, "engine")
    _inline_sections(document)
    changes.drop(document, (), "top")
    if isinstance(document.get("input_model"), dict):
        _model(document["input_model"], changes)
    for key, system in objects_in(document.get("systems")):
        _system(system, ("systems", key), changes)
    upgrade_data_configs(document, changes)
    upgrade_metrics(document, changes)
    upgrade_passes(document, changes)
    _search(document, changes)
    refuse_vendor_scripts(document, name)
    return changes.notices()


def _inline_sections(document: Document) -> None:
    """Olive lets a target or an evaluator be written in place."""
    for key, section in (("target", "systems"), ("evaluator", "evaluators")):
        if isinstance(document.get(key), dict) and isinstance(document.setdefault(section, {}), dict):
            document[section][key] = document[key]
            document[key] = key
    system = dict(objects_in(document.get("systems"))).get(str(document.get("host")))
    if system is not None and str(system.get("type")).lower() == "localsystem":
        del document["host"]  # passes do run on this machine


def _model(model: Document, changes: Changes) -> None:
    lift(model, "config")
    lift(model, "hf_config")
    _join_components(model, changes)
    if "model_name" in model:
        name = model.pop("model_name")
        model["model_path"] = model.get("model_path") or name
    if isinstance(model.get("type"), str):
        model["type"] = _MODEL_TYPES.get(model["type"].lower(), model["type"])
    for key in ("license", "license_file"):  # the Hub's spelling
        if key in model and key.replace("se", "ce") not in model:
            model[key.replace("se", "ce")] = model.pop(key)
    if model.get("task") == "automatic-speech-recognition":
        del model["task"]
    if not model.get("model_loader"):
        model.pop("model_loader", None)
    changes.replace(model, ("input_model",), "model_script", "script_dir", "components")
    for holder in ("load_kwargs", "from_pretrained_args"):
        arguments = model.get(holder)
        if isinstance(arguments, dict):
            lift(arguments, "extra_args")
            model |= {key: arguments.pop(key) for key in _LOADING_KEYS if key in arguments}
            if not arguments:
                del model[holder]
    changes.drop(model, ("input_model",), "model")


def _join_components(model: Document, changes: Changes) -> None:
    """The Whisper example of Olive 0.7 and 0.8 cuts one checkpoint in two with a script, as our export does."""
    paths = [part.get("model_path") for _, part in objects_in(model.get("model_components"))]
    has_one_path_twice = len(paths) == 2 and paths[0] == paths[1]
    if model.get("model_component_names") == _EXAMPLES_PARTS and has_one_path_twice:
        del model["model_component_names"]
        changes.replace(model, ("input_model",), "model_components")
        model |= {"type": "HfModel", "model_path": paths[0]}


def _system(system: Document, path: JsonPath, changes: Changes) -> None:
    lift(system, "config")
    changes.drop(system, path, "system")
    if str(system.get("type")).lower() == "localsystem":
        system["type"] = "LocalSystem"
    listed = system.get("accelerators")
    if isinstance(listed, list):
        system["accelerators"] = [{"device": each} if isinstance(each, str) else each for each in listed]
    for index, accelerator in objects_in(system.get("accelerators")):
        changes.drop(accelerator, (*path, "accelerators", index), "accelerator")
        providers = str(accelerator.get("execution_providers"))
        if "device" not in accelerator and "execution_providers" in accelerator:
            accelerator["device"] = next((to for name, to in _PROVIDERS_DEVICES.items() if name in providers), "cpu")
        for key in ("device", "fallback"):
            if isinstance(accelerator.get(key), str):
                accelerator[key] = accelerator[key].lower()


def _search(document: Document, changes: Changes) -> None:
    strategy = document.get("search_strategy")
    if isinstance(strategy, bool):
        document["search_strategy"] = {} if strategy else None
    if not isinstance(strategy, dict):
        return
    lift(strategy, "search_algorithm_config")
    lift(strategy, "sampler_config")
    for old, new in (("search_algorithm", "sampler"), ("num_samples", "max_iter"), ("max_samples", "max_iter")):
        value = strategy.pop(old, None)
        if value:
            strategy.setdefault(new, "sequential" if value == "exhaustive" else value)
    if strategy.get("execution_order") == "pass-by-pass":
        del strategy["execution_order"]
        changes.ignored.append("$.search_strategy.execution_order (the passes are searched jointly)")
    changes.drop(strategy, ("search_strategy",), "search")
