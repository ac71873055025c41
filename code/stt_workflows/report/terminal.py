"""Tables in the terminal."""

import re
from collections.abc import Iterable

import rich.box
import rich.table
from rich.console import Console

from stt_workflows.report.content import Table, summary_tables, verdict
from stt_workflows.report.records import Report

_PIPE_WIDTH = 200


def print_report(report: Report) -> None:
    print_tables(summary_tables(report))
    for platform in dict.fromkeys(each.platform for each in report.npu_compilation):
        answers = [each.ok for each in report.npu_compilation if each.platform == platform]
        state = (
            "not compiled"
            if None in answers
            else f"the compiler accepts {answers.count(True)} of {len(answers)} graphs"
        )
        print(f"NPU {platform}: {state}.")
    print(verdict(report))


def print_tables(tables: Iterable[Table]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    for table in tables:
        header, rows = table.header, table.rows
        if len(header) > 6 and len(rows) < 6 and console.width < 140:  # few wide rows fit better on their side
            header, *rows = list(zip(header, *rows, strict=True))
        grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in header:
            grid.add_column(_printable(name), overflow="fold")
        for row in rows:
            grid.add_row(*map(_printable, row))
        console.print(_printable(table.title), style="bold")
        console.print(grid)
        console.print(*map(_printable, table.notes), "", sep="\n", soft_wrap=True)


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
