"""Makes the paths in a workflow absolute, since they are relative to its file."""

from pathlib import Path
from typing import Any

from stt_workflows.building.datasets.source import HUB_PREFIX
from stt_workflows.building.workflow.problems import Document, metrics_in, objects_in
from stt_workflows.building.workflow.schema import SEARCH_KEY
from stt_workflows.building.workflow.space import is_searched
from stt_workflows.building.workflow.spec import NO_REFEREE


def resolve_paths(document: Document, base: Path) -> None:
    holders = [(document, "output_dir"), (document, "cache_dir")]
    for _, config in objects_in(document.get("data_configs")):
        holders += [(config.get("load_dataset_config"), key) for key in ("data_name", "user_script")]  # type: ignore[misc]
    holders += [(entry, "user_script") for _, entry in objects_in(document.get("passes"))]
    holders += [(metric.get("user_config"), "user_script") for _, metric in metrics_in(document)]  # type: ignore[misc]
    model: Any = document.get("input_model")
    holders += [(model, "vocabulary"), (model, "licence_file")]
    speaker_model = document.get("speaker_model")
    if isinstance(speaker_model, dict):
        holders.append((speaker_model, "licence_file"))
        holders += [(entry, "user_script") for _, entry in objects_in(speaker_model.get("passes"))]
        if "model_path" in speaker_model:
            speaker_model["model_path"] = model_location(speaker_model["model_path"], base)
    for holder, key in holders:
        if isinstance(holder, dict) and key in holder:
            holder[key] = absolute(holder[key], base)
    against = document.get("against")
    if isinstance(against, dict):
        document["against"] = {name: absolute(path, base) for name, path in against.items()}
    if document.get("referee") not in (None, NO_REFEREE):
        document["referee"] = model_location(document["referee"], base)
    if isinstance(model, dict) and "adapter_path" in model:
        model["adapter_path"] = model_location(model["adapter_path"], base)
    if not isinstance(model, dict) or "model_path" not in model:
        return
    locate = absolute if model.get("type") in ("ONNXModel", "OpenVINOModel") else model_location
    if is_searched(model["model_path"]):
        model["model_path"][SEARCH_KEY] = [locate(name, base) for name in model["model_path"][SEARCH_KEY]]
    else:
        model["model_path"] = locate(model["model_path"], base)


def absolute(value: Any, base: Path) -> Any:
    if isinstance(value, list):
        return [absolute(item, base) for item in value]
    if not isinstance(value, str) or not value or value.startswith(("builtin:", HUB_PREFIX)):
        return value
    return str((base / Path(value.replace("\\", "/")).expanduser()).resolve())


def model_location(value: Any, base: Path) -> Any:
    """A path where it exists or cannot be a name on the Hub."""
    if not isinstance(value, str) or not value:
        return value
    name = value.replace("\\", "/")
    looks_like_path = name.startswith((".", "/", "~")) or name.count("/") > 1 or name.endswith(("/", ".onnx", ".xml"))
    return absolute(value, base) if looks_like_path or (base / name).exists() else value
