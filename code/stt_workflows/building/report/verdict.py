"""The report in a few sentences: the answer, the figures behind it with their limits, and what else stands out."""

from collections.abc import Iterator

from stt_workflows.building.evaluation.figures import short_name
from stt_workflows.building.evaluation.records import EMULATED_FIGURE, INPUT_MODEL, Change, Estimate, Result
from stt_workflows.building.report.answer import answer, is_only_the_sample
from stt_workflows.building.report.emulation import emulation_sentence
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.winner import winner_sentences
from stt_workflows.building.report.wording import change_text, clock, counted, worst_verdict
from stt_workflows.building.workflow.spec import ACCURACY_FIGURES

_SPEAKS_FOR = {
    "speaker": "The range in brackets also holds for new speakers like these.",
    "recording": (
        "The range in brackets holds for other recordings like these. It covers new speakers only if each of these "
        "recordings has a different speaker."
    ),
    "block": "The range in brackets holds for more speech of these same speakers, and not for new ones.",
}
_GROUPS_NAMED = 5


def verdict(report: Report) -> str:
    return " ".join(sentences(report))


def sentences(report: Report) -> list[str]:
    parts = (_accuracy, _other_systems, _speed, emulation_sentence, _other_goals, _findings, winner_sentences)
    return [answer(report).sentence, *(sentence for part in parts for sentence in part(report))]


def _accuracy(report: Report) -> Iterator[str]:
    if not report.delivered:
        why = "the package could not run on the devices named" if report.results else "the workflow has no evaluator"
        yield f"Accuracy was not measured: {why}."
        return
    order = ["missed", "undecided", None, "met"]
    worst: dict[str, Result] = {}  # for each data set, the device on which it fared worst
    for result in sorted(report.delivered, key=lambda each: order.index(_accuracy_verdict(report, each))):
        worst.setdefault(result.data, result)
    for result in worst.values():
        yield from _accuracy_on(report, result)
    lost = [each for each in report.results if each.delivered and each.status != "ok"]
    places = [f"on {each.data} with the {each.device_requested.upper()}" for each in lost]
    if places:
        yield f"It was not measured {' or '.join(places)}, where the package did not run."


def _accuracy_verdict(report: Report, result: Result) -> str | None:
    return worst_verdict([goal.verdict for goal in report.goals_of(result) if goal.figure in ACCURACY_FIGURES])


def _accuracy_on(report: Report, result: Result) -> Iterator[str]:
    figures = _figures(result)
    if figures:
        yield f"On {_speech(report, result)}, {figures}."
    else:
        yield f"Accuracy was not measured: {_speech(report, result)} had no words to be compared with."
    if is_only_the_sample(report) and not report.exit_status:
        return  # its range would only distract
    goals = [goal for goal in report.goals_of(result) if goal.figure in ACCURACY_FIGURES]
    yield from (goal.explanation for goal in goals)
    estimate = result.estimated_wer_vs_input
    if estimate:
        if not any(goal.figure == "wer" and goal.goal.startswith("max-degradation") for goal in goals):
            yield f"The word error rate changed by an estimated {change_text(estimate)} points."
        yield _source_of(estimate, result)
    if result.change and result.change.ci95:
        yield _SPEAKS_FOR[result.change.resampled_by]
    if result.disagreement == 0 and _accuracy_verdict(report, result) == "undecided":
        yield "No word differs here, and the range allows for differences that so little speech may not show."


def _source_of(estimate: Estimate, result: Result) -> str:
    sources = [f"the references of {counted(result.score.recordings, 'recording')}"] if result.score else []
    if estimate.referee:
        where = " in the others" if result.score else ""
        sources.append(f"what a referee, {estimate.referee}, heard{where}")
    if estimate.answers:
        places = counted(estimate.answers + estimate.unanswered, "place")
        sources.append(f"a listener's answers at {estimate.answers:,} of {places}")
    sentence = f"The estimate rests on {', and on '.join(sources)}."
    if not estimate.referee and estimate.unanswered:
        sentence += " With no referee, its range allows for each of the other differences being an error."
    return f"{sentence} Those answers correct it at the other places too." if estimate.is_generalised else sentence


def _speech(report: Report, result: Result) -> str:
    if not result.utterances:
        return result.data
    origin = next((row.origin for row in report.data if (row.name, row.purpose) == (result.data, "evaluation")), None)
    seconds = sum(each.duration_s for each in result.utterances)
    length = f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"
    kind = "synthetic speech" if result.synthetic else "speech"
    speech = f"{kind} from {origin or result.data}"
    return f"{counted(len(result.utterances), 'recording')} ({length}) of {speech}"


