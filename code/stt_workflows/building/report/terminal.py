"""Tables in the terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from stt_workflows.building.report.records import Report
from stt_workflows.building.report.summary import summary_tables
from stt_workflows.building.report.verdict import sentences
from stt_workflows.building.report.wording import Table
from stt_workflows.writers.line_breaks import display_width

_PIPE_WIDTH = 200
_GAP = "   "


def print_report(report: Report) -> None:
    print_tables(summary_tables(report))
    for vendor, platform in dict.fromkeys((each.vendor, each.platform) for each in report.npu_compilation):
        answers = [each.ok for each in report.npu_compilation if each.platform == platform]
        accepted = f"the compiler accepts {answers.count(True)} of {len(answers)} graphs"
        print(f"{vendor.title()} NPU {platform}: {'not compiled' if None in answers else accepted}.")
    print(*map(_printable, sentences(report)), sep="\n")


def print_tables(tables: Iterable[Table]) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH
    for table in tables:
        rows = [list(map(_printable, row)) for row in (table.header, *table.rows)]
        is_wide = len(table.header) > 6 and len(table.rows) < 6 and width < 140  # these fit better on their side
        grid = _grid(list(zip(*rows, strict=True)) if is_wide else rows, width)
        print(_printable(table.title), *grid, *map(_printable, table.notes), "", sep="\n")


def _grid(rows: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    """The widest columns are wrapped until the table fits."""
    widths = [max(1, *map(display_width, column)) for column in zip(*rows, strict=True)]
    gaps_width = len(_GAP) * (len(widths) - 1)
    while sum(widths) + gaps_width > width and max(widths) > 1:
        widths[widths.index(max(widths))] -= 1
    for number, row in enumerate(rows):
        cells = zip(row, widths, strict=True)
        wrapped = []
        for text, room in cells:
            characters = room * len(text) // max(1, display_width(text))  # a wide character takes two columns
            wrapped.append(textwrap.wrap(text, max(1, characters)))
        for line in zip_longest(*wrapped, fillvalue=""):
            padded = (text + " " * (room - display_width(text)) for text, room in zip(line, widths, strict=True))
            yield _GAP.join(padded).rstrip()
        if number == 0:
            yield "\u2500" * len(_GAP.join(" " * each for each in widths))


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
