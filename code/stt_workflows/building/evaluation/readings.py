"""What is known of a figure, or of its change from the input row: its value, and how far it may be off."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from stt_workflows.building.evaluation.estimate import Evidence, evidence_of
from stt_workflows.building.evaluation.figures import figure_of
from stt_workflows.building.evaluation.live import live_interval
from stt_workflows.building.evaluation.records import Interval, Result, Utterance
from stt_workflows.building.evaluation.results import timings
from stt_workflows.building.evaluation.speaker_figures import speaker_change
from stt_workflows.building.evaluation.statistics import percentile_interval, ratio_interval
from stt_workflows.building.evaluation.tally import Tally, clusters, measured_change
from stt_workflows.building.workflow.spec import Goal, Metric, SubType

IntervalWith = Callable[[float], Interval | None]
"""As a function of how many times this data there is."""


@dataclass(frozen=True)
class Reading:
    value: float
    """The figure or, for a relative goal, its change."""
    origin: float
    """The input row's figure, for a goal that is a share of that."""
    interval_with: IntervalWith
    evidence: Evidence | None = None
    """Where the value is an estimate."""


def reading_of(result: Result, baseline: Result | None, metric: Metric, figure: SubType, goal: Goal) -> Reading | None:
    is_relative = goal.type != "threshold"
    if metric.type == "speakers":
        return _speaker_reading(result, figure.name, is_relative)
    if is_relative and baseline and metric.is_timed:
        own_timings = _timed_alike(result, baseline)
        baseline = _timed_alike(baseline, result)
        result = own_timings
    # A share of the input row's error rate cannot be estimated, since the referee's own errors would be in it.
    is_of_the_change = (metric.type, figure.name) == ("accuracy", "wer") and is_relative and "percent" not in goal.type
    if is_of_the_change and baseline and (result.estimated_wer_vs_input or result.disagreement == 0):
        before = baseline.utterances[: len(result.utterances)]
        found = evidence_of(before, result.utterances, result.referee)
        if found:
            return Reading(found.delta, 0, found.interval, found)
    value = figure_of(result, metric, figure)
    origin = figure_of(baseline, metric, figure) if is_relative else 0.0
    if value is None or origin is None:
        return None
    baseline = baseline if is_relative else None
    if metric.type == "accuracy":
        return Reading(value - origin, origin, _accuracy_interval(result, baseline, figure.name))
    interval = _other_interval(result, baseline, metric, figure.name, value, origin)
    return Reading(value - origin, origin, lambda _: interval)


def _speaker_reading(result: Result, figure: str, is_relative: bool) -> Reading | None:
    """A relative goal is about the change from the speaker encoder as it was before its passes."""
    if is_relative:
        change = speaker_change(result.utterances, figure)
        if change is None:
            return None
        return Reading(change[0], getattr(result.speakers_of_original, figure), lambda _: change[1])
    value = getattr(result.speakers, figure, None)
    return None if value is None else Reading(value, 0, lambda _: getattr(result.speakers, f"{figure}_ci95"))


def _timed_alike(result: Result, other: Result) -> Result:
    """With the timings of only those recordings that the other was timed on too."""
    both = [
        own
        for own, theirs in zip(result.utterances, other.utterances, strict=False)
        if own.latency_ms and theirs.latency_ms
    ]
    return result.changed(**timings(both)) if both else result


def _accuracy_interval(result: Result, baseline: Result | None, figure: str) -> IntervalWith:
    utterances = result.utterances
    before = baseline.utterances[: len(utterances)] if baseline else ()
    change = measured_change(before, utterances) if figure == "wer" and before else None
    if change:
        return lambda times: change.interval_of_change(times=times)
    if figure == "disagreement":
        tally = Tally.of(utterances, [each.vs_input for each in utterances if each.vs_input])
    elif figure == "wer":
        referenced = [each for each in utterances if each.reference is not None]
        tally = Tally.of(referenced, referenced)
    else:
        tally = _characters(utterances, before)
    lowest = -math.inf if baseline else 0.0

    def interval(times: float) -> Interval | None:
        found = tally.interval(times=times)
        return (max(lowest, found[0]), found[1]) if found else None

    return interval


def _characters(utterances: Sequence[Utterance], before: Sequence[Utterance]) -> Tally:
    indices = [index for index, each in enumerate(utterances) if each.reference is not None]
    if before:
        errors = [utterances[index].character_errors - before[index].character_errors for index in indices]
    else:
        errors = [utterances[index].character_errors for index in indices]
    sizes = np.array([utterances[index].characters for index in indices], float)
    return Tally(np.array(errors, float), sizes, *clusters([utterances[index] for index in indices], sizes))


def _other_interval(
    result: Result, baseline: Result | None, metric: Metric, figure: str, value: float, origin: float
) -> Interval | None:
    utterances = result.utterances
    speed = result.speed_vs_input
    if metric.type == "live":
        return live_interval(utterances, figure)
    if metric.is_timed and baseline and speed:
        power = -1 if metric.type == "latency" else 1
        low, high = sorted(value * (ratio / speed.ratio) ** power - origin for ratio in (speed.lowest, speed.highest))
        return (low, high) if speed.rounds > 1 else None
    if metric.is_timed and utterances and figure not in ("min", "max"):
        interval = _timing_interval([each for each in utterances if each.latency_ms], figure)
        return interval and (max(0.0, interval[0]) - origin, interval[1] - origin)
    return value - origin, value - origin


def _timing_interval(timed: Sequence[Utterance], figure: str) -> Interval | None:
    latencies_ms = [one.latency_ms or 0 for one in timed]
    each = np.arange(len(timed))
    if figure == "rtfx":
        return ratio_interval(each, [1000 * one.duration_s for one in timed], latencies_ms, are_errors=False)
    if figure == "avg":
        return ratio_interval(each, latencies_ms, np.ones(len(timed)), are_errors=False)
    return percentile_interval(latencies_ms, float(figure.removeprefix("p")))
