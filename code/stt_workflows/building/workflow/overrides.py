"""What the command line changes in a workflow. Its paths are relative to the current folder."""

import contextlib
import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from stt_workflows.building.workflow.defaults import add_data_config
from stt_workflows.building.workflow.goal_options import GOAL_OPTIONS, goal_metrics
from stt_workflows.building.workflow.paths import absolute, model_location
from stt_workflows.building.workflow.problems import Document, metrics_in, objects_in
from stt_workflows.building.workflow.registry import find_pass
from stt_workflows.building.workflow.schema import SEARCH_KEY
from stt_workflows.building.workflow.space import choices_in
from stt_workflows.building.workflow.spec import NO_REFEREE
from stt_workflows.errors import InputError, suggest

StrPath: TypeAlias = str | os.PathLike[str]
# These describe the data that the workflow named, so they do not carry over to other data.
_OF_THE_OLD_DATA = ("data_name", "split", "subset")
_OF_THE_OLD_MODEL = ("revision", "subfolder")


@dataclass(frozen=True)
class Overrides:
    model: StrPath | Sequence[StrPath] | None = None
    data: StrPath | Sequence[StrPath] | None = None
    calibration: StrPath | Sequence[StrPath] | None = None
    limit: int | None = None
    devices: Sequence[str] = ()
    threads: int | None = None
    output_dir: StrPath | None = None
    cache_dir: StrPath | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Values by dotted key, as in "passes.fold.margin"."""
    goals: Mapping[str, float] = field(default_factory=dict)
    """Limits, by their names in `GOAL_OPTIONS`."""
    strict: bool = False
    redact: bool = False
    referee: StrPath | None = None
    against: Mapping[str, StrPath] = field(default_factory=dict)
    normaliser: str | None = None

    def apply(self, document: Document) -> list[str]:
        """Returns a notice for each override that reaches nothing."""
        here = Path.cwd()
        model = document.setdefault("input_model", {}) if self.model else None
        if self.model and isinstance(model, dict):
            first, *others = dict.fromkeys(model_location(name, here) for name in _listed(self.model))
            model["model_path"] = {SEARCH_KEY: [first, *others]} if others else first
            for key in _OF_THE_OLD_MODEL:
                model.pop(key, None)
            if others:
                _choose_among_models(document)
        if self.goals:
            _set_goals(document, self.goals)
        if self.strict:
            document["strict"] = True
        if self.redact:
            document["redact"] = True
        if self.referee:
            referee = os.fspath(self.referee)
            document["referee"] = referee if referee == NO_REFEREE else model_location(referee, here)
        against = document.setdefault("against", {}) if self.against else None
        if isinstance(against, dict):
            against |= {name: absolute(os.fspath(path), here) for name, path in self.against.items()}
        if self.calibration:
            _supply_data_config(document)
        for key, folder in (("output_dir", self.output_dir), ("cache_dir", self.cache_dir)):
            if folder is not None:
                document[key] = absolute(os.fspath(folder), here)
        metrics = [metric for _, metric in metrics_in(document)]
        calibrated = [entry for _, entry in objects_in(document.get("passes")) if entry.get("data_config")]
        if self.data or self.limit is not None:
            limit = {} if self.limit is None else {"max_samples": self.limit}
            _change_data(document, metrics, calibrated, _named(self.data) | limit)
        if self.normaliser:
            _change_data(document, metrics, calibrated, {"normaliser": self.normaliser})
        if self.calibration:
            _change_data(document, calibrated, metrics, _named(self.calibration))
        if self.devices or self.threads is not None:
            self._change_target(document)
        unused = {
            "--data has no effect, since the workflow measures nothing.": self.data
            and document.get("evaluator", "") is None,
            "--calibration has no effect, since no pass takes a data_config.": self.calibration and not calibrated,
            '--calibration has no effect, since "activations" is false: only weights are quantised.': self.calibration
            and {entry.get("activations") is False for entry in calibrated} == {True},
        }
        return [notice for notice, applies in unused.items() if applies]

    def _change_target(self, document: Document) -> None:
        systems = document.setdefault("systems", {})
        if not isinstance(systems, dict):
            return
        if not systems:
            systems[document.setdefault("target", "local")] = {}
        system = systems.get(str(document.get("target")))
        if not isinstance(system, dict):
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
    if steps in (["passes"], ["speaker_model", "passes"]) and value is None and key in holder:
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


def _measured_metrics(document: Document) -> list[Document]:
    return [metric for path, metric in metrics_in(document) if path[1] == document.get("evaluator")]


def _choose_among_models(document: Document) -> None:
    """By default each is held to its own input model, and the most accurate one within the goals wins."""
    strategy = document.get("search_strategy") or {}
    if isinstance(strategy, dict):
        share = {} if len(choices_in(document)) > 1 else {"confirmation_share": 0}  # a few models need no holding back
        document["search_strategy"] = {"baseline": "own"} | share | strategy
    metrics = _measured_metrics(document)
    if metrics and not any(
        figure.get("priority") for each in metrics for _, figure in objects_in(each.get("sub_types"))
    ):
        ranking = {"name": "ranking", "type": "accuracy", "data_config": metrics[0].get("data_config")}
        _add_metrics(document, [ranking | {"sub_types": [{"name": "wer", "priority": 1}]}])


def _set_goals(document: Document, limits: Mapping[str, float]) -> None:
    """On every data set that is measured. Each replaces the workflow's own goal of that kind."""
    unknown = [name for name in limits if name not in GOAL_OPTIONS]
    if unknown:
        raise InputError(f'There is no goal "{unknown[0]}". {suggest(unknown[0], GOAL_OPTIONS)}')
    metrics = _measured_metrics(document)
    if not metrics:
        raise InputError("A goal was given, but the workflow measures nothing. Name an evaluator in it.")
    replaced = [(GOAL_OPTIONS[name].figure, GOAL_OPTIONS[name].goal) for name in limits]
    for _, figure in (each for metric in metrics for each in objects_in(metric.get("sub_types"))):
        goal = figure.get("goal")
        if isinstance(goal, dict) and (figure.get("name"), goal.get("type")) in replaced:
            del figure["goal"]
    for data in dict.fromkeys(str(metric.get("data_config")) for metric in metrics):
        _add_metrics(document, goal_metrics(limits, data))


def _add_metrics(document: Document, added: list[Document]) -> None:
    metrics = document["evaluators"][document["evaluator"]]["metrics"]
    if isinstance(metrics, list):
        metrics += added


def _supply_data_config(document: Document) -> None:
    """To each pass that can calibrate and names no data."""
    name = None
    for _, entry in objects_in(document.get("passes")):
        with contextlib.suppress(InputError):  # the check names an unknown pass
            is_bare = isinstance(entry.get("type"), str) and not entry.get("data_config")
            if is_bare and entry.get("activations") is not False and "data_config" in find_pass(entry).model_fields:
                name = name or add_data_config(document, "calibration", {})
                entry["data_config"] = name


def _listed(paths: StrPath | Sequence[StrPath]) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


def _named(paths: StrPath | Sequence[StrPath] | None) -> Document:
    if not paths:
        return {}
    names = [absolute(path, Path.cwd()) for path in _listed(paths)]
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
        if dropped and any(key.endswith("_col") for key in source):
            source["columns_are_optional"] = True
        if dropped and first is not None:
            name = first  # one set of recordings is measured once
        elif any(other.get("data_config") == name for other in others):
            name = add_data_config(document, str(name), source, like=copy.deepcopy(config))
        else:
            config["load_dataset_config"] = source
        first = first or name
        for user in own_users:
            user["data_config"] = name
