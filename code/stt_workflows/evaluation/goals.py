"""Judges a workflow's goals. A goal is missed only when the whole interval lies beyond it."""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from stt_workflows.errors import InputError, WorkError, one_line, suggest
from stt_workflows.evaluation.live import live_interval
from stt_workflows.evaluation.records import EMULATED_FIGURE, GoalResult, Interval, Result, Utterance, input_row
from stt_workflows.evaluation.results import timings
from stt_workflows.evaluation.statistics import clusters, percentile_interval, ratio_interval
from stt_workflows.user_code import load_attribute
from stt_workflows.workflow.spec import FIGURES, Goal, Metric, SubType

_FIGURE_NAMES = {
    EMULATED_FIGURE: "the emulator's words",
    "wer": "word error rate",
    "cer": "character error rate",
    "disagreement": "share of words that differ from the original model's",
    "rtfx": "speed, in times real time,",
    "avg": "mean time for a recording, in ms,",
    **{f"p{rank}": f"time within which {rank}% of recordings are done, in ms," for rank in (50, 75, 90, 95, 99)},
    "min": "shortest time for a recording, in ms,",
    "max": "longest time for a recording, in ms,",
    **{f"final_delay_p{rank}_s": f"delay within which {rank}% of final captions come, in s," for rank in (50, 95)},
    **{f"first_words_p{rank}_s": f"delay within which {rank}% of first words come, in s," for rank in (50, 95)},
    "taken_back": "number of words that are taken back, for each final one,",
    "core_share": "share of a core that live captions use",
    "live_wer": "live word error rate",
    "live_wer_increase": "live word error rate, less the offline one,",
    "size_mib": "size, in MiB,",
    "peak_rss_mib": "peak memory, in MiB,",
    "difference_from_input": "outputs' difference from the original model's, as a share of their size,",
}
_MOST_RECORDINGS = 1_000_000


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
    """`results` may hold the input row."""
    baseline = input_row(results, result.data)
    has_references = any(each.score for each in (result, *results) if each.data == result.data)
    for metric in metrics:
        for figure in metric.sub_types:
            applies = figure.when in ("always", "references" if has_references else "no_references")
            if figure.goal and applies and metric.data_config == result.data:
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
        return (result.latency_ms or {}).get(figure.name)
    value: float | None = getattr(result.live if metric.type == "live" else result, figure.name, None)
    return value


def short_name(figure: str) -> str:
    """Without its unit."""
    return _FIGURE_NAMES.get(figure, figure).split(",")[0]


def higher_is_better(metric: Metric, figure: SubType) -> bool:
    return metric.type == "throughput" or (metric.type == "custom" and figure.higher_is_better is not False)


def _judge(result: Result, baseline: Result | None, metric: Metric, figure: SubType, goal: Goal) -> GoalResult:
    name, is_relative = _FIGURE_NAMES.get(figure.name, figure.name), goal.type != "threshold"
    undecided = GoalResult(
        metric=metric.name,
        figure=figure.name,
        data=result.data,
        device_requested=result.device_requested,
        device=result.device,
        goal=f"{goal.type} {goal.value:g}",
        verdict="undecided",
        on_track=False,
        explanation=f"The {name} was not measured.",
    )
    if is_relative and baseline and metric.is_timed:
        result, baseline = _timed_alike(result, baseline), _timed_alike(baseline, result)
    value, origin = figure_of(result, metric, figure), figure_of(baseline, metric, figure) if is_relative else 0.0
    if value is None or origin is None:
        return undecided.changed(
            explanation=f"{undecided.explanation} {_why_unmeasured(result, baseline, metric, figure.name)}"
        )

    # From here on less is better, and a relative goal is about the change from the input model.
    sign = -1 if higher_is_better(metric, figure) else 1
    allowed = goal.value * (abs(origin) / 100 if goal.type.startswith("percent") else 1)
    limit = (-allowed if "improvement" in goal.type else allowed) if is_relative else sign * allowed
    interval_with = _interval(result, baseline if is_relative else None, metric, figure, value, origin)

    def verdict_with(times: float) -> str | None:
        if (interval := interval_with(times)) is None:
            return None
        low, high = sorted(sign * bound for bound in interval)
        return "met" if high <= limit else "missed" if low > limit else None

    scale, unit = (100, " points" if is_relative else "%") if metric.type == "accuracy" else (1, "")
    scale, unit = {"live_wer": (100, "%"), "live_wer_increase": (100, " points")}.get(figure.name, (scale, unit))
    form = "+.2f" if is_relative else ".2f"
    finding = f"The {name} {'changed by' if is_relative else 'is'} {scale * (value - origin):{form}}{unit}"
    if (interval := interval_with(1)) and interval[0] != interval[1]:
        upper = f"to {scale * interval[1]:{form}}" if math.isfinite(interval[1]) else "or more"
        finding += f" ({scale * interval[0]:{form}} {upper})"
    finding += f", against a limit of {scale * sign * limit:{form}}."
    undecided = undecided.changed(on_track=sign * (value - origin) <= limit)

    verdict = verdict_with(1)
    if (
        verdict == "met"
        and (metric.is_timed or metric.type in ("memory", "live"))
        and result.device != result.device_requested
    ):
        return undecided.changed(explanation=f"{finding} But that is not on the {result.device_requested.upper()}.")
    if verdict == "missed" and figure.name == "disagreement":
        finding += " Hard speech alone can do that: read the recordings that differ most, or add references."
    if verdict:
        return undecided.changed(verdict=verdict, explanation=finding)
    if interval is None:
        return undecided.changed(explanation=f"{finding} One recording cannot decide it; give more with --data.")
    if metric.type == "live":
        return undecided.changed(explanation=f"{finding} It varies too much; give more recordings.")
    if metric.type != "accuracy":
        return undecided.changed(
            explanation=f"{finding} The times vary too much; give more recordings, on an idle machine."
        )
    count = len(result.utterances)
    needed = bisect.bisect(range(_MOST_RECORDINGS), False, count, key=lambda size: bool(verdict_with(size / count)))
    if needed >= _MOST_RECORDINGS:
        return undecided.changed(explanation=f"{finding} It is so close that more speech may not settle it.")
    minutes = math.ceil((needed / count - 1) * sum(each.duration_s for each in result.utterances) / 60)
    more = f"About {needed - count:,} more recordings like these ({minutes:,} min) would settle it."
    return undecided.changed(explanation=f"{finding} {more}", recordings_needed=needed)


