"""Data sets that one text file lists: JSON Lines as in NeMo, and CSV or TSV as in Common Voice."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from stt_workflows.building.datasets.columns import find_columns, plain, recording_from, require_columns
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.errors import InputError
from stt_workflows.files import MIB, read_text

MAX_MANIFEST_MIB = 2048
_ROWS_ABOVE_HEADER = 20
_LINES_IN_A_CELL = 200
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')


def read_json_lines(path: Path, source: DataSource) -> Iterator[Recording]:
    for place, row in _json_rows(path):
        if not isinstance(row, dict):
            raise InputError(f'{place}: it should be an object, as in {{"audio_filepath": "a.wav", "text": "..."}}.')
        yield recording_from(row, require_columns(list(row), source, place), path.parent, place)


def _json_rows(path: Path) -> Iterator[tuple[str, object]]:
    text = read_text(path, MAX_MANIFEST_MIB)
    decoder = json.JSONDecoder()
    space = re.compile(r"[\s\ufeff]*")
    at = 0
    line = 1
    counted = 0
    while True:
        at = space.match(text, at).end()  # type: ignore[union-attr]
        if at == len(text):
            return
        line += text.count("\n", counted, at)
        counted = at
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            remedy = "Write / or \\\\ in paths." if "escape" in error.msg else "Each line should be one JSON object."
            raise InputError(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}. {remedy}") from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: nested too deeply. Each line should be one flat object.") from None
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", row) for number, row in enumerate(value, 1))
        elif (
            isinstance(value, dict) and value and all(isinstance(row, dict) for row in value.values())
        ):  # SpeechBrain's
            yield from ((f'{path}, at "{key}"', row) for key, row in value.items())
        else:
            yield f"{path}, line {line}", value


def read_table(path: Path, source: DataSource) -> Iterator[Recording]:
    text = read_text(path, MAX_MANIFEST_MIB)
    csv.field_size_limit(16 * MIB)  # the reference of a long recording is one cell
    delimiter, header_line, header = _find_header(path, text, source)
    columns = require_columns(header, source, f"{path}, line {header_line}")
    for name in columns.values():
        if [plain(cell) for cell in header].count(plain(name)) > 1:
            raise InputError(f'{path}, line {header_line}: two columns are called "{name}". Rename one.')
    for line, cells in _rows(path, text, delimiter, skip=header_line, width=len(header)):
        place = f"{path}, line {line}"
        if any(cells[len(header) :]):
            raise InputError(
                f"{place}: {len(cells)} cells under {len(header)} headings. "
                f"Put quotation marks around text that holds {delimiter!r}."
            )
        if any(cells) and cells[: len(header)] != header:
            row = dict(zip(header, cells + [""] * len(header), strict=False))
            yield recording_from(row, columns, path.parent, place)


def _find_header(path: Path, text: str, source: DataSource) -> tuple[str, int, list[str]]:
    """The separator and the line that give the most known columns. A title may stand above it."""
    best: tuple[int, str, int, list[str]] | None = None
    for number, line in enumerate(islice(io.StringIO(text), _ROWS_ABOVE_HEADER), 1):
        for delimiter in ",\t;|":
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
            columns = find_columns(cells, source)
            if "audio" in columns and (best is None or len(columns) > best[0]):
                best = (len(columns), delimiter, number, cells)
    if best is None:
        first = text.strip().partition("\n")[0][:120]
        raise InputError(
            f'{path}: no header row names the audio column (it begins "{first}"). '
            f'Add a header such as "{source.audio_col or "audio"},text", or set audio_col.'
        )
    _, delimiter, number, header = best
    while not header[-1]:
        header.pop()
    return delimiter, number, header


def _rows(path: Path, text: str, delimiter: str, skip: int, width: int) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), skip, None)
    if delimiter == "\t":
        yield from _tab_rows(list(lines), skip + 1, width)
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = skip + 1
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{path}, line {number}: {error}. Close the quotation marks, and write one inside a cell as "".'
        ) from None


def _tab_rows(lines: list[str], first: int, width: int) -> Iterator[tuple[int, list[str]]]:
    """Common Voice leaves quotation marks bare, even unbalanced. A spreadsheet quotes cells, line breaks too."""
    index = 0
    while index < len(lines):
        used = 1
        cells = [_unquoted(cell.strip()) for cell in lines[index].split("\t")]
        if '"' in lines[index]:
            following = lines[index : index + _LINES_IN_A_CELL]
            reader = csv.reader(following, delimiter="\t", strict=True)
            with contextlib.suppress(csv.Error):
                quoted = next(reader)
                swallowed = following[1 : reader.line_num]
                swallows_row = len(cells) >= width and any(line.count("\t") >= width - 1 for line in swallowed)
                if len(quoted) == width and not swallows_row:
                    used = reader.line_num
                    cells = [cell.strip() for cell in quoted]
        yield first + index, cells
        index += used


def _unquoted(cell: str) -> str:
    quoted = _QUOTED_CELL.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell
