"""Paired differences between the delivered models of two reports."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stt_workflows.errors import InputError
from stt_workflows.evaluation.records import Change, Result, Utterance
from stt_workflows.evaluation.scoring import pooled, scored
from stt_workflows.evaluation.statistics import paired_change
from stt_workflows.report.content import NOTHING, Table, change_text
from stt_workflows.report.records import Report


@dataclass(frozen=True)
class Pairing:
    first: Result
    second: Result
    before: Sequence[Utterance]
    after: Sequence[Utterance]
    """Scored against the first report's references, so that an edited reference is not taken for a change."""
    edited_references: int

    @property
    def change(self) -> Change | None:
        return paired_change(self.before, self.after)

    @property
    def differing(self) -> int:
        return sum(old.hypothesis != new.hypothesis for old, new in zip(self.before, self.after, strict=True))

    @property
    def slowdown(self) -> float:
        return sum(each.latency_ms for each in self.after) / sum(each.latency_ms for each in self.before)


def pair_results(first: Result, second: Result) -> Pairing:
    """Recordings are matched by file name, since the data may lie elsewhere on another machine."""
    others = dict(_keyed(second.utterances))
    pairs = [(old, others[key]) for key, old in _keyed(first.utterances) if key in others]
    after = [
        scored(new.model_copy(update={"reference": old.reference, "language": old.language})) for old, new in pairs
    ]
    edited = sum(old.reference != new.reference for old, new in pairs)
    return Pairing(first, second, [scored(old) for old, _ in pairs], after, edited)


def pair_reports(first: Report, second: Report) -> list[Pairing]:
    """Each delivered result of the first with its like in the second: the same recordings and, if possible, device."""
    pairings = []
    for old in (result for result in first.results if result.delivered and result.utterances):
        options = [pair_results(old, new) for new in second.results if new.delivered and new.utterances]
        best = max(
            options,
            key=lambda each: (len(each.before), each.second.device_requested == old.device_requested),
            default=None,
        )
        if best and best.before:
            pairings.append(best)
    if not pairings:
        raise InputError("The two reports' delivered models share no recording. Evaluate both on the same data.")
    return pairings


def new_failures(first: Report, second: Report) -> Iterator[str]:
    worked = {result.device_requested for result in first.results if result.delivered and result.status == "ok"}
    for result in second.results:
        if result.delivered and result.status == "failed" and result.device_requested in worked:
            yield f"B failed on the {result.device_requested.upper()}, where A ran: {result.note}"


def regressions(pairings: Sequence[Pairing], max_wer_increase: float, max_slowdown: float | None) -> Iterator[str]:
    for each in pairings:
        if (change := each.change) and (change.ci95[0] if change.ci95 else change.delta) > max_wer_increase:
            yield f"On {each.first.data}, B's error rate is higher: {change_text(change)} points."
        if max_slowdown is not None and each.slowdown > max_slowdown:
            yield f"On {each.first.data}, B takes {each.slowdown:.2f} times as long."


def comparison_table(first: Report, second: Report, pairings: Sequence[Pairing]) -> Table:
    rows, notes = [], ["The two were not timed side by side, so the time ratio includes any drift of the machine."]
    for each in pairings:
        rates = [NOTHING if (wer := pooled(side).wer) is None else f"{wer:.2%}" for side in (each.before, each.after)]
        paired = [each.first.data, f"{each.first.device} / {each.second.device}", str(len(each.before))]
        rows.append([*paired, *rates, change_text(each.change), str(each.differing), f"{each.slowdown:.2f}"])
        if unpaired := len(each.first.utterances) + len(each.second.utterances) - 2 * len(each.before):
            notes.append(f"{unpaired} recordings are in only one of the reports, and are left out.")
        if each.edited_references:
            notes.append(f"{each.edited_references} references differ between the reports; A's are used for both.")
    header = ["Data", "Devices", "Paired", "WER of A", "WER of B", "B - A, points (95%)", "Texts that differ"]
    notes += (f"Recorded difference: {each}." for each in recorded_differences(first, second))
    return Table("B against A", [*header, "Time B / A"], rows, notes)


def recorded_differences(first: Report, second: Report) -> Iterator[str]:
    """What changed in the inputs and the machine, the likeliest causes of other results first."""
    if first.source.sha256 != second.source.sha256:
        yield (
            f"the input model's files ({first.source.name} at {first.source.revision}, {second.source.name} at "
            f"{second.source.revision})"
        )
    rows = {(row.name, row.purpose): row for row in second.data}
    for old in first.data:
        if (new := rows.get((old.name, old.purpose))) and old.audio_sha256 != new.audio_sha256:
            yield f'the data: the recordings of "{old.name}" ({old.recordings}, then {new.recordings})'
        elif new and old.references_sha256 != new.references_sha256:
            yield f'the data: the references of "{old.name}"'
    chains = [[(row.type, row.options) for row in report.passes] for report in (first, second)]
    if all(chains) and chains[0] != chains[1]:
        yield "the passes or their options"
    before, after = _setting(first), _setting(second)
    for name in before | after:
        if before.get(name) != after.get(name):
            yield f"{name} ({before.get(name, 'absent')}, then {after.get(name, 'absent')})"


def _setting(report: Report) -> dict[str, object]:
    machine = report.machine
    others = {"the processor": machine.processor, "the threads": report.threads, "Python": machine.python}
    return {**machine.libraries, **machine.drivers, **others}


def _keyed(utterances: Sequence[Utterance]) -> Iterator[tuple[object, Utterance]]:
    """With the length too, since corpora reuse names such as 0001.wav in every folder."""
    seen: Counter[object] = Counter()
    for utterance in utterances:
        key = (utterance.audio.rpartition("/")[2], round(utterance.duration_s, 1))
        seen[key] += 1
        yield (key, seen[key]), utterance
