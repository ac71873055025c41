"""Finds the recordings in a folder."""

import os
from collections.abc import Collection
from pathlib import Path

AUDIO_SUFFIXES = frozenset(
    ".3gp .aac .ac3 .aif .aiff .amr .ape .au .avi .caf .flac .flv .gsm .m4a .m4b .m4r .m4v .mka .mkv .mov .mp2 .mp3 "
    ".mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .sph .spx .ts .w64 .wav .webm .wma .wmv .wv".split()
)


def audio_files(folder: Path) -> list[Path]:
    return files_with(folder, AUDIO_SUFFIXES)


def files_with(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Hidden files are left out: macOS puts a "._a.wav" beside each file that it copies."""
    found = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:  # a link may lead back
            folders.clear()
            continue
        seen.add(real)
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in suffixes)
