"""The one file of weights that a model's graphs share, with each distinct tensor stored once."""

import hashlib
from pathlib import Path
from typing import Self

WEIGHTS_FILE = "weights.bin"
_ALIGNMENT = 64


class WeightsFile:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / WEIGHTS_FILE).open("wb")
        self._offsets: dict[bytes, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.write(bytes(_ALIGNMENT))  # OpenVINO refuses an empty file, even for a graph without weights

    def __contains__(self, content: bytes) -> bool:
        return hashlib.sha256(content).digest() in self._offsets

    def store(self, content: bytes) -> int:
        """Returns its offset."""
        digest = hashlib.sha256(content).digest()
        if digest not in self._offsets:
            self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
            self._offsets[digest] = self._file.tell()
            self._file.write(content)
        return self._offsets[digest]
