"""Judges a workflow's goals. A goal is missed only when the whole interval lies beyond it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from stt_workflows.errors import InputError, WorkError, one_line, suggest
from stt_workflows.evaluation.records import INPUT_MODEL, GoalResult, Interval, Result
from stt_workflows.user_code import load_attribute
from stt_workflows.workflow.spec import Goal, Metric, SubType


def with_custom_metrics(result: Result, metrics: Sequence[Metric]) -> Result:
    figures: dict[str, float] = {}
    for metric in metrics:
        if metric.user_config and metric.data_config == result.data and result.status == "ok":
            function = load_attribute(Path(metric.user_config.user_script), metric.user_config.metric_func)
            try:
                value = function(
                    [each.reference for each in result.utterances], [each.hypothesis for each in result.utterances]
                )
                names = [figure.name for figure in metric.sub_types] or [metric.name]
                figures |= {
                    name: float(number)
                    for name, number in (value if isinstance(value, dict) else {names[0]: value}).items()
                }
            except Exception as error:  # the user's code may raise anything
                raise WorkError(
                    f'The metric "{metric.name}" failed: {type(error).__name__}: {one_line(error)}'
                ) from error
    return result.changed(custom=figures)


def judge_goals(result: Result, results: Sequence[Result], metrics: Sequence[Metric]) -> Iterator[GoalResult]:
    baseline = next((each for each in results if each.model == INPUT_MODEL and each.data == result.data), None)
    for metric in metrics:
        for figure in metric.sub_types:
            if figure.goal and metric.data_config == result.data:
                yield _judge(result, baseline, metric, figure, figure.goal)


def figure_of(result: Result | None, metric: Metric, figure: SubType) -> float | None:
    if result is None or result.status != "ok":
        return None
    if metric.type == "custom":
        if figure.name not in result.custom:
            raise InputError(
                f'The metric "{metric.name}" returned no "{figure.name}". {suggest(figure.name, result.custom)}'
            )
        return result.custom[figure.name]
    if metric.type == "latency":
        return (result.latency_ms or {})[figure.name]
    value: float | None = getattr(result, "wer" if metric.type == "accuracy" else figure.name)
    return value


def higher_is_better(metric: Metric, figure: SubType) -> bool:
    return metric.type == "throughput" or (metric.type == "custom" and figure.higher_is_better is not False)


def _judge(result: Result, baseline: Result | None, metric: Metric, figure: SubType, goal: Goal) -> GoalResult:
    def outcome(
        verdict: Literal["met", "missed", "undecided"], explanation: str, needed: int | None = None
    ) -> GoalResult:
        return GoalResult(
            metric=metric.name,
            figure=figure.name,
            data=result.data,
            device_requested=result.device_requested,
            device=result.device,
            goal=f"{goal.type} {goal.value:g}",
            verdict=verdict,
            on_track=on_track,
            explanation=explanation,
            recordings_needed=needed,
        )

    on_track = False
    value, base = figure_of(result, metric, figure), figure_of(baseline, metric, figure)
    if value is None or (base is None and goal.type != "threshold"):
        return outcome("undecided", f"{figure.name} was not measured.")
    # From here on less is better, and a relative goal is about the change from the input model.
    sign = -1 if higher_is_better(metric, figure) else 1
    is_relative = goal.type != "threshold"
    origin = base if is_relative and base is not None else 0.0
    allowed = goal.value * (abs(origin) / 100 if goal.type.startswith("percent") else 1)
    limit = (-allowed if "improvement" in goal.type else allowed) if is_relative else sign * allowed
    found = sign * (value - origin)
    on_track = found <= limit
    interval = _interval(result, metric, value, origin, is_relative)

    scale, unit = (100, " points" if is_relative else "%") if metric.type == "accuracy" else (1, "")
    form = "+.2f" if is_relative else ".2f"
    finding = f"{figure.name} {'changed by' if is_relative else 'is'} {scale * sign * found:{form}}{unit}"
    if interval and interval[0] != interval[1]:
        finding += f" ({scale * interval[0]:{form}} to {scale * interval[1]:{form}})"
    finding += f", against a limit of {scale * sign * limit:{form}}."
    if interval is None:
        return outcome("undecided", f"{finding} One recording cannot decide it; give more with --data.")
    low, high = sorted(sign * bound for bound in interval)
    count = len(result.utterances)
    # A few recordings often all agree, and then the bootstrap gives an interval of no width.
    if metric.type == "accuracy" and result.score and high <= limit and 0 < (errors := result.score.words * limit) < 1:
        needed = math.ceil(count / errors)
        return outcome(
            "undecided", f"{finding} That is less than one word here. Give {needed - count:,} more recordings.", needed
        )
    if high <= limit or low > limit:
        return outcome("met" if high <= limit else "missed", finding)
    if metric.type != "accuracy":
        return outcome("undecided", f"{finding} The timing varied too much; measure on an idle machine.")
    if math.isclose(found, limit, abs_tol=1e-9):
        return outcome("undecided", f"{finding} It is so close that more data may not decide it.")
    # An interval narrows with the square root of the data.
    reach = high - found if found < limit else found - low
    needed = max(count + 1, math.ceil(count * (reach / (limit - found)) ** 2))
    return outcome(
        "undecided", f"{finding} About {needed - count:,} more recordings like these would decide it.", needed
    )


def _interval(result: Result, metric: Metric, value: float, origin: float, is_relative: bool) -> Interval | None:
    if metric.type == "accuracy":
        change = result.wer_vs_input
        return (change.ci95 if change else None) if is_relative else result.wer_ci95
    speed = result.speed_vs_input
    if metric.type in ("latency", "throughput") and is_relative and speed:
        power = -1 if metric.type == "latency" else 1
        low, high = sorted(value * (ratio / speed.ratio) ** power - origin for ratio in (speed.lowest, speed.highest))
        return low, high
    return value - origin, value - origin
