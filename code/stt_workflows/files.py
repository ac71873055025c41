"""Reading users' text files, and hashing and replacing ours."""

import codecs
import hashlib
import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from stt_workflows.errors import InputError

MIB = 1024 * 1024


def user_cache_folder() -> Path:
    try:
        return Path(os.environ.get("STT_WORKFLOWS_CACHE_DIR") or platformdirs.user_cache_path("stt-workflows", False))
    except RuntimeError:  # as for a service, or in a bare container
        raise InputError("There is no home folder for the cache. Name one in STT_WORKFLOWS_CACHE_DIR.") from None


def read_text(path: Path, limit_mib: int) -> str:
    """A text file with any line ending, in UTF-8 or in the UTF-16 that a byte order mark declares."""
    content = _read_once(path, limit_mib)
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _read_once(path: Path, limit_mib: int) -> bytes:
    """It may be a pipe, which states no size and cannot be read again."""
    too_large = InputError(f"{path}: larger than the limit of {limit_mib} MiB for such a file.")
    content = io.BytesIO()
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit_mib * MIB:
                raise too_large
            while block := file.read(MIB):
                content.write(block)
                if content.tell() > limit_mib * MIB:
                    raise too_large
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    return content.getvalue()


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a reader never sees half a file."""
    with written_aside(path, text) as partial:
        partial.replace(path)


@contextmanager
def written_aside(path: Path, text: str) -> Iterator[Path]:
    """A file beside `path` that holds the whole text, to be moved there. Otherwise it is removed."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(text, encoding="utf-8", newline="\n")
        yield partial
    except OSError as error:  # that of a full disk names no file
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def hash_files(folder: Path, paths: Iterable[Path] | None = None) -> dict[str, str]:
    """The SHA-256 of each file, by its path relative to `folder`."""
    chosen = files_under(folder) if paths is None else paths
    return {path.relative_to(folder).as_posix(): hash_file(path) for path in chosen}
