"""The report in a few sentences: first whether accuracy was measured, on what, and whether it held; then speed."""

from collections.abc import Iterator
from typing import Literal

from stt_workflows.evaluation.goals import short_name
from stt_workflows.evaluation.records import EMULATED_FIGURE, INPUT_MODEL, GoalResult, Result
from stt_workflows.report.emulation import emulation_sentence
from stt_workflows.report.records import Report
from stt_workflows.report.wording import clock, counted, worst_verdict
from stt_workflows.workflow.spec import ACCURACY_FIGURES

_OPENINGS = {
    "missed": "accuracy did not hold",
    "undecided": "accuracy was measured, but is not proven to hold",
    "met": "accuracy held",
    None: "accuracy was measured, but no goal was set for it",
}
_UNUSABLE = 0.5


def verdict(report: Report) -> str:
    return " ".join(sentences(report))


def sentences(report: Report) -> list[str]:
    first = _accuracy(report)
    if refused := sum(each.ok is False for each in report.npu_compilation):
        first = f"the package has failed, since the NPU's compiler refused {counted(refused, 'graph')}; {first}"
    elif any((goal.figure, goal.verdict) == (EMULATED_FIGURE, "missed") for goal in report.goals):
        first = f"the package has failed on the NPU's emulator; on the devices here, {first}"
    if _delivered(report) and (lost := _not_run(report)):
        first += f"; but it was not measured {' or '.join(lost)}, where the package did not run"
    others = (_speed, emulation_sentence, _goals, _findings, _search)
    return [f"{first[0].upper()}{first[1:]}.", *(sentence for each in others for sentence in each(report))]


def status(report: Report) -> Literal["good", "unsure", "bad"]:
    """Good only where accuracy was shown to hold on every data set, and nothing stands out."""
    delivered = _delivered(report)
    if report.exit_status or any(_error_rate(each) >= _UNUSABLE for each in delivered):
        return "bad"
    is_proven = all(_accuracy_verdict(report, each) == "met" for each in delivered) and all(
        goal.verdict == "met" for goal in report.goals
    )
    return "good" if delivered and is_proven and not _not_run(report) and not any(_findings(report)) else "unsure"


def _delivered(report: Report) -> list[Result]:
    return [each for each in report.results if each.delivered and each.status == "ok"]


def _not_run(report: Report) -> list[str]:
    lost = [each for each in report.results if each.delivered and each.status != "ok"]
    return [f"on {each.data} with the {each.device_requested.upper()}" for each in lost]


def _error_rate(result: Result) -> float:
    return (result.wer if result.score else result.disagreement) or 0


def _goals_of(report: Report, result: Result) -> list[GoalResult]:
    return [
        goal for goal in report.goals if (goal.data, goal.device_requested) == (result.data, result.device_requested)
    ]


def _accuracy_verdict(report: Report, result: Result) -> str | None:
    return worst_verdict([goal.verdict for goal in _goals_of(report, result) if goal.figure in ACCURACY_FIGURES])


def _accuracy(report: Report) -> str:
    if not (delivered := _delivered(report)):
        why = "the package could not run on the devices named" if report.results else "the workflow has no evaluator"
        return f"accuracy was not measured: {why}"
    if not any(map(_figures, delivered)):
        return f"accuracy was not measured: {_speech(report, delivered[0])} had no words to be compared with"
    order = ["missed", "undecided", None, "met"]
    worst: dict[str, Result] = {}  # for each data set, the device on which it fared worst
    for result in sorted(delivered, key=lambda each: order.index(_accuracy_verdict(report, each))):
        worst.setdefault(result.data, result)
    verdicts = [_accuracy_verdict(report, result) for result in worst.values()]
    parts = [
        f"on {_speech(report, result)}, {_figures(result) or 'there was nothing to compare with'}"
        + f" (goal: {found or 'none'})" * (len(set(verdicts)) > 1)
        for result, found in zip(worst.values(), verdicts, strict=True)
    ]
    return f"{_OPENINGS[verdicts[0]]}: {'; '.join(parts)}"


