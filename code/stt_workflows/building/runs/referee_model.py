"""A referee's model: a package that the user has, or one that is built from a checkpoint and kept in the cache."""

import functools
import logging
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.evaluation.machine import library_versions
from stt_workflows.building.model_files.checkpoint import Checkpoint, family_of_checkpoint
from stt_workflows.building.runs.chain.cache import Cache, PassRecord
from stt_workflows.building.runs.chain.input_model import open_checkpoint
from stt_workflows.building.runs.chain.running import Calibration, Chain
from stt_workflows.building.runs.swap import PACKAGE
from stt_workflows.building.workflow.loading import load_workflow
from stt_workflows.building.workflow.overrides import Overrides
from stt_workflows.building.workflow.shipped import shipped_for
from stt_workflows.errors import InputError, WorkError
from stt_workflows.files import hash_json
from stt_workflows.loading.family import Family, StrongModel
from stt_workflows.loading.installed import families
from stt_workflows.loading.packages import open_package
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.manifest import Segmentation
from stt_workflows.resources import resource_folder

_LIBRARIES = ("stt-workflows", "openvino", "nncf")
_BATCH_SIZE = 4
_GIB = 2**30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RefereeModel:
    name: str
    family: str
    location: str
    strong: StrongModel | None = None
    package: Model | None = None
    sha256: str | None = None
    """Of the checkpoint that it comes from, where that is known without a download."""

    @functools.cached_property
    def key(self) -> str:
        content = self.package.manifest.model_dump(mode="json") if self.package else self.sha256 or self.name
        return hash_json(["referee", content, library_versions(_LIBRARIES)])

    def is_made_from(self, model: Model) -> bool:
        return self.sha256 == model.manifest.source.sha256 or self.name == model.manifest.source.name


def named_referee(given: str) -> RefereeModel:
    for folder in (Path(given), Path(given, PACKAGE)):
        if (folder / MANIFEST_FILE).is_file():
            package = open_package(folder)
            if package.family.audio_role is None:
                raise InputError(f"{folder}: it does not transcribe. Give a recogniser to --referee.")
            source = package.manifest.source
            return RefereeModel(source.name, package.manifest.family, given, package=package, sha256=source.sha256)
    checkpoint = Checkpoint.find(given)
    family = family_of_checkpoint(checkpoint.folder, given)
    strong = families()[family].strong_model
    sha256 = None if checkpoint.revision else hash_json(checkpoint.hashes())
    return RefereeModel(
        checkpoint.name, family, given, strong if strong and strong.name == given else None, sha256=sha256
    )


def built(referee: RefereeModel, cache: Cache, threads: int | None) -> Model:
    """Only the last pass's model is kept, since those before it take gigabytes."""

    def build(folder: Path) -> PassRecord:
        _announce(referee)
        started = time.perf_counter()
        checkpoint = open_checkpoint(referee.location)
        name = shipped_for(Family.of(checkpoint), "cpu") or shipped_for(Family.of(checkpoint), "npu", "intel")
        if name is None:
            raise InputError("its family has no workflow for the CPU. Build a package of it, and give that.")
        workflow = load_workflow(resource_folder("workflows") / name, Overrides(model=referee.location))
        sample = Calibration(Dataset.load("calibration", DataSource(), "calibration"), Segmentation())
        chain = Chain(
            Cache(folder.with_name("steps")), {each.name: sample for each in workflow.spec.data_configs}, threads
        )
        *_, last = chain.run(checkpoint, workflow.steps)
        segmentation = workflow.spec.evaluation_configs()[0].pre_process_data_config
        last.model.changed(segmentation=segmentation, batch_size=_BATCH_SIZE).copy_to(folder).save_manifest()
        shutil.rmtree(chain.cache.folder)
        seconds = round(time.perf_counter() - started, 2)
        return PassRecord(type="Referee", source=referee.name, seconds=seconds, notes={}, warnings=[])

    return cache.obtain(referee.key, build)[0].model


def _announce(referee: RefereeModel) -> None:
    needs = ""
    strong = referee.strong
    if strong:
        free_gib = psutil.virtual_memory().available / _GIB
        if free_gib < strong.build_memory_gib:
            raise WorkError(
                f"building it takes {strong.build_memory_gib:g} GiB of memory, and {free_gib:.0f} are free. "
                "Build its package on a larger machine, and give that to --referee."
            )
        needs = f" That takes some minutes, and a download of {strong.download_gb:g} GB unless its weights are here."
    log.warning(
        "Some recordings have no reference, so %s will be built as a referee, once.%s "
        "To do without, stop now and add --referee none.",
        referee.name,
        needs,
    )
