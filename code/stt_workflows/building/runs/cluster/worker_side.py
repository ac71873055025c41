"""What runs on a Dask worker. Arguments are plain values, since the host may have another operating system."""

import platform
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.evaluation.machine import describe_machine
from stt_workflows.building.evaluation.measuring import measure
from stt_workflows.building.evaluation.messages import Measurement, ModelOnDevice, TimedTranscript
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.errors import WorkError
from stt_workflows.files import hash_file, hash_json
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator, Manifest


class ModelMissingError(WorkError):
    """The worker joined after the model was sent round."""


@dataclass(frozen=True)
class RemoteModel:
    """A model whose files are named by their hashes."""

    name: str
    manifest: Manifest
    files: dict[str, str]
    accelerator: Accelerator
    threads: int | None
    known: Mapping[tuple[str, str], TimedTranscript]
    is_replayed: bool

    def received(self) -> ModelOnDevice:
        model = Model(self.folder(), self.manifest)
        return ModelOnDevice(
            self.name, model, self.accelerator, self.threads, known=self.known, is_replayed=self.is_replayed
        )

    def folder(self) -> Path:
        return Cache().received_model(hash_json(self.files))


def missing_files(remote: RemoteModel) -> list[str]:
    folder = remote.folder()
    found = {name: hash_file(folder / name) for name in remote.files if (folder / name).is_file()}
    return [name for name, digest in remote.files.items() if found.get(name) != digest]


def receive(remote: RemoteModel, name: str, transfer: str, block: bytes) -> None:
    """Append to a file. An empty block ends it, and it appears only if its hash is right."""
    target = remote.folder() / name
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.{transfer}.partial")
    with partial.open("ab") as file:
        file.write(block)
    if not block:
        if hash_file(partial) != remote.files[name]:
            partial.unlink()
            raise WorkError(f"{name} was damaged on its way to {platform.node()}.")
        partial.replace(target)


def measure_shard(sent: list[RemoteModel], recordings: list[Recording]) -> tuple[str, list[Measurement]]:
    """The worker's processor, and a measurement for each model."""
    needed = [remote.folder() / name for remote in sent for name in remote.files]
    if not all(path.is_file() for path in needed):
        raise ModelMissingError
    models = [remote.received() for remote in sent]
    # One lock for the whole machine, so that neither another thread nor another worker disturbs the timing.
    with FileLock(Path(tempfile.gettempdir()) / "stt-workflows-measuring.lock"):
        return describe_machine().processor, measure(models, recordings, None)
