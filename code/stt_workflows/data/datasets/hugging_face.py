"""Hugging Face data sets: Parquet files on disk, or by name from the Hub."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from stt_workflows.data.datasets.columns import recording_from, require_columns
from stt_workflows.data.datasets.recording import Recording
from stt_workflows.data.datasets.source import DataSource
from stt_workflows.errors import InputError, one_line


@dataclass(frozen=True)
class ParquetAudio:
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


@functools.lru_cache(maxsize=1)
def _row_group(file: Path, _modified_ns: int, group: int, column: str) -> Any:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(file) as parquet:
        return parquet.read_row_group(group, columns=[column]).column(0)


def read_parquet(path: Path, source: DataSource) -> Iterator[Recording]:
    import pyarrow
    import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(path)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a Parquet file ({one_line(error)}). Download it again.") from None
    with parquet:
        columns = require_columns(parquet.schema_arrow.names, source, str(path))
        audio = columns["audio"]
        is_path = parquet.schema_arrow.field(audio).type in (pyarrow.string(), pyarrow.large_string())
        labels = [field.name for field in parquet.schema_arrow if _is_label(field.type)]
        wanted = [name for name in dict.fromkeys([*columns.values(), *labels]) if is_path or name != audio]
        number = 0
        for group in range(parquet.num_row_groups):
            count = parquet.metadata.row_group(group).num_rows
            rows = parquet.read_row_group(group, columns=wanted).to_pylist() if wanted else [{}] * count
            for index, row in enumerate(rows):
                number += 1
                embedded = {} if is_path else {audio: ParquetAudio(f"{path.name}#{number}", path, audio, group, index)}
                yield recording_from(row | embedded, columns, path.parent, f"{path}, row {number}")


def _is_label(kind: Any) -> bool:
    from pyarrow import types

    return any(test(kind) for test in (types.is_primitive, types.is_string, types.is_large_string, types.is_dictionary))


def read_hub(name: str, source: DataSource) -> Iterator[Recording]:
    try:
        import datasets
    except ImportError:
        raise InputError(f'The data set {name} is on the Hub. Install the extra: pip install ".[hub]".') from None
    try:
        rows = datasets.load_dataset(name, source.subset, split=source.split or "test", streaming=True)
        columns = require_columns(list(rows.column_names or next(iter(rows))), source, name)
        rows = rows.cast_column(columns["audio"], datasets.Audio(decode=False))
        if source.seed is not None:
            rows = rows.shuffle(seed=source.seed)
        for number, row in enumerate(islice(rows, source.max_samples), 1):
            cell = row[columns["audio"]]
            audio = {columns["audio"]: cell["bytes"] or cell["path"]}
            yield recording_from(row | audio, columns, Path.cwd(), f"{name}, row {number}")
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"The data set {name} cannot be loaded: {one_line(error)} Check name, subset and split."
        ) from None
