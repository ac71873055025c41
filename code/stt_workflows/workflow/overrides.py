"""What the command line changes in a workflow. Its paths are relative to the current folder."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from stt_workflows.errors import InputError
from stt_workflows.workflow.defaults import add_data_config
from stt_workflows.workflow.paths import absolute, model_location
from stt_workflows.workflow.problems import Document, metrics_in, objects_in

StrPath: TypeAlias = str | os.PathLike[str]
# These describe the data that the workflow named, so they do not carry over to other data.
_OF_THE_OLD_DATA = ("data_name", "split", "subset")


@dataclass(frozen=True)
class Overrides:
    model: StrPath | None = None
    data: StrPath | Sequence[StrPath] | None = None
    calibration: StrPath | Sequence[StrPath] | None = None
    limit: int | None = None
    devices: Sequence[str] = ()
    threads: int | None = None
    output_dir: StrPath | None = None
    cache_dir: StrPath | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Values by dotted key, as in "passes.fold.margin"."""

    def apply(self, document: Document) -> list[str]:
        """Returns a notice for each override that reaches nothing."""
        here = Path.cwd()
        if self.model is not None and isinstance(model := document.setdefault("input_model", {}), dict):
            model["model_path"] = model_location(os.fspath(self.model), here)
            model.pop("revision", None)
        for key, folder in (("output_dir", self.output_dir), ("cache_dir", self.cache_dir)):
            if folder is not None:
                document[key] = absolute(os.fspath(folder), here)
        metrics = [metric for _, metric in metrics_in(document)]
        calibrated = [entry for _, entry in objects_in(document.get("passes")) if entry.get("data_config")]
        if self.data or self.limit is not None:
            limit = {} if self.limit is None else {"max_samples": self.limit}
            _change_data(document, metrics, calibrated, _named(self.data) | limit)
        if self.calibration:
            _change_data(document, calibrated, metrics, _named(self.calibration))
        if self.devices or self.threads is not None:
            self._change_target(document)
        unused = {
            "--data has no effect, since the workflow measures nothing.": self.data
            and document.get("evaluator", "") is None,
            "--calibration has no effect, since no pass has a data_config.": self.calibration and not calibrated,
        }
        return [notice for notice, applies in unused.items() if applies]

    def _change_target(self, document: Document) -> None:
        systems = document.setdefault("systems", {})
        if not isinstance(systems, dict):
            return
        if not systems:
            systems[document.setdefault("target", "local")] = {}
        if not isinstance(system := systems.get(str(document.get("target"))), dict):
            return
        if self.threads is not None:
            system["threads"] = self.threads
        if self.devices:
            written = {str(each.get("device")): each for _, each in objects_in(system.get("accelerators"))}
            devices = dict.fromkeys(device.lower() for device in self.devices)
            system["accelerators"] = [written.get(device, {"device": device}) for device in devices]


def set_value(document: Document, dotted_key: str, value: Any) -> None:
    """A list's item is chosen by its index or its name. Setting a pass to null removes it."""
    *steps, last = dotted_key.split(".")
    holder: Any = document
    for step in steps:
        key = _key(holder, step, dotted_key)
        holder = holder.setdefault(key, {}) if isinstance(holder, dict) else holder[key]
    key = _key(holder, last, dotted_key)
    if steps == ["passes"] and value is None and key in holder:
        del holder[key]
    else:
        holder[key] = value


def _key(holder: object, step: str, dotted_key: str) -> Any:
    if isinstance(holder, dict):
        return step
    if isinstance(holder, list):
        if step.isdecimal() and int(step) < len(holder):
            return int(step)
        for index, item in objects_in(holder):
            if item.get("name") == step:
                return index
    raise InputError(f'--set {dotted_key}: the workflow has no "{step}" there. `validate --print` shows its keys.')


def _named(paths: StrPath | Sequence[StrPath] | None) -> Document:
    if not paths:
        return {}
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = [absolute(os.fspath(path), Path.cwd()) for path in listed]
    return {"data_name": names[0] if len(names) == 1 else names}


def _change_data(document: Document, users: list[Document], others: list[Document], change: Document) -> None:
    """A data config that `others` use too is copied first, so that they keep theirs."""
    first: object = None
    for _, config in list(objects_in(document.get("data_configs"))):
        own_users = [user for user in users if user.get("data_config") == config.get("name")]
        source = config.get("load_dataset_config", {})
        if not own_users or not isinstance(source, dict):
            continue
        name = config.get("name")
        dropped = _OF_THE_OLD_DATA if "data_name" in change else ()
        source = {key: value for key, value in source.items() if key not in dropped} | change
        if dropped and first is not None:
            name = first  # one set of recordings is measured once
        elif any(other.get("data_config") == name for other in others):
            name = add_data_config(document, str(name), source, like=copy.deepcopy(config))
        else:
            config["load_dataset_config"] = source
        first = first or name
        for user in own_users:
            user["data_config"] = name
