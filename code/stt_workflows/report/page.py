"""report.html: one file, without scripts, that works offline."""

import jinja2

from stt_workflows.report.charts import charts
from stt_workflows.report.details import detail_tables
from stt_workflows.report.records import Report
from stt_workflows.report.summary import summary_tables
from stt_workflows.report.verdict import sentences, status
from stt_workflows.report.word_differences import worst_recordings


def report_html(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    worse_count, worst = worst_recordings(report)
    return templates.get_template("page.html").render(
        report=report,
        sentences=sentences(report),
        status=status(report),
        summary=summary_tables(report),
        charts=list(charts(report)),
        worse_count=worse_count,
        worst=worst,
        details=detail_tables(report),
    )
