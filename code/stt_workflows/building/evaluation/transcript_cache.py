"""What models have heard in the user's recordings. Unlike the rest of the cache it is private, and does not last."""

import contextlib
import os
import time
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from stt_workflows.files import write_text
from stt_workflows.records import Record

Kept = TypeVar("Kept", bound=Record)
KEPT_DAYS = 30
_KEY_LENGTH = 24
_OWNER_ONLY = 0o700
_FILE_OWNER_ONLY = 0o600


class TranscriptCache:
    """Where another user owns the folder, nothing is found and nothing is kept."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, key: str, kind: type[Kept]) -> Kept | None:
        try:
            found = kind.model_validate_json(self._file(key).read_bytes())
            os.utime(self._file(key))  # its days start again
        except (OSError, ValidationError):
            return None
        return found

    def write(self, key: str, record: Record) -> None:
        with contextlib.suppress(PermissionError):
            self.folder.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
            self.folder.chmod(_OWNER_ONLY)
            write_text(self._file(key), record.model_dump_json())
            self._file(key).chmod(_FILE_OWNER_ONLY)

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*" + "[0-9a-f]" * _KEY_LENGTH + ".json*"))

    def expire(self) -> None:
        """Removes what has not been used for a while, and closes a folder that an earlier release left open."""
        with contextlib.suppress(OSError):
            self.folder.chmod(_OWNER_ONLY)
        oldest = time.time() - KEPT_DAYS * 24 * 3600
        for file in self.files():
            with contextlib.suppress(OSError):
                if file.stat().st_mtime < oldest:
                    file.unlink()

    def clear(self) -> int:
        """Returns how many files went."""
        files = self.files()
        for file in files:
            file.unlink(missing_ok=True)
        return len(files)

    def _file(self, key: str) -> Path:
        return self.folder / f"{key[:_KEY_LENGTH]}.json"
