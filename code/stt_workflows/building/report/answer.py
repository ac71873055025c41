"""The report's answer, in one sentence: ship, do not ship, or the one next step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from stt_workflows.building.evaluation.figures import short_name
from stt_workflows.building.evaluation.records import EMULATED_FIGURE, INPUT_MODEL, GoalResult, Result
from stt_workflows.building.evaluation.scoring import pooled
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import counted
from stt_workflows.building.workflow.goal_options import DEFAULT_MAX_WER_INCREASE
from stt_workflows.building.workflow.spec import ACCURACY_FIGURES

UNUSABLE = 0.5
"""An error rate at which a model is of no use, whatever the goals."""
_BROKEN_ON_THE_SAMPLE = 0.03  # more errors than the original, on speech so clear that a sound package adds none
_ON_OWN_SPEECH = "To learn whether to ship it, run this again with --data and a folder of your own recordings."


@dataclass(frozen=True)
class Answer:
    status: Literal["good", "unsure", "bad"]
    sentence: str


def answer(report: Report) -> Answer:
    fault = next(_faults(report), None)
    if fault:
        return Answer("bad", f"Do not ship: {fault}.")
    step = next(_steps(report), None)
    if step:
        if report.redacted and "stt-workflows review" in step:
            step += ". That takes a run without --redact"
        if step.startswith("add about") and _was_limited(report):
            step += ". Or first run without --limit, in case the data has more"
        return Answer("bad" if report.exit_status else "unsure", f"Next step: {step}.")
    if is_only_the_sample(report):
        devices = " and the ".join(dict.fromkeys(str(each.device).upper() for each in report.delivered))
        return Answer("good", f"The package works on the {devices}. {_ON_OWN_SPEECH}")
    if _other_goals(report):
        return Answer("good", "Ship: accuracy held, and every other goal is met.")
    return Answer("good", "Ship: accuracy held.")


def _was_limited(report: Report) -> bool:
    rows = [row for row in report.data if row.purpose == "evaluation"]
    return any(row.source and row.source.max_samples == row.recordings for row in rows)


def is_only_the_sample(report: Report) -> bool:
    return bool(report.delivered) and all(_is_the_sample(each) for each in report.delivered)


def _is_the_sample(result: Result) -> bool:
    return result.synthetic and bool(result.utterances)


def _other_goals(report: Report) -> list[GoalResult]:
    return [goal for goal in report.goals if goal.figure not in ACCURACY_FIGURES]


def _faults(report: Report) -> Iterator[str]:
    missed = [goal for goal in report.goals if goal.verdict == "missed"]
    refused = sum(each.ok is False for each in report.npu_compilation)
    if refused:
        yield f"the NPU's compiler refused {counted(refused, 'graph')}"
    if any(goal.figure == EMULATED_FIGURE for goal in missed):
        yield "the package failed on the NPU's emulator"
    for result in report.results:
        if result.delivered and result.status == "failed":
            yield f"the package failed on the {result.device_requested.upper()}"
    if any(goal.figure in ACCURACY_FIGURES for goal in missed):
        yield "accuracy did not hold"
    for result in report.delivered:
        if _sure_error_rate(result) >= UNUSABLE:
            yield f"an error rate of {result.wer:.0%} is too high to use, or the references do not fit the audio"
        if result.wer is None and result.change is None and (result.disagreement or 0) >= UNUSABLE:
            yield f"{result.disagreement:.0%} of the words differ from the original model's"
        if _is_the_sample(result) and result.change and result.change.delta > _BROKEN_ON_THE_SAMPLE:
            yield f"even on the built-in sample, the package adds over {100 * _BROKEN_ON_THE_SAMPLE:g} points of errors"
    names = dict.fromkeys(short_name(goal.figure) for goal in missed)
    if names:
        yield f"the goal for {' and for '.join(names)} is missed"
    if report.search and not report.search.winners:
        yield f"no candidate {'is proven to meet' if report.strict else 'meets'} the goals"


def _sure_error_rate(result: Result) -> float:
    """A few references among many recordings say little, so there it is the least that it may be."""
    if result.has_partial_references:
        return result.wer_ci95[0] if result.wer_ci95 else 0
    return result.wer or 0


def _steps(report: Report) -> Iterator[str]:
    """The most pressing first."""
    if not report.results:
        yield "measure the package on your own recordings, with `stt-workflows evaluate`"
    if any(each.model == INPUT_MODEL and each.status != "ok" for each in report.results):
        yield "find out why the original model did not run"
    for result in report.results:
        if result.delivered and result.status != "ok":
            yield _on_its_device(result)
    if _other_goals(report) == list(report.goals):
        yield from _steps_for_other_goals(report)  # what was asked comes before the advice to ask about accuracy
    for result in report.delivered:
        yield from _steps_for_accuracy(report, result)
    for result in report.delivered:
        if result.device != result.device_requested and not _is_the_sample(result):
            yield _on_its_device(result)
        elif result.device == result.device_requested and result.speed_vs_input and result.speed_vs_input.ratio < 1:
            yield f"try another workflow, since this package is slower than the original on the {result.device.upper()}"
    yield from _steps_for_other_goals(report)


def _steps_for_other_goals(report: Report) -> Iterator[str]:
    for goal in _other_goals(report):
        if goal.verdict == "undecided" and (report.strict or not is_only_the_sample(report)):
            yield _step_for(goal)


def _on_its_device(result: Result) -> str:
    return f"measure the package on a machine with the {result.device_requested.upper()}, with `stt-workflows evaluate`"


def _step_for(goal: GoalResult) -> str:
    return goal.next_step or f"settle the goal for {short_name(goal.figure)}, which is undecided"


def _steps_for_accuracy(report: Report, result: Result) -> Iterator[str]:
    goals = [goal for goal in report.goals_of(result) if goal.figure in ACCURACY_FIGURES]
    if _is_the_sample(result):
        if report.strict and {goal.verdict for goal in goals} != {"met"}:
            yield "give your own recordings with --data, since the built-in sample is too small to prove a goal"
        return
    if (pooled([each.vs_referee for each in result.utterances if each.vs_referee]).wer or 0) >= UNUSABLE:
        yield "check the model and the language, since over half of the package's words are not the referee's"
    yield from (_step_for(goal) for goal in goals if goal.verdict == "undecided")
    has_limit = any(goal.figure == "wer" and "degradation" in goal.goal for goal in goals)
    change = result.change
    if not has_limit and change and change.ci95 and change.ci95[0] > DEFAULT_MAX_WER_INCREASE:
        yield (
            f"decide whether you accept {100 * change.delta:.1f} points more errors than the original makes, and give "
            "your limit as --max-wer-increase"
        )
    if not goals and result.disagreement is None and result.difference_from_input is None:
        yield "compare the package with its original, by giving that to `stt-workflows evaluate` as --model"
    if not goals:
        example = ", such as --max-wer-increase 0.005" if result.utterances else ""
        yield f"set a goal for accuracy{example}"
    for group in result.groups:
        if group.got_worse:
            name = f'{group.column} "{group.value}"'
            yield f"listen to the recordings of {name}, which got clearly worse, and ship only if you accept that"
    # The original drops and invents runs of words too, and on hard speech every model does so somewhere.
    if result.stretches and (result.effect_of_long_places is None or result.effect_of_long_places > 0):
        places = counted(len(result.stretches), "place")
        yield f"listen to the {places} where the package drops or adds a run of words, and ship only if you accept that"
