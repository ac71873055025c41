"""report.md."""

import re

from stt_workflows.building.report.details import detail_tables
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.summary import summary_tables
from stt_workflows.building.report.verdict import verdict
from stt_workflows.building.report.wording import Table


def escape(text: str) -> str:
    """Users' text stays text: no markup, no HTML, no broken table."""
    plain = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^#", r"\\\g<0>", plain)


def table_markdown(table: Table, level: int = 2) -> str:
    rows = [[escape(cell) for cell in row] for row in (table.header, *table.rows)]
    rows.insert(1, ["---"] * len(table.header))
    terms = [f"{term}: {meaning}" for term, meaning in table.terms.items()]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([f"{'#' * level} {escape(table.title)}", grid, *map(escape, [*table.notes, *terms])])


def report_markdown(report: Report) -> str:
    parts = [f"# {escape(report.source.name)} through {escape(report.workflow_name)}", escape(verdict(report))]
    parts += map(table_markdown, summary_tables(report))
    if report.warnings:
        parts += ["## Warnings", "\n".join(f"- {escape(warning)}" for warning in report.warnings)]
    parts += map(table_markdown, detail_tables(report))
    return "\n\n".join(parts) + "\n"
