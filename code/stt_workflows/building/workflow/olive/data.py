"""Olive's data configs and metrics."""

from stt_workflows.building.datasets.source import HUB_PREFIX, DataSource
from stt_workflows.building.workflow.olive.keys import Changes, lift
from stt_workflows.building.workflow.problems import Document, JsonPath, json_path, metrics_in, objects_in

_STEPS = ("load_dataset_config", "pre_process_data_config", "dataloader_config")
_AS_OUR_LOADER_DOES = ("huggingface_dataset", "speech_transcription_pre_process")
_MODELS_RATE = 16_000


def upgrade_data_configs(document: Document, changes: Changes) -> None:
    by_name = document.get("data_configs")
    if isinstance(by_name, dict):
        document["data_configs"] = [{"name": name} | config for name, config in objects_in(by_name)]
    for index, config in objects_in(document.get("data_configs")):
        _data_config(config, ("data_configs", index), changes)


def _data_config(config: Document, path: JsonPath, changes: Changes) -> None:
    kind = config.pop("type", None)
    source = config.get("load_dataset_config")
    if isinstance(source, dict) and source.get("type") == "whisper_dataset":  # the examples' one clip
        changes.replace(config, path, "user_script", "script_dir", *_STEPS, "post_process_data_config")
    old = config.get("params_config")
    if isinstance(old, dict) and "load_dataset_config" not in config:
        config["load_dataset_config"] = {key: old.pop(key) for key in DataSource.model_fields if key in old}
        if not old:
            del config["params_config"]
    changes.drop(config, path, "data")
    for key in _STEPS:
        step = config.get(key)
        if isinstance(step, dict):
            lift(step, "params")
            if step.pop("type", None) not in (None, *_AS_OUR_LOADER_DOES):
                changes.ignored.append(json_path((*path, key, "type")))
    source = config.get("load_dataset_config")
    before = config.get("pre_process_data_config")
    if isinstance(before, dict) and before.get("sample_rate") == _MODELS_RATE:
        del before["sample_rate"]
    if isinstance(source, dict) and isinstance(before, dict):
        source |= {key: before.pop(key) for key in ("audio_col", "text_col", "max_samples") if key in before}
    if str(kind).lower() == "huggingfacecontainer" and isinstance(source, dict) and "data_name" in source:
        source["data_name"] = HUB_PREFIX + str(source["data_name"]).removeprefix(HUB_PREFIX)
    elif kind is not None:
        changes.ignored.append(json_path((*path, "type")))


def upgrade_metrics(document: Document, changes: Changes) -> None:
    _inline_named_metrics(document, changes)
    for path, metric in list(metrics_in(document)):
        changes.drop(metric, path, "metric")
        for index, figure in objects_in(metric.get("sub_types")):
            changes.drop(figure, (*path, "sub_types", index), "figure")
        if metric.get("type") != "custom" and metric.pop("user_config", None):
            changes.replaced.append(json_path((*path, "user_config")))
        listed = document["evaluators"][path[1]]["metrics"]
        if metric.get("type") == "accuracy" and isinstance(listed, list):
            speed = _split_off_speed(metric)
            if speed:
                listed.append(speed)


def _inline_named_metrics(document: Document, changes: Changes) -> None:
    """A metric may be defined at the top, and named in an evaluator."""
    if not isinstance(document.get("metrics"), list):
        return
    defined = {str(metric.get("name")): (index, metric) for index, metric in objects_in(document.pop("metrics"))}
    used = set()
    for _, evaluator in objects_in(document.get("evaluators")):
        listed = evaluator.get("metrics")
        if isinstance(listed, list):
            evaluator["metrics"] = []
            for metric in listed:
                if isinstance(metric, str) and metric in defined:
                    used.add(metric)
                    _, definition = defined[metric]
                    metric = dict(definition)
                evaluator["metrics"].append(metric)
    changes.ignored += [json_path(("metrics", index)) for name, (index, _) in defined.items() if name not in used]


def _split_off_speed(metric: Document) -> Document | None:
    """Olive counts RTFx among the figures of accuracy. Returns it as a metric of its own."""
    figures = metric.get("sub_types")
    speed = [figure for _, figure in objects_in(figures) if figure.get("name") == "rtfx"]
    if not speed or not isinstance(figures, list):
        return None
    metric["sub_types"] = [figure for figure in figures if figure not in speed]
    return metric | {"name": f"{metric.get('name')}_speed", "type": "throughput", "sub_types": speed}
