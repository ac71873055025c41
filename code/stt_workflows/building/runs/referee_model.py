"""A referee's model: a package that the user has, or one that is built from a checkpoint and kept in the cache."""

import functools
import logging
from dataclasses import dataclass
from pathlib import Path

import psutil

from stt_workflows.building.evaluation.machine import library_versions
from stt_workflows.building.model_files.checkpoint import Checkpoint, family_of_checkpoint
from stt_workflows.building.runs.cached_package import cached_package
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.building.runs.swap import PACKAGE
from stt_workflows.errors import InputError, WorkError
from stt_workflows.files import hash_json
from stt_workflows.loading.family import StrongModel
from stt_workflows.loading.installed import families
from stt_workflows.loading.packages import open_package
from stt_workflows.model.folder import MANIFEST_FILE, Model

_LIBRARIES = ("stt-workflows", "openvino", "nncf")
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
    package = cached_package(referee.location, cache, threads, before_building=functools.partial(_announce, referee))
    return Model.open(package.folder)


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
