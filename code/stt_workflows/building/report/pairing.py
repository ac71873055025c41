"""Matches the recordings of two reports, and says what else differs between them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from stt_workflows.building.evaluation.records import INPUT_MODEL, Referee, Result, Utterance
from stt_workflows.building.evaluation.scoring import scored, scored_like
from stt_workflows.building.report.records import Report

_Key: TypeAlias = Callable[[Utterance], object]


@dataclass(frozen=True)
class Pairing:
    first: Result
    second: Result
    before: Sequence[Utterance]
    after: Sequence[Utterance]
    """Scored against the first report's references, so that an edited reference is not taken for a change."""
    edited_references: int
    has_texts: bool = True
    """Not if a report is redacted. Each is then scored as it was, against its own references."""
    referee: Referee | None = None

    @property
    def differing(self) -> int:
        return sum(old.hypothesis != new.hypothesis for old, new in zip(self.before, self.after, strict=True))


def pair_results(first: Result, second: Result, has_texts: bool = True) -> Pairing:
    key = _key_for([first, second], has_texts)
    others = dict(_keyed(second.utterances, key))
    pairs = [(old, others[found]) for found, old in _keyed(first.utterances, key) if found in others]
    refereed = [
        each for each in (first, second) if each.referee and each.referee.name not in (first.source, second.source)
    ]
    referee = _common_referee([each.referee for each in refereed if each.referee], has_texts)
    if not has_texts:
        edited = sum(_what_was_counted(old) != _what_was_counted(new) for old, new in pairs)
        return Pairing(first, second, [old for old, _ in pairs], [new for _, new in pairs], edited, has_texts, referee)
    is_firsts = bool(refereed) and refereed[0] is first
    with_referee_text = [old if is_firsts else new for old, new in pairs]
    heard = [each.referee_text if referee else None for each in with_referee_text]
    before = [scored(_with_the_best_of_both(*pair, text)) for pair, text in zip(pairs, heard, strict=True)]
    after = [scored_like(new, old) for old, (_, new) in zip(before, pairs, strict=True)]
    edited = sum(old.reference != new.reference for old, new in pairs)
    return Pairing(first, second, before, after, edited, has_texts, referee)


def _common_referee(own: Sequence[Referee], has_texts: bool) -> Referee | None:
    """Without the texts, the two can be paired only if they had the same one."""
    is_shared = len(own) == 2 and own[0].name == own[1].name
    if not own or not (is_shared or has_texts):
        return None
    return own[0].changed(is_related=not is_shared or any(each.is_related for each in own))


def _with_the_best_of_both(old: Utterance, new: Utterance, referee_text: str | None) -> Utterance:
    scoring = old.scoring if old.scoring == new.scoring else "standard"
    reference = new.reference if old.reference is None else old.reference
    return old.model_copy(
        update={"reference": reference, "referee_text": referee_text, "scoring": scoring, "places": ()}
    )


def _what_was_counted(utterance: Utterance) -> tuple[object, ...]:
    return utterance.words, utterance.characters, utterance.scoring


def pair_reports(first: Report, second: Report) -> list[Pairing]:
    """Each delivered result of the first with its like in the second: the same recordings and, if possible, device."""
    pairings = []
    has_texts = not (first.redacted or second.redacted)
    for old in _delivered(first):
        candidates = [pair_results(old, new, has_texts) for new in _delivered(second)]
        options = [pairing for pairing in candidates if pairing.before]
        options.sort(key=lambda each: (-len(each.before), each.second.device_requested != old.device_requested))
        pairings += options[:1]
    return pairings


def unpaired(first: Report, second: Report) -> list[str]:
    """The names of the recordings that only one of them has."""
    key = _key_for([*_delivered(first), *_delivered(second)], has_texts=not (first.redacted or second.redacted))
    one, other = (
        {found: each.audio for result in _delivered(side) for found, each in _keyed(result.utterances, key)}
        for side in (first, second)
    )
    return [name for found, name in (one | other).items() if found not in one or found not in other]


def input_row_notice(report: Report, name: str) -> str | None:
    if any(each.model == INPUT_MODEL and each.utterances and each.implementation is None for each in report.results):
        return (
            f"{name} is from an earlier release. Its input row was measured in another way: through our own "
            "cutting and decoding, not by the source library alone."
        )
    return None


def scoring_notice(first: Report, second: Report, names: tuple[str, str]) -> str | None:
    one, other = ({each.scoring for result in side.results for each in result.utterances} for side in (first, second))
    if not one or not other or one == other:
        return None
    notice = f'The scoring differs: {names[0]} used the normaliser "{min(one)}", and {names[1]} "{min(other)}".'
    if first.redacted or second.redacted:
        return f"{notice} A redacted report cannot be scored again, so make it anew with the other's --normaliser."
    return f'{notice} Both are scored again with "standard", so an error rate here may not be the one in the report.'


def recorded_differences(first: Report, second: Report) -> Iterator[str]:
    """What changed in the inputs and the machine, the likeliest causes of other results first."""
    if first.source.sha256 != second.source.sha256:
        one, other = (
            f"{each.name} at {each.revision}" if each.revision else each.name for each in (first.source, second.source)
        )
        yield f"the input model's files ({one}, then {other})"
    rows = {(row.name, row.purpose): row for row in second.data}
    for old in first.data:
        new = rows.get((old.name, old.purpose))
        if new and old.audio_sha256 != new.audio_sha256:
            yield f'the data: the recordings of "{old.name}" ({old.recordings}, then {new.recordings})'
        elif new and old.references_sha256 != new.references_sha256:
            yield f'the data: the references of "{old.name}"'
    chains = [[(row.type, row.options) for row in report.passes] for report in (first, second)]
    if all(chains) and chains[0] != chains[1] and first.redacted == second.redacted:
        yield "the passes or their options"
    before = _setting(first)
    after = _setting(second)
    for name in before | after:
        if before.get(name) != after.get(name):
            yield f"{name} ({before.get(name) or 'none'}, then {after.get(name) or 'none'})"


def _setting(report: Report) -> dict[str, object]:
    machine = report.machine
    others: dict[str, object] = {
        "the processor": machine.processor,
        "the threads": report.threads,
        "Python": machine.python,
    }
    others["the referee"] = next((each.referee.name for each in report.results if each.referee), None)
    others["the decoding options"] = report.decoding or None
    return {**machine.libraries, **machine.drivers, **others}


def _delivered(report: Report) -> list[Result]:
    return [result for result in report.results if result.delivered and result.utterances]


def _key_for(results: Sequence[Result], has_texts: bool) -> _Key:
    """What tells that two reports speak of the same recording, wherever the data lay."""
    if has_texts:  # with the length, since corpora reuse names such as 0001.wav in every folder
        return lambda each: (each.audio.rpartition("/")[2], round(each.duration_s, 1))
    if all(each.audio_id for result in results for each in result.utterances):
        return lambda each: each.audio_id
    return lambda each: each.duration_s  # to the millisecond: an earlier release's report has no ids


def _keyed(utterances: Sequence[Utterance], key: _Key) -> Iterator[tuple[object, Utterance]]:
    seen: Counter[object] = Counter()
    for utterance in utterances:
        seen[key(utterance)] += 1
        yield (key(utterance), seen[key(utterance)]), utterance
