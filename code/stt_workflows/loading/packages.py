"""From a model folder to something that runs."""

from pathlib import Path
from typing import get_args

from stt_workflows.devices.backend import Backend
from stt_workflows.devices.installed import backend_name, find_backend
from stt_workflows.devices.placement import DeviceUnavailableError, Placement
from stt_workflows.errors import InputError, WorkError, one_line, suggest
from stt_workflows.loading.device_check import DeviceCheck
from stt_workflows.loading.family import Family
from stt_workflows.loading.known_answer import KnownAnswer
from stt_workflows.loading.loaded_model import LoadedModel
from stt_workflows.model.folder import MANIFEST_FILE, REMEDY, Model
from stt_workflows.model.integrity import check_files_in_use
from stt_workflows.model.manifest import Accelerator, Device
from stt_workflows.registry import installed


def open_package(folder: Path) -> Model:
    package = Model.open(folder)
    check_files_in_use(package)
    return package


def load_model(model: Model, accelerator: Accelerator, threads: int | None) -> LoadedModel:
    """An accelerator must give the package's known answer."""
    placement = Placement(model.folder, accelerator, threads)
    loaded, backend = load_unchecked(model, placement)
    known = None if placement.target == "cpu" else KnownAnswer.read(model)
    while known and placement.target != "cpu":
        target = placement.target
        DeviceCheck(loaded, backend, known).begin()
        if placement.target == target:
            break
        placement.compiled.clear()  # the fallback may have a backend of its own
        loaded, backend = load_unchecked(model, placement)
    return loaded


def load_unchecked(model: Model, placement: Placement) -> tuple[LoadedModel, Backend | None]:
    accelerator = placement.accelerator
    chosen = backend_for(model, accelerator.changed(device=placement.target))
    if not chosen:
        return Family.of(model).load_in_library(model, placement), None
    backend = chosen(model, placement)
    fitting = backend_for(model, accelerator.changed(device=placement.target))
    if fitting and fitting is not chosen:
        backend = fitting(model, placement)  # the fallback has a backend of its own
    try:
        return Family.of(model).load(model, backend), backend
    except (InputError, WorkError):
        raise
    except Exception as error:
        if not model.manifest.files:  # not a package, so the pass that made it is at fault
            raise
        raise InputError(
            f"{model.folder}: damaged, since its files do not fit its {MANIFEST_FILE} ({one_line(error)}). {REMEDY}"
        ) from error


def backend_for(model: Model, accelerator: Accelerator) -> type[Backend] | None:
    """None for a model that a library runs whole."""
    form = model.manifest.format
    if form in Family.of(model).library_formats and not accelerator.backend:
        return None
    try:
        backend = find_backend(backend_name_for(model, accelerator))
    except ModuleNotFoundError as error:  # a package installs only what its own target needs
        raise DeviceUnavailableError(
            f"On the {accelerator.device.upper()}, this model needs {error.name}: pip install {error.name}"
        ) from None
    if form not in backend.formats:
        raise InputError(
            f'{backend.name} runs {" and ".join(backend.formats)} models, and this one is {form}. Remove "backend" '
            "from the accelerator, or add a pass that converts the model."
        )
    return backend


def backend_name_for(model: Model, accelerator: Accelerator) -> str:
    specialist = f"{model.manifest.format}.{accelerator.device}"
    if not accelerator.backend and specialist in installed("backends") and find_backend(specialist).prefers(model):
        return specialist
    return backend_name(model.manifest.format, accelerator.backend)


def accelerator_for(model: Model, device: str | None) -> Accelerator:
    """Naming the package's own target keeps its fallback and providers."""
    target = model.manifest.target
    if device is None or device.lower() == target.device:
        return target
    return target.changed(device=device_named(device), fallback=None, execution_providers=())


def device_named(name: str) -> str:
    if name.lower() not in get_args(Device):
        raise InputError(f'There is no device "{name}". {suggest(name, get_args(Device))}')
    return name.lower()
