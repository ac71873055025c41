"""Matches the recordings of two reports, and says what else differs between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stt_workflows.evaluation.records import INPUT_MODEL, Result, Utterance
from stt_workflows.evaluation.scoring import scored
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
    def differing(self) -> int:
        return sum(old.hypothesis != new.hypothesis for old, new in zip(self.before, self.after, strict=True))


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
    for old in _delivered(first):
        options = [pairing for new in _delivered(second) if (pairing := pair_results(old, new)).before]
        options.sort(key=lambda each: (-len(each.before), each.second.device_requested != old.device_requested))
        pairings += options[:1]
    return pairings


def unpaired(first: Report, second: Report) -> list[str]:
    """The names of the recordings that only one of them has."""
    one, other = (
        {key: each.audio for result in _delivered(side) for key, each in _keyed(result.utterances)}
        for side in (first, second)
    )
    return [name for key, name in (one | other).items() if key not in one or key not in other]


def input_row_notice(report: Report, name: str) -> str | None:
    if any(each.model == INPUT_MODEL and each.utterances and each.implementation is None for each in report.results):
        return (
            f"{name} is from an earlier release. Its input row was measured in another way: through our own "
            "cutting and decoding, not by the source library alone."
        )
    return None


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
    others: dict[str, object] = {
        "the processor": machine.processor,
        "the threads": report.threads,
        "Python": machine.python,
    }
    others["the decoding options"] = report.decoding or None
    return {**machine.libraries, **machine.drivers, **others}


def _delivered(report: Report) -> list[Result]:
    return [result for result in report.results if result.delivered and result.utterances]


def _keyed(utterances: Sequence[Utterance]) -> Iterator[tuple[object, Utterance]]:
    """With the length too, since corpora reuse names such as 0001.wav in every folder."""
    seen: Counter[object] = Counter()
    for utterance in utterances:
        key = (utterance.audio.rpartition("/")[2], round(utterance.duration_s, 1))
        seen[key] += 1
        yield (key, seen[key]), utterance