def _figures(result: Result) -> str | None:
    if result.wer is not None and result.score:
        unit = {"character": "character", "mixed": "word and character"}.get(result.unit or "", "word")
        change = result.wer_vs_input
        referenced = result.score.recordings
        where = ""
        if referenced < len(result.utterances):
            where = f" on the {counted(referenced, 'recording')} with references"
        against = f", against the original model's {result.wer - change.delta:.1%}" if change else ""
        return f"the {unit} error rate is {result.wer:.1%}{where}{against}"
    if result.disagreement is not None:
        differing = f"{result.disagreement:.1%} of the words differ from the original model's"
        return f"with no references to check against, {differing}"
    if result.difference_from_input is not None:
        return f"the outputs differ from the original model's by {result.difference_from_input:.2g} of their size"
    return None


def _other_systems(report: Report) -> Iterator[str]:
    for result in {each.data: each for each in reversed(report.delivered)}.values():
        for name, change in result.wer_vs_others.items():
            estimated = "an estimated " if isinstance(change, Estimate) else ""
            yield f'The package is {_standing(change)} "{name}": {estimated}{change_text(change)} points of errors.'
        for other in report.results:
            if other.is_external and other.data == result.data and other.model not in result.wer_vs_others:
                lack = (
                    "another --referee, since it writes just what this one does"
                    if result.referee
                    else "references or a referee"
                )
                yield f'To compare the package with "{other.model}" takes {lack}.'


def _standing(change: Change) -> str:
    if change.ci95 is None or change.ci95[0] <= 0 <= change.ci95[1]:
        return "not shown to differ from"
    return "more accurate than" if change.delta < 0 else "less accurate than"


def _speed(report: Report) -> Iterator[str]:
    by_device = {each.device_requested: each for each in reversed(report.delivered)}
    for result in reversed(by_device.values()):
        where = f"On the {str(result.device).upper()}"
        if result.device != result.device_requested:
            where += f" (not the {result.device_requested.upper()}, which was asked for)"
        speed = result.speed_vs_input
        if speed and speed.ratio < 1:
            yield f"{where} the package is slower than the original model, at {speed.ratio:.0%} of its speed."
        elif speed:
            yield f"{where} the package runs {speed.ratio:.1f} times as fast as the original model."
        elif result.is_timing_disturbed:
            yield f"{where} its speed was not measured, since other programs kept the processor busy."
        else:
            yield f"{where} the package runs{f' at {result.rtfx:.1f} times real time' if result.rtfx else ''}."


def _other_goals(report: Report) -> Iterator[str]:
    others = [goal for goal in report.goals if goal.figure not in (*ACCURACY_FIGURES, EMULATED_FIGURE)]
    in_doubt = [goal for goal in others if goal.verdict == "undecided" and not goal.on_track]
    missed = [goal for goal in others if goal.verdict == "missed"]
    yield from dict.fromkeys(goal.explanation for goal in (*missed, *in_doubt))
    names = dict.fromkeys(short_name(goal.figure) for goal in others if goal.verdict == "undecided")
    if names:
        yield f"The goal for {' and for '.join(names)} is undecided."
    if report.strict and not report.goals:
        yield "No goal was checked, which --strict does not let pass."


def _findings(report: Report) -> Iterator[str]:
    failed = next((each for each in report.results if each.model == INPUT_MODEL and each.status != "ok"), None)
    if failed:
        yield f"The original model did not run: {failed.note}"
    groups = (group for each in report.delivered for group in each.groups)
    worse = list(dict.fromkeys(f'{group.column} "{group.value}"' for group in groups if group.got_worse))
    if worse:
        more = " and more" if len(worse) > _GROUPS_NAMED else ""
        yield f"It got clearly worse for {', '.join(worse[:_GROUPS_NAMED])}{more}."
    stretches = list(dict.fromkeys(stretch for each in report.delivered for stretch in each.stretches))
    if stretches:
        longest = max(stretches, key=lambda each: each.words)
        yield (
            f"In {counted(len(stretches), 'place')} it drops or adds five or more words in a row; the most, "
            f"{longest.words}, are {longest.kind} in {longest.audio} at {clock(longest.start_s)}."
        )
