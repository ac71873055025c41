"""report.html: one file, without scripts, that works offline."""

import jinja2

from stt_workflows.report.charts import charts
from stt_workflows.report.content import detail_tables, summary_tables, verdict
from stt_workflows.report.records import Report
from stt_workflows.report.word_differences import regressions


def report_html(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    worse_count, worst = regressions(report)
    is_unsure = any(goal.verdict == "undecided" for goal in report.goals) or not report.results
    return templates.get_template("page.html").render(
        report=report,
        verdict=verdict(report),
        status="bad" if report.exit_status else "unsure" if is_unsure else "good",
        summary=summary_tables(report),
        charts=list(charts(report)),
        worse_count=worse_count,
        worst=worst,
        details=detail_tables(report),
    )
