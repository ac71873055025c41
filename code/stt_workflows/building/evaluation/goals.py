"""Judges a workflow's goals. A goal is missed only when the whole interval lies beyond it."""

import bisect
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal

from stt_workflows.building.evaluation.figures import full_name, higher_is_better, short_name
from stt_workflows.building.evaluation.readings import Reading, reading_of
from stt_workflows.building.evaluation.records import GoalResult, Interval, Result, input_row
from stt_workflows.building.evaluation.scoring import pooled
from stt_workflows.building.evaluation.speaker_scoring import can_count_cpwer
from stt_workflows.building.evaluation.tally import error_rate_interval
from stt_workflows.building.workflow.spec import ACCURACY_FIGURES, FIGURES, Goal, Metric, SubType

_MOST_RECORDINGS = 1_000_000
_MOST_DISAGREEMENT = 0.3  # without references or a referee, a broken package must still not pass
_UNDECIDED = "is undecided:"
_REVIEW = "`stt-workflows review` on the report's folder"
_Decide = Callable[[Interval | None], Literal["met", "missed"] | None]


def judge_goals(result: Result, results: Sequence[Result], metrics: Sequence[Metric]) -> Iterator[GoalResult]:
    """`results` may hold the input row."""
    baseline = input_row(results, result.data)
    has_references = any(each.score for each in (result, *results) if each.data == result.data)
    for metric in metrics:
        for figure in metric.sub_types:
            applies = figure.when in ("always", "references" if has_references else "no_references")
            if figure.goal and applies and metric.data_config == result.data:
                yield _judge(result, baseline, metric, figure, figure.goal)


def unless_calibrated_on(goal: GoalResult, calibrated_on: Collection[str]) -> GoalResult:
    """A model that was fitted to the very recordings says little about others, so its accuracy there proves nothing."""
    if goal.verdict != "met" or goal.figure not in ACCURACY_FIGURES or goal.data not in calibrated_on:
        return goal
    return goal.changed(
        verdict="undecided",
        explanation=f"{goal.explanation} But the model was calibrated on some of these recordings.",
        next_step="give other recordings to --calibration",
    )


def undecided_warnings(goals: Sequence[GoalResult], results: Sequence[Result]) -> Iterator[str]:
    """Not of accuracy on the built-in sample, which is too small to decide it, and is not meant to."""
    samples = {each.data for each in results if each.synthetic and each.utterances}
    for goal in goals:
        if goal.verdict == "undecided" and not (goal.data in samples and goal.figure in ACCURACY_FIGURES):
            yield f'The goal "{goal.metric}" {_UNDECIDED} {goal.explanation}'


def is_undecided_warning(warning: str) -> bool:
    return warning.startswith('The goal "') and _UNDECIDED in warning


def _judge(result: Result, baseline: Result | None, metric: Metric, figure: SubType, goal: Goal) -> GoalResult:
    undecided = GoalResult(
        metric=metric.name,
        figure=figure.name,
        data=result.data,
        device_requested=result.device_requested,
        device=result.device,
        goal=f"{goal.type} {goal.value:g}",
        verdict="undecided",
        on_track=False,
        explanation=f"The {full_name(figure.name)} was not measured.",
    )
    limits_wer_increase = figure.name == "wer" and goal.type == "max-degradation"
    share = _wild_disagreement(result) if limits_wer_increase else None
    if share:
        why = f"Where nothing judges them, {share:.0%} of the words differ from the original's, which is too many."
        return undecided.changed(verdict="missed", explanation=why)
    reading = reading_of(result, baseline, metric, figure, goal)
    if reading is None:
        why, step = _why_unmeasured(result, baseline, metric, figure.name, goal)
        return undecided.changed(explanation=f"{undecided.explanation} {why}", next_step=step)

    # From here on less is better, and a relative goal is about the change from the input model.
    sign = -1 if higher_is_better(metric, figure) else 1
    is_relative = goal.type != "threshold"
    allowed = goal.value * (abs(reading.origin) / 100 if goal.type.startswith("percent") else 1)
    limit = sign * allowed
    if is_relative:
        limit = -allowed if "improvement" in goal.type else allowed

    def decide(interval: Interval | None) -> Literal["met", "missed"] | None:
        if interval is None:
            return None
        low, high = sorted(sign * bound for bound in interval)
        if high <= limit:
            return "met"
        return "missed" if low > limit else None

    finding = _finding(result, reading, metric, figure.name, sign * limit, is_relative)
    undecided = undecided.changed(on_track=sign * reading.value <= limit, explanation=finding)
    verdict = decide(reading.interval_with(1))
    device = result.device_requested.upper()
    is_of_the_device = metric.is_timed or metric.type in ("memory", "live")
    if verdict == "met" and is_of_the_device and result.device != result.device_requested:
        return undecided.changed(
            explanation=f"{finding} But that is not on the {device}.",
            next_step=f"run it on a machine with the {device}",
        )
    if verdict == "missed" and figure.name == "disagreement":
        finding += " Hard speech alone can do that, so a goal on the change in word error rate says more."
    if verdict:
        return undecided.changed(verdict=verdict, explanation=finding)
    if _is_of_the_referenced_part(result, reading, figure.name):
        return undecided.changed(next_step="write down what is said in more of the recordings")
    if reading.interval_with(1) is None:
        return undecided.changed(next_step="give more recordings with --data, since one short one cannot decide it")
    if metric.type in ("live", "speakers"):
        return undecided.changed(next_step=f"give more recordings, since the {short_name(figure.name)} varies too much")
    if metric.type != "accuracy":
        return undecided.changed(next_step="give more recordings, on an idle machine, since the times vary too much")
    step, needed = _what_would_decide(result, reading, decide, undecided.on_track)
    return undecided.changed(next_step=step, recordings_needed=needed)


