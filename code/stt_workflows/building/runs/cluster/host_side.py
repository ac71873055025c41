"""Sends measurements to the workers that have the right device, and puts the shards together again."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.evaluation.measuring import StopRule
from stt_workflows.building.evaluation.messages import Measurement, ModelOnDevice
from stt_workflows.building.model_files.checkpoint import Checkpoint
from stt_workflows.building.runs.cluster.worker_side import (
    ModelMissingError,
    RemoteModel,
    measure_shard,
    missing_files,
    receive,
)
from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.extras import require_extra
from stt_workflows.files import MIB, files_under, hash_files
from stt_workflows.model.folder import ASSETS, Model
from stt_workflows.progress import track

_BLOCK = 16 * MIB
_SHARDS_PER_WORKER = 2
_LARGEST_SHARD = 200
_ATTEMPTS = 3
_WAIT_FOR_WORKER_S = 60


@dataclass(frozen=True)
class Cluster:
    address: str

    def connect(self) -> Any:
        require_extra("dask", "distributed", "A DaskSystem")
        from distributed import Client

        try:
            return Client(self.address, timeout="15s", set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.address} ({one_line(error)}). Start one, or correct the address."
            ) from None

    def measure(
        self, models: Sequence[ModelOnDevice], recordings: Sequence[Recording], should_stop: StopRule | None = None
    ) -> list[Measurement]:
        """Every shard is measured: with the work spread out, stopping early would save little."""
        with self.connect() as client:
            devices = [_declared_device(client, each) for each in models]
            found: dict[int, Measurement] = {}
            for device in dict.fromkeys(filter(None, devices)):
                indices = [index for index, each in enumerate(devices) if each == device]
                group = _measure_on(client, device, [models[index] for index in indices], recordings)
                found |= zip(indices, group, strict=True)
        absent = 'No worker has declared this device. Start one with --resources "{}=1".'
        return [
            found.get(index) or Measurement(failure=absent.format(each.accelerator.device), unavailable=True)
            for index, each in enumerate(models)
        ]


def _workers(client: Any, device: str | None) -> list[str]:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return [address for address, info in workers.items() if info["resources"].get(device, 0) >= 1]


def _declared_device(client: Any, measured: ModelOnDevice) -> str | None:
    accelerator = measured.accelerator
    return next((device for device in (accelerator.device, accelerator.fallback) if _workers(client, device)), None)


def _measure_on(
    client: Any, device: str, models: Sequence[ModelOnDevice], recordings: Sequence[Recording]
) -> list[Measurement]:
    remotes = [
        RemoteModel(
            each.name,
            each.model.manifest,
            _hashes(each.model),
            each.accelerator,
            each.threads,
            each.known,
            each.is_replayed,
        )
        for each in models
    ]
    workers = len(_workers(client, device))
    size = min(_LARGEST_SHARD, -(-len(recordings) // (_SHARDS_PER_WORKER * max(workers, 1))))
    shards = [recordings[start : start + size] for start in range(0, len(recordings), size)]

    def send_models() -> None:
        for address in _workers(client, device):
            for measured, remote in zip(models, remotes, strict=True):
                _send(client, address, measured.model, remote)

    def submit(shard: Sequence[Recording]) -> Any:
        carried = [replace(each, audio=each.file_bytes()) for each in shard]
        return client.submit(measure_shard, remotes, carried, resources={device: 1}, pure=False)

    send_models()
    ahead = _SHARDS_PER_WORKER * max(workers, 1)  # only so much audio is in flight
    futures = [submit(shard) for shard in shards[:ahead]]
    done = []
    for index, shard in enumerate(track(shards, f"Measuring on {workers} workers", "shard")):
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                done.append(_result(client, futures[index], device))
                break
            except ModelMissingError:
                if attempt == _ATTEMPTS:
                    raise WorkError(
                        "A worker keeps losing the model that it is sent. Check its cache folder."
                    ) from None
                send_models()
                futures[index] = submit(shard)
        futures[index] = None
        futures += [submit(each) for each in shards[index + ahead : index + ahead + 1]]
    processors = sorted({processor for processor, _ in done})
    return [
        _joined([shard[index] for _, shard in done], f"Dask {device} workers: {'; '.join(processors)}")
        for index in range(len(remotes))
    ]


def _result(client: Any, future: Any, device: str) -> tuple[str, list[Measurement]]:
    """The scheduler hands a dead worker's shard to another, and would wait for ever if there is none."""
    from distributed import KilledWorker

    while True:
        try:
            result: tuple[str, list[Measurement]] = future.result(timeout=_WAIT_FOR_WORKER_S)
            return result
        except TimeoutError:
            if not _workers(client, device):
                raise WorkError(
                    f"Every worker with a {device} has left the cluster. Start one, and run again."
                ) from None
        except KilledWorker as error:
            raise WorkError(f"Workers keep dying on one shard: {one_line(error)}") from None


def _send(client: Any, address: str, model: Model, remote: RemoteModel) -> None:
    def on_worker(function: Any, *arguments: Any) -> Any:
        # A task, not `Client.run`, which would block the worker's heartbeat while it hashes.
        return client.submit(
            function, remote, *arguments, workers=[address], allow_other_workers=True, pure=False
        ).result()

    try:
        for name in on_worker(missing_files):
            transfer = uuid.uuid4().hex
            with (model.folder / name).open("rb") as file:
                while block := file.read(_BLOCK):
                    client.run(receive, remote, name, transfer, block, workers=[address])
            client.run(receive, remote, name, transfer, b"", workers=[address])
    except (OSError, KeyError):
        return  # the worker has just left, and the others take its share


def _hashes(model: Model) -> dict[str, str]:
    if model.manifest.format == "pytorch":
        return Checkpoint("", model.folder).hashes()
    assets = files_under(model.folder / ASSETS) if model.manifest.passes else []
    return hash_files(model.folder, [*map(model.path, model.graph_files()), *assets])


def _joined(shards: Sequence[Measurement], machine: str) -> Measurement:
    all_stats = [shard.stats for shard in shards if shard.stats]
    if len(all_stats) < len(shards):
        return next(shard for shard in shards if not shard.stats)
    devices = "+".join(sorted({each.device for each in all_stats}))
    stats = max(all_stats, key=lambda each: each.peak_rss_mib).changed(machine=machine, device=devices)
    joined = Measurement(transcripts=tuple(timed for shard in shards for timed in shard.transcripts), stats=stats)
    return joined.without_timings() if any(each.is_timing_disturbed for each in all_stats) else joined
