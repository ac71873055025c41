"""Writes out what a workflow leaves unsaid, so that later steps and the report see one form."""

from pathlib import Path

from stt_workflows.building.datasets.source import SAMPLE
from stt_workflows.building.workflow.problems import Document, metrics_in, objects_in

_TYPE_OF_SUFFIX = {".onnx": "ONNXModel", ".xml": "OpenVINOModel"}


def fill_model_type(document: Document) -> None:
    model = document.get("input_model")
    if isinstance(model, dict) and model.get("type", "HfModel") == "HfModel":
        path = model.get("model_path")
        if isinstance(path, str):
            model["type"] = _TYPE_OF_SUFFIX.get(Path(path).suffix.lower(), "HfModel")


def fill_defaults(document: Document) -> None:
    if "evaluator" not in document and "evaluators" not in document:
        document["evaluators"] = {"default": {"metrics": [{"name": "accuracy", "type": "accuracy"}]}}
    for key, section in (("target", "systems"), ("evaluator", "evaluators")):
        defined = [name for name, _ in objects_in(document.get(section))]
        if key not in document and len(defined) == 1:
            document[key] = defined[0]

    metrics = [metric for _, metric in metrics_in(document)]
    shared = next((metric["data_config"] for metric in metrics if metric.get("data_config")), None)
    calibrated = [entry.get("data_config") for _, entry in objects_in(document.get("passes"))]
    spare = [
        each.get("name") for _, each in objects_in(document.get("data_configs")) if each.get("name") not in calibrated
    ]
    shared = shared or next(iter(spare), None)
    for metric in metrics:
        if not metric.get("data_config"):
            shared = shared or add_data_config(document, "sample", {"data_name": SAMPLE})
            metric["data_config"] = shared


def add_data_config(document: Document, name: str, source: Document, like: Document | None = None) -> str:
    """Returns the name, which is changed if it was taken."""
    configs = document.setdefault("data_configs", [])
    taken = [config.get("name") for _, config in objects_in(configs)]
    while name in taken:
        name += "_2"
    if isinstance(configs, list):
        configs.append((like or {}) | {"name": name, "load_dataset_config": source})
    return name
