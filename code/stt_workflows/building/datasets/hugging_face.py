"""Hugging Face data sets: Parquet and Arrow files on disk, or by name from the Hub."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from stt_workflows.building.datasets.columns import recording_from, require_columns
from stt_workflows.building.datasets.hub_folder import chosen_part
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.source import HUB_PREFIX, DataSource
from stt_workflows.errors import InputError, one_line
from stt_workflows.extras import require_extra


@dataclass(frozen=True)
class StoredAudio:
    """Read when it is needed, so that a large data set is never in memory whole."""

    name: str
    file: Path
    column: str
    group: int
    row: int

    def read(self) -> bytes:
        cell = _row_group(self.file, self.file.stat().st_mtime_ns, self.group, self.column)[self.row].as_py()
        if isinstance(cell, bytes):
            return cell
        if cell and not cell.get("bytes") and cell.get("path") and (self.file.parent / cell["path"]).is_file():
            return bytes((self.file.parent / cell["path"]).read_bytes())
        if not cell or not cell.get("bytes"):
            raise InputError(f'"{self.column}" holds neither the bytes of an audio file nor the path of one.')
        return bytes(cell["bytes"])


class _Columnar:
    """Either kind of file, as groups of rows."""

    def __init__(self, path: Path) -> None:
        require_extra("parquet", "pyarrow", f"{path}: reading this file")
        import pyarrow
        import pyarrow.parquet

        try:
            if path.suffix.lower() == ".arrow":  # mapped, so that its batches cost no memory
                self._file = pyarrow.memory_map(str(path))
                stream = pyarrow.ipc.open_stream(self._file)
                self.schema = stream.schema
                self._batches = list(stream)
                self.counts = [batch.num_rows for batch in self._batches]
            else:
                self._file = pyarrow.parquet.ParquetFile(path)
                self._batches = []
                self.schema = self._file.schema_arrow
                groups = range(self._file.num_row_groups)
                self.counts = [self._file.metadata.row_group(group).num_rows for group in groups]
        except (pyarrow.ArrowException, OSError) as error:
            kind = path.suffix[1:].title()
            raise InputError(f"{path}: it cannot be read as {kind} ({one_line(error)}). Download it again.") from None

    def read(self, group: int, columns: list[str]) -> Any:
        return self._batches[group].select(columns) if self._batches else self._file.read_row_group(group, columns)

    def close(self) -> None:
        self._file.close()


@functools.lru_cache(maxsize=1)
def _row_group(file: Path, _modified_ns: int, group: int, column: str) -> Any:
    with contextlib.closing(_Columnar(file)) as table:
        return table.read(group, [column]).column(0)


def read_columnar(path: Path, source: DataSource) -> Iterator[Recording]:
    import pyarrow

    with contextlib.closing(_Columnar(path)) as table:
        columns = require_columns(table.schema.names, source, str(path))
        audio = columns["audio"]
        classes = _class_names(table.schema.metadata or {})
        is_path = table.schema.field(audio).type in (pyarrow.string(), pyarrow.large_string())
        labels = [field.name for field in table.schema if _is_label(field.type)]
        named = dict.fromkeys([*columns.values(), *labels])
        wanted = [name for name in named if is_path or name != audio]
        number = 0
        for group, count in enumerate(table.counts):
            rows: list[dict[str, Any]] = table.read(group, wanted).to_pylist() if wanted else [{}] * count
            for index, row in enumerate(rows):
                number += 1
                embedded = {} if is_path else {audio: StoredAudio(f"{path.name}#{number}", path, audio, group, index)}
                yield recording_from(_named(row, classes) | embedded, columns, path.parent, f"{path}, row {number}")


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, Sequence[str]]:
    """Of the columns that hold a ClassLabel's number, as VoxPopuli's language does."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features") or {}
    return {name: each["names"] for name, each in features.items() if isinstance(each, dict) and "names" in each}


def _named(row: dict[str, Any], classes: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    numbers = {column: row[column] for column in classes if isinstance(row.get(column), int)}
    named = dict(row)
    for column, number in numbers.items():
        names_by_number = dict(enumerate(classes[column]))
        named[column] = names_by_number.get(number)
    return named


def _is_label(kind: Any) -> bool:
    from pyarrow import types

    return any(test(kind) for test in (types.is_primitive, types.is_string, types.is_large_string, types.is_dictionary))


def _drawn(rows: Any, source: DataSource) -> Iterator[Any]:
    """Here, since drawing from all the rows later would download them all."""
    return islice(rows.shuffle(seed=source.seed), source.max_samples)


def _audio_of(cell: Mapping[str, Any] | str) -> bytes | str:
    """In a repository of plain audio files, a cell holds only an address, such as hf://datasets/NAME/a.wav."""
    from datasets.utils.file_utils import xopen

    if isinstance(cell, str):
        cell = {"bytes": None, "path": cell}
    if cell["bytes"] or "://" not in (cell["path"] or ""):
        stored: bytes | str = cell["bytes"] or cell["path"]
        return stored
    with xopen(cell["path"], "rb") as file:
        return bytes(file.read())


def read_hub(name: str, source: DataSource) -> Iterator[Recording]:
    require_extra("hub", "datasets", f"The data set {name} is on the Hub, so it")
    import datasets

    try:
        splits = datasets.load_dataset(name, source.subset, streaming=True)
        split = chosen_part(name, "split", source.split, list(splits), "test")
        rows = splits[split]
        names = list(rows.column_names or next(iter(rows)))
        is_of_files = rows.info.builder_name == "audiofolder"
        if is_of_files and isinstance(rows.features.get("label"), datasets.ClassLabel):
            names.remove("label")  # it is the name of a file's folder, and not its reference
            rows = rows.cast_column("label", datasets.Value("string"))
        columns = require_columns(names, source, name)
        # To make an Audio of a file's address, even one that is not decoded, the library would need torchcodec.
        rows = rows.cast_column(
            columns["audio"], datasets.Value("string") if is_of_files else datasets.Audio(decode=False)
        )
        classes = {column: each.names for column, each in (rows.features or {}).items() if hasattr(each, "names")}
        listed_in = (f"{HUB_PREFIX}{name}, {rows.info.config_name}, {split}",)
        for number, row in enumerate(rows if source.seed is None else _drawn(rows, source), 1):
            audio = {columns["audio"]: _audio_of(row[columns["audio"]])}
            recording = recording_from(_named(row, classes) | audio, columns, Path.cwd(), f"{name}, row {number}")
            yield replace(recording, listed_in=listed_in)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"The data set {name} cannot be loaded: {one_line(error)} Check name, subset and split."
        ) from None
