"""From a model folder to something that runs."""

import os
from pathlib import Path
from typing import Any, cast, get_args

from stt_workflows.errors import InputError, suggest
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator, Device
from stt_workflows.runtime.backends import open_backend
from stt_workflows.runtime.family import open_family
from stt_workflows.runtime.graph.runner import GraphRunner
from stt_workflows.runtime.recogniser import Recogniser


def load(package: str | os.PathLike[str], device: str | None = None, threads: int | None = None) -> Any:
    """Open a run's model/ folder. With no `device`, take the workflow's target, then its fallback.

    It gives a `Recogniser` or, for a plain graph, a `GraphRunner`.
    """
    model = Model.open(Path(package))
    if model.manifest.family == "graph":
        return GraphRunner(model, open_backend(model, accelerator_for(model, device), threads))
    return open_recogniser(model, accelerator_for(model, device), threads)


def load_recogniser(package: Path, device: str | None, threads: int | None) -> Recogniser:
    model = Model.open(package)
    return open_recogniser(model, accelerator_for(model, device), threads)


def open_recogniser(model: Model, accelerator: Accelerator, threads: int | None) -> Recogniser:
    return Recogniser(open_family(model, open_backend(model, accelerator, threads)))


def accelerator_for(model: Model, device: str | None) -> Accelerator:
    """Naming the package's own target keeps its fallback and providers."""
    target = model.manifest.target
    if device is None or device.lower() == target.device:
        return target
    if device.lower() not in get_args(Device):
        raise InputError(f'There is no device "{device}". {suggest(device, get_args(Device))}')
    return Accelerator(device=cast(Device, device.lower()))