def _wild_disagreement(result: Result) -> float | None:
    """On the recordings with no reference, referee or answer, if it is clearly beyond any sound package's."""
    unjudged = [
        each for each in result.utterances if each.yardstick is None and not any(p.is_settled for p in each.places)
    ]
    edits = [each.vs_input for each in unjudged if each.vs_input]
    interval = error_rate_interval(unjudged, edits) if edits else None
    return pooled(edits).wer if interval and interval[0] > _MOST_DISAGREEMENT else None


def _is_of_the_referenced_part(result: Result, reading: Reading, figure: str) -> bool:
    return result.has_partial_references and figure in ("wer", "cer") and reading.evidence is None


def _finding(result: Result, reading: Reading, metric: Metric, figure: str, limit: float, is_relative: bool) -> str:
    is_a_share = metric.type == "accuracy" or figure in ("wrong_speaker", "cpwer")
    scale, unit = (100, " points" if is_relative else "%") if is_a_share else (1, "")
    scale, unit = {"live_wer": (100, "%"), "live_wer_increase": (100, " points")}.get(figure, (scale, unit))
    form = "+.2f" if is_relative else ".2f"
    verb = "is"
    if is_relative:
        verb = "changed by an estimated" if reading.evidence else "changed by"
    finding = f"The {full_name(figure)} {verb} {scale * reading.value:{form}}{unit}"
    interval = reading.interval_with(1)
    if interval and interval[0] != interval[1]:
        upper = f"to {scale * interval[1]:{form}}" if math.isfinite(interval[1]) else "or more"
        finding += f" ({scale * interval[0]:{form}} {upper})"
    if _is_of_the_referenced_part(result, reading, figure):
        finding += " on the recordings that have references"
    return f"{finding}, against a limit of {scale * limit:{form}}{unit}."


def _what_would_decide(result: Result, reading: Reading, decide: _Decide, is_on_track: bool) -> tuple[str, int | None]:
    """With how many recordings it would take in all, if the step is to add some."""
    evidence = reading.evidence
    reviewed = evidence.after_full_review() if evidence and evidence.unanswered else None
    listen = f"listen to where the package and the original differ, with {_REVIEW}"
    if reviewed and decide(reviewed.interval()):
        return listen, None
    count = len(result.utterances)
    needed = _recordings_needed(count, lambda times: bool(decide(reading.interval_with(times))))
    then = ""
    fewer = None
    if reviewed:
        fewer = _recordings_needed(count, lambda times: bool(decide(reviewed.interval(times))))
    if fewer and (needed is None or needed > 2 * fewer):
        needed = fewer
        then = f", and then {listen}"
    if needed is None:
        return (
            "decide whether you can allow more than this limit, since more speech may never settle so close a figure",
            None,
        )
    measured_s = sum(each.duration_s for each in result.utterances)
    minutes = math.ceil((needed / count - 1) * measured_s / 60)
    more = needed - count
    outcome = "met" if is_on_track else "missed"
    noun = "recording" if more == 1 else "recordings"
    step = f"add about {more:,} more {noun} like these ({minutes:,} min) to --data{then}"
    return f"{step}; by a rough guess, that will show that the goal for accuracy is {outcome}", needed


def _recordings_needed(count: int, decides: Callable[[float], bool]) -> int | None:
    needed = bisect.bisect(range(_MOST_RECORDINGS), False, count, key=lambda size: decides(size / count))
    return needed if needed < _MOST_RECORDINGS else None


def _why_unmeasured(
    result: Result, baseline: Result | None, metric: Metric, figure: str, goal: Goal
) -> tuple[str, str | None]:
    """With the step that would measure it."""
    if result.status != "ok":
        return "The package did not run.", f"run it on a machine with the {result.device_requested.upper()}"
    if metric.type == "speakers":
        return _why_speakers_are_unmeasured(result, figure, goal)
    is_disturbed = result.is_timing_disturbed or (baseline is not None and baseline.is_timing_disturbed)
    if is_disturbed and metric.needs_timings:
        return "Other programs kept the processor busy.", "close other programs, and run it again"
    if figure in ("wer", "cer") and result.wer is None:
        can_be_estimated = figure == "wer" and goal.type in ("max-degradation", "min-improvement")
        can_be_estimated &= baseline is not None and baseline.status == "ok"
        if result.score or (can_be_estimated and result.referee):
            return (
                f"The {'references hold' if result.score else 'referee heard'} no words.",
                "give recordings of speech to --data",
            )
        if can_be_estimated:
            return "There are no references, and no referee.", f"name a model with --referee, or use {_REVIEW}"
        return "It needs references.", "write down what is said in some of the recordings"
    if result.live and figure in FIGURES["live"]:
        return "It needs references." if "wer" in figure else "There were no captions.", None
    if baseline is None or baseline.status != "ok":
        return "The original model " + ("failed." if baseline else "was not run."), None
    if figure == "disagreement":
        return "The original model heard no words.", "give recordings of speech to --data"
    return "It does not apply to this model.", None


def _why_speakers_are_unmeasured(result: Result, figure: str, goal: Goal) -> tuple[str, str | None]:
    if result.speakers is None:
        step = 'give each recording an RTTM file or, if they have those, give the workflow a "speaker_model"'
        return "It needs speakers' turns in the data, and a speaker encoder in the package.", step
    if goal.type != "threshold" and result.speakers_of_original is None:
        return "The original speaker encoder was not run.", None
    if figure == "cpwer":
        if not can_count_cpwer():
            return "It needs MeetEval.", 'install the extra "speakers"'
        return "It needs each turn's words.", 'list "segments" with their "text" in the manifest'
    return "No words were heard.", "give recordings of speech to --data"