def _speech(report: Report, result: Result) -> str:
    if not result.utterances:
        return result.data
    origin = next((row.origin for row in report.data if (row.name, row.purpose) == (result.data, "evaluation")), None)
    seconds = sum(each.duration_s for each in result.utterances)
    length = f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"
    speech = f"{'synthetic ' * result.synthetic}speech from {origin or result.data}"
    return f"{counted(len(result.utterances), 'recording')} ({length}) of {speech}"


def _figures(result: Result) -> str | None:
    if result.wer is not None:
        unit = {"character": "character", "mixed": "word or character"}.get(result.unit or "", "word")
        change = result.wer_vs_input
        against = f", against the original model's {result.wer - change.delta:.1%}" if change else ""
        return f"the {unit} error rate is {result.wer:.1%}{against}"
    if result.disagreement is not None:
        return f"which has no references, {result.disagreement:.1%} of the words differ from the original model's"
    if result.difference_from_input is not None:
        return f"the outputs differ from the original model's by {result.difference_from_input:.2g} of their size"
    return None


def _speed(report: Report) -> Iterator[str]:
    by_device = {each.device_requested: each for each in reversed(_delivered(report))}
    for result in reversed(by_device.values()):
        where = f"On the {str(result.device).upper()}"
        if result.device != result.device_requested:
            where += f" (not the {result.device_requested.upper()}, which was asked for)"
        if result.speed_vs_input:
            yield f"{where} the package runs {result.speed_vs_input.ratio:.1f} times as fast as the original model."
        else:
            yield f"{where} the package runs{f' at {result.rtfx:.1f} times real time' if result.rtfx else ''}."
    if any(result.is_timing_disturbed for result in by_device.values()):
        yield "Its speed was not measured, since other programs kept the processor busy."


def _goals(report: Report) -> Iterator[str]:
    others = [goal for goal in report.goals if goal.figure not in ACCURACY_FIGURES]
    for word in ("missed", "undecided"):
        if names := dict.fromkeys(short_name(goal.figure) for goal in others if goal.verdict == word):
            yield f"The goal for {' and for '.join(names)} is {word}."
    if report.strict and not report.goals:
        yield "No goal was checked, which --strict does not let pass."


def _findings(report: Report) -> Iterator[str]:
    delivered = _delivered(report)
    if failed := next((each for each in report.results if each.model == INPUT_MODEL and each.status != "ok"), None):
        yield f"The original model did not run: {failed.note}"
    if (highest := max((each.wer or 0 for each in delivered), default=0)) >= _UNUSABLE:
        yield f"An error rate of {highest:.0%} is too high to use: check the model, the language and the references."
    worse = dict.fromkeys(
        f'{group.column} "{group.value}"' for each in delivered for group in each.groups if group.got_worse
    )
    if worse:
        yield f"It got clearly worse for {', '.join(list(worse)[:5])}{' and more' * (len(worse) > 5)}."
    if stretches := list(dict.fromkeys(stretch for each in delivered for stretch in each.stretches)):
        longest = max(stretches, key=lambda each: each.words)
        yield (
            f"In {counted(len(stretches), 'place')} it drops or adds five or more words in a row; the most, "
            f"{longest.words}, are {longest.kind} in {longest.audio} at {clock(longest.start_s)}."
        )


def _search(report: Report) -> Iterator[str]:
    if not (search := report.search):
        return
    if not search.winners:
        meets = "is proven to meet" if report.strict else "meets"
        yield f"No candidate {meets} the goals, so this is the most accurate one."
        return
    device, name = next(iter(search.winners.items()))
    row = next(row for row in search.candidates if (row.device_requested, row.name) == (device, name))
    sentence = f"The package is {name}, the best of {len({each.name for each in search.candidates})}"
    if unproven := [goal for goal in row.goals if goal.verdict != "met"]:
        is_within = all(goal.on_track for goal in unproven)
        sentence += (
            ". It seems to meet the goals, though unproven"
            if is_within
            else ". It seems to miss a goal, though unproven"
        )
        if needed := max(goal.recordings_needed or 0 for goal in unproven):
            sentence += f": about {needed:,} recordings would settle it"
    yield f"{sentence}."
    if search.held_back and row.result and row.result.wer is not None:
        yield (
            f"The figures above are from recordings that were kept from the search; on the {search.recordings} that it "
            f"was chosen on, its error rate is {row.result.wer:.1%}."
        )
