"""What runs on a Dask worker. Arguments are plain values, since the host may have another operating system."""

import platform
import tempfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from stt_workflows.data.datasets.recording import Recording
from stt_workflows.engine.cache import Cache
from stt_workflows.errors import WorkError
from stt_workflows.evaluation.measuring import measure
from stt_workflows.evaluation.trials import Contender, Measurement
from stt_workflows.files import hash_file, hash_json
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator, Manifest


class ModelMissingError(WorkError):
    """The worker joined after the model was sent round."""


@dataclass(frozen=True)
class Parcel:
    """A contender whose files are named by their hashes."""

    name: str
    manifest: Manifest
    files: dict[str, str]
    accelerator: Accelerator
    threads: int | None

    def folder(self) -> Path:
        return Cache().received_model(hash_json(self.files))


def missing_files(parcel: Parcel) -> list[str]:
    folder = parcel.folder()
    return [
        name
        for name, digest in parcel.files.items()
        if not (folder / name).is_file() or hash_file(folder / name) != digest
    ]


def receive(parcel: Parcel, name: str, transfer: str, block: bytes) -> None:
    """Append to a file. An empty block ends it, and it appears only if its hash is right."""
    target = parcel.folder() / name
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.{transfer}.partial")
    with partial.open("ab") as file:
        file.write(block)
    if not block:
        if hash_file(partial) != parcel.files[name]:
            partial.unlink()
            raise WorkError(f"{name} was damaged on its way to {platform.node()}.")
        partial.replace(target)


def measure_shard(parcels: list[Parcel], recordings: list[Recording]) -> tuple[str, list[Measurement]]:
    """The worker's processor, and a measurement for each parcel."""
    from stt_workflows.runtime.backends.openvino import core

    if any(not (parcel.folder() / name).is_file() for parcel in parcels for name in parcel.files):
        raise ModelMissingError
    contenders = [
        Contender(each.name, Model(each.folder(), each.manifest), each.accelerator, each.threads) for each in parcels
    ]
    # One lock for the whole machine, so that neither another thread nor another worker disturbs the timing.
    with FileLock(Path(tempfile.gettempdir()) / "stt-workflows-measuring.lock"):
        return core().get_property("CPU", "FULL_DEVICE_NAME").strip(), measure(contenders, recordings)
