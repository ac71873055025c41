"""Builds a package from a checkpoint by its family's shipped workflow, once, and keeps it in the cache.

`transcribe`, `load` and the referee get their models so. Nothing is measured.
"""

import logging
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stt_workflows.building.runs.chain.cache import Cache, PassRecord
from stt_workflows.errors import InputError
from stt_workflows.files import hash_files, hash_json
from stt_workflows.version import __version__

_CHECKPOINT_SUFFIXES = (".json", ".txt", ".safetensors", ".bin")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CachedPackage:
    folder: Path
    workflow: str
    """The name of the shipped workflow that built it."""


def cached_package(
    location: str,
    cache: Cache,
    threads: int | None,
    device: str = "cpu",
    before_building: Callable[[], None] | None = None,
) -> CachedPackage:
    """`location` is a name on the Hub or a checkpoint's folder. The Hub is asked only when the package is built."""

    def build(folder: Path) -> PassRecord:
        if before_building:
            before_building()
        return _build(location, device, threads, folder)

    entry, _ = cache.obtain(hash_json(["package", _identity(location), device, __version__]), build)
    return CachedPackage(entry.folder / "model", entry.record.notes["workflow"])


def _identity(location: str) -> object:
    """A folder counts by its content, since training may go on in it."""
    folder = Path(location)
    if not folder.is_dir():
        return location
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and path.suffix in _CHECKPOINT_SUFFIXES]
    return hash_files(folder, files)


def _build(location: str, device: str, threads: int | None, folder: Path) -> PassRecord:
    # These take a second to import, which a package that is there already should not wait for.
    from stt_workflows.building.datasets.dataset import Dataset
    from stt_workflows.building.datasets.source import DataSource
    from stt_workflows.building.runs.chain.input_model import open_checkpoint
    from stt_workflows.building.runs.chain.running import Calibration, Chain
    from stt_workflows.building.runs.package.assembly import as_shipped, build_package
    from stt_workflows.building.runs.package.licences import Terms
    from stt_workflows.building.workflow.loading import load_workflow
    from stt_workflows.building.workflow.overrides import Overrides
    from stt_workflows.building.workflow.shipped import in_openvino, shipped_for
    from stt_workflows.loading.family import Family
    from stt_workflows.resources import resource_folder

    started = time.perf_counter()
    _announce(location)
    checkpoint = open_checkpoint(location)
    family = Family.of(checkpoint)
    name = shipped_for(family, device) or in_openvino(family, device, None)
    if name is None:
        raise InputError(f"{location}: its family has no workflow for the {device.upper()}. Build it with `run`.")
    workflow = load_workflow(resource_folder("workflows") / name, Overrides(model=location, devices=[device]))
    spec = workflow.spec

    sample = Dataset.load("calibration", DataSource(), "calibration")
    calibrating = {step.action.data_name() for step in workflow.steps}
    calibrations = {
        config.name: Calibration(sample, config.pre_process_data_config)
        for config in spec.data_configs
        if config.name in calibrating
    }
    steps_folder = folder.with_name("steps")  # the models between the passes take gigabytes, and are not kept
    *_, last = Chain(Cache(steps_folder), calibrations, threads).run(checkpoint, workflow.steps)
    build_package(as_shipped(last.model, spec, calibrations), folder, threads, Terms.of(checkpoint, spec.input_model))
    shutil.rmtree(steps_folder)

    seconds = round(time.perf_counter() - started, 2)
    source = checkpoint.manifest.source.name
    return PassRecord(type="Package", source=source, seconds=seconds, notes={"workflow": name}, warnings=[])


def _announce(location: str) -> None:
    from stt_workflows.building.model_files.checkpoint import Checkpoint, family_of_checkpoint

    checkpoint = Checkpoint.find(location)
    if not checkpoint.is_adapter:
        family_of_checkpoint(checkpoint.folder, location)  # so that a model of another kind is refused at once
    size = checkpoint.bytes_to_download()
    download = f" Its weights are a download of {size / 1e9:.2f} GB from the Hugging Face Hub." if size else ""
    log.info("Building a package of %s, once. That takes from half a minute to some minutes.%s", location, download)
