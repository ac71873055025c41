"""Brings a report up to date with the answers that are kept."""

from stt_workflows.building.evaluation.goals import (
    is_undecided_warning,
    judge_goals,
    undecided_warnings,
    unless_calibrated_on,
)
from stt_workflows.building.evaluation.records import GoalResult, Result, input_row
from stt_workflows.building.evaluation.results import with_changes
from stt_workflows.building.report.records import Report
from stt_workflows.building.workflow.spec import Metric


def with_answers(report: Report) -> Report:
    results = [_answered(report, each) for each in report.results]
    report = report.changed(results=results)
    goals = [_judged_again(report, goal) if goal.figure == "wer" else goal for goal in report.goals]
    kept = [each for each in report.warnings if not is_undecided_warning(each)]
    return report.changed(goals=goals, warnings=[*kept, *undecided_warnings(goals, results)])


def _answered(report: Report, result: Result) -> Result:
    baseline = input_row(report.results, result.data)
    has_places = any(each.places for each in result.utterances)
    return with_changes(result, baseline.utterances) if baseline and has_places else result


def _judged_again(report: Report, goal: GoalResult) -> GoalResult:
    result = next((each for each in report.delivered if goal in report.goals_of(each)), None)
    if result is None or "wer" in result.custom:
        return goal
    kind, value = goal.goal.split()
    figure = {"name": goal.figure, "goal": {"type": kind, "value": value}}
    metric = Metric.model_validate(
        {"name": goal.metric, "type": "accuracy", "data_config": goal.data, "sub_types": [figure]}
    )
    (judged,) = judge_goals(result, report.results, [metric])
    return unless_calibrated_on(judged, [row.name for row in report.data if row.is_calibrated_on])
