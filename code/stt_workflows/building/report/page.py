"""report.html: one file, without scripts, that works offline."""

from pathlib import Path

import jinja2

from stt_workflows.building.report.answer import answer
from stt_workflows.building.report.charts import charts
from stt_workflows.building.report.details import detail_tables
from stt_workflows.building.report.links import AudioLinks
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.summary import summary_tables
from stt_workflows.building.report.verdict import sentences
from stt_workflows.building.report.word_differences import worst_recordings


def report_html(report: Report, folder: Path | None = None) -> str:
    """`folder` is where the page will lie."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    worse_count, worst = worst_recordings(report, AudioLinks(report, folder))
    return templates.get_template("page.html").render(
        report=report,
        sentences=sentences(report),
        status=answer(report).status,
        summary=summary_tables(report),
        charts=list(charts(report)),
        worse_count=worse_count,
        worst=worst,
        has_unreferenced=any(each.reference is None for result in report.delivered for each in result.utterances),
        details=detail_tables(report),
    )
