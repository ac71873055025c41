"""The cache of pass results. An entry appears whole or not at all, and is verified before it is used."""

import functools
import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from stt_workflows.building.evaluation.transcript_cache import TranscriptCache
from stt_workflows.errors import InputError
from stt_workflows.files import MIB, files_under, hash_files, hash_json, user_cache_folder, write_text
from stt_workflows.model.folder import Model
from stt_workflows.records import Record

_ENTRY_FILE = "entry.json"
_KEY_LENGTH = 24  # short, for Windows' limit on paths

log = logging.getLogger(__name__)


class PassRecord(Record):
    """What is kept of a pass's run, beside its model."""

    type: str
    source: str
    seconds: float
    notes: dict[str, Any]
    warnings: list[str]
    files: dict[str, str] = {}
    is_reusable: bool = True


@dataclass(frozen=True)
class Entry:
    folder: Path
    record: PassRecord

    @property
    def model(self) -> Model:
        return Model.open(self.folder / "model")

    @property
    def sha256(self) -> str:
        return hash_json(self.record.files)

    def size_mib(self) -> float:
        return sum(path.stat().st_size for path in files_under(self.folder)) / MIB


class Cache:
    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder) if folder else user_cache_folder()
        self._passes = self.folder / "passes"
        self._locks = self.folder / "locks"
        self.adapted_checkpoints = self.folder / "adapted"

    @functools.cached_property
    def transcripts(self) -> TranscriptCache:
        transcripts = TranscriptCache(self.folder / "measurements")
        transcripts.expire()
        return transcripts

    def obtain(self, key: str, build: Callable[[Path], PassRecord]) -> tuple[Entry, bool]:
        """The entry, and whether it was there already. `build` fills the model folder that it is given."""
        folder = self._passes / key[:_KEY_LENGTH]
        with self._lock(folder.name):  # a second run waits here, and then finds the entry
            entry = _read(folder)
            if entry and entry.record.is_reusable and hash_files(folder / "model") == entry.record.files:
                return entry, True
            if folder.exists():
                if not entry or entry.record.is_reusable:
                    log.warning("The cache entry %s is damaged, so it is made again.", folder)
                shutil.rmtree(folder)
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            try:
                (partial / "model").mkdir(parents=True)
                record = build(partial / "model").model_copy(update={"files": hash_files(partial / "model")})
                write_text(partial / _ENTRY_FILE, record.model_dump_json(indent=1))
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            return Entry(folder, record), False

    def received_model(self, key: str) -> Path:
        """Where a cluster's worker keeps a model that its host has sent."""
        return self.folder / "received" / key[:_KEY_LENGTH]

    def entries(self) -> Iterator[Entry]:
        return filter(None, map(_read, self._own(self._passes)))

    def clear(self) -> int:
        """Remove the models that it made, except what a run is making now. Returns how many entries went."""
        removed = 0
        for folder in self._own(self._passes):
            try:
                with self._lock(folder.stem).acquire(blocking=False):
                    shutil.rmtree(folder)
                    removed += not folder.suffix
            except Timeout:
                log.warning("%s is in use by a run, and stays.", folder)
        for parent in (self.folder / "received", self.folder / "libraries", self.adapted_checkpoints):
            for folder in self._own(parent):
                shutil.rmtree(folder)
        blobs = (self.folder / "compiled").glob("*.blob")
        for file in [*self._own(self.folder / "checked"), *blobs]:
            file.unlink(missing_ok=True)
        return removed

    def _own(self, parent: Path) -> list[Path]:
        return sorted(parent.glob("[0-9a-f]" * _KEY_LENGTH + "*"))

    def _lock(self, name: str) -> FileLock:
        try:
            self._locks.mkdir(parents=True, exist_ok=True)
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"{self.folder}: {error.strerror}. Choose another folder with --cache-dir.") from None
        return FileLock(self._locks / f"{name}.lock")


def _read(folder: Path) -> Entry | None:
    try:
        return Entry(folder, PassRecord.model_validate_json((folder / _ENTRY_FILE).read_bytes()))
    except (OSError, ValidationError):
        return None
