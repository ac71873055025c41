"""Writes the report's files."""

from pathlib import Path

from stt_workflows.building.report.local_paths import without_local_paths
from stt_workflows.building.report.markdown import report_markdown
from stt_workflows.building.report.page import report_html
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.redaction import redacted
from stt_workflows.files import write_text

REPORT_FILES = ("report.json", "report.md", "report.html")


def write_report(report: Report, folder: Path | None, redact: bool = False, destination: Path | None = None) -> Report:
    """Returns it as it is written. Without a folder, it does only that. `destination` is where it will be moved to."""
    report = redacted(report) if redact else without_local_paths(report)
    if folder:
        write_text(folder / "report.json", report.model_dump_json(indent=1) + "\n")
        write_text(folder / "report.md", report_markdown(report))
        write_text(folder / "report.html", report_html(report, destination or folder))
    return report
