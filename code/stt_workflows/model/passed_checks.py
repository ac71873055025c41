"""Remembers, in the user's cache, that a costly check was passed. Without a cache folder, it is made each time."""

import contextlib
from pathlib import Path

from stt_workflows.errors import InputError
from stt_workflows.files import hash_json, user_cache_folder


class PassedCheck:
    def __init__(self, *depends_on: object) -> None:
        self._name = hash_json(depends_on)[:24]

    def is_recorded(self) -> bool:
        with contextlib.suppress(OSError, InputError):
            return self._mark.exists()
        return False

    def record(self) -> None:
        with contextlib.suppress(OSError, InputError):
            self._mark.parent.mkdir(parents=True, exist_ok=True)
            self._mark.touch()

    @property
    def _mark(self) -> Path:
        return user_cache_folder() / "checked" / self._name