def _why_unmeasured(result: Result, baseline: Result | None, metric: Metric, figure: str) -> str:
    if result.status != "ok":
        return "The package did not run."
    is_disturbed = result.is_timing_disturbed or (baseline is not None and baseline.is_timing_disturbed)
    if is_disturbed and metric.needs_timings:
        return "Other programs kept the processor busy."
    if figure in ("wer", "cer") and result.wer is None:
        return (
            "The references hold no words."
            if result.score
            else 'It needs references; without them, use "disagreement".'
        )
    if result.live and figure in FIGURES["live"]:
        return "It needs references." if "wer" in figure else "There were no captions."
    if baseline is None or baseline.status != "ok":
        return "The original model " + ("failed." if baseline else "was not run.")
    return "The original model heard no words." if figure == "disagreement" else "It does not apply to this model."


def _timed_alike(result: Result, other: Result) -> Result:
    """With the timings of only those recordings that the other was timed on too."""
    both = [
        own
        for own, theirs in zip(result.utterances, other.utterances, strict=False)
        if own.latency_ms and theirs.latency_ms
    ]
    return result.changed(**timings(both)) if both else result


def _interval(
    result: Result, baseline: Result | None, metric: Metric, figure: SubType, value: float, origin: float
) -> Callable[[float], Interval | None]:
    """Of the figure or, with a baseline, of its change: as a function of how many times this data there is."""
    utterances, speed = result.utterances, result.speed_vs_input
    if metric.type == "accuracy":
        errors, words = np.array([_errors_and_words(each, figure.name) for each in utterances]).T
        if baseline and figure.name != "disagreement":
            errors -= [_errors_and_words(each, figure.name)[0] for each in baseline.utterances[: len(utterances)]]
        groups, lowest = clusters(utterances)[0], -math.inf if baseline else 0.0
        return lambda times: (
            (found := ratio_interval(groups, errors, words, times=times)) and (max(lowest, found[0]), found[1])
        )
    if metric.type == "live":
        return lambda _: live_interval(utterances, figure.name)
    interval: Interval | None = (value - origin, value - origin)
    if metric.is_timed and baseline and speed:
        power = -1 if metric.type == "latency" else 1
        low, high = sorted(value * (ratio / speed.ratio) ** power - origin for ratio in (speed.lowest, speed.highest))
        interval = (low, high) if speed.rounds > 1 else None
    elif metric.is_timed and utterances and figure.name not in ("min", "max"):
        interval = _timing_interval([each for each in utterances if each.latency_ms], figure.name)
        interval = interval and (max(0.0, interval[0]) - origin, interval[1] - origin)
    return lambda _: interval


def _timing_interval(timed: Sequence[Utterance], figure: str) -> Interval | None:
    latencies_ms, each = [one.latency_ms or 0 for one in timed], np.arange(len(timed))
    if figure == "rtfx":
        return ratio_interval(each, [1000 * one.duration_s for one in timed], latencies_ms, are_errors=False)
    if figure == "avg":
        return ratio_interval(each, latencies_ms, np.ones(len(timed)), are_errors=False)
    return percentile_interval(latencies_ms, float(figure.removeprefix("p")))


def _errors_and_words(utterance: Utterance, figure: str) -> tuple[int, int]:
    if figure == "cer":
        return utterance.character_errors, utterance.characters
    edits = (figure == "disagreement" and utterance.vs_input) or utterance
    return edits.errors, edits.words
