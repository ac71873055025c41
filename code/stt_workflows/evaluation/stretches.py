"""Finds the runs of words that a model dropped or added, which an average hides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stt_workflows.evaluation.records import Stretch, Utterance
from stt_workflows.evaluation.scoring import align, normaliser_for

SHORTEST = 5
_CHARACTERS_IN_A_WORD = 2  # of a language that is written without spaces
_WORDS_QUOTED = 40
_LOOP_VARIETY = 0.25  # distinct words for each word


@dataclass(frozen=True)
class Difference:
    """One place where two lists of words part."""

    expected: range
    found: range

    @property
    def growth(self) -> int:
        return len(self.found) - len(self.expected)


def differences(expected: Sequence[str], found: Sequence[str]) -> list[Difference]:
    """One matching word does not end a place: a "the" in a lost sentence often pairs up with another."""
    places: list[Difference] = []
    for part in align(expected, found).alignments[0] if expected != found else ():
        if part.type != "equal":
            starts = part.ref_start_idx, part.hyp_start_idx
            if places and starts[0] - places[-1].expected.stop <= 1:
                starts = places[-1].expected.start, places.pop().found.start
            places.append(Difference(range(starts[0], part.ref_end_idx), range(starts[1], part.hyp_end_idx)))
    return places


def stretches_in(
    utterance: Utterance, input_text: str | None, segments: Sequence[tuple[float, float, int]]
) -> Iterator[Stretch]:
    """Against the reference, leaving out what the input model gets wrong too. Without one, against the input model."""
    if (text := input_text if utterance.reference is None else utterance.reference) is None:
        return
    normaliser = normaliser_for(utterance.language, text)
    expected, found = normaliser.split(text), normaliser.split(utterance.hypothesis)
    shortest = SHORTEST * (1 if normaliser.unit == "word" else _CHARACTERS_IN_A_WORD)
    places = [place for place in differences(expected, found) if abs(place.growth) >= shortest]
    shared = differences(expected, normaliser.split(input_text)) if places and input_text is not None else []
    for place in places:
        of_input = sum(each.growth for each in shared if _touch(each.expected, place.expected))
        if np.sign(place.growth) * (place.growth - of_input) < shortest:
            continue
        words = [found[i] for i in place.found] if place.growth > 0 else [expected[i] for i in place.expected]
        if utterance.reference is None and place.growth < 0 and len(set(words)) < _LOOP_VARIETY * len(words):
            continue  # the input model had looped, and nothing was lost
        start_s, end_s = _span_s(found, place, segments, utterance.duration_s)
        yield Stretch(
            audio=utterance.audio,
            kind="added" if place.growth > 0 else "dropped",
            words=abs(place.growth),
            text=normaliser.space.join(words[:_WORDS_QUOTED]) + " \u2026" * (len(words) > _WORDS_QUOTED),
            start_s=round(start_s, 1),
            end_s=round(end_s, 1),
        )


def _touch(one: range, other: range) -> bool:
    return one.start <= other.stop and other.start <= one.stop


def _span_s(
    found: Sequence[str], place: Difference, segments: Sequence[tuple[float, float, int]], duration_s: float
) -> tuple[float, float]:
    """From the word before the place to the word after it. Within a segment, time goes with the characters."""
    if not segments or not found:
        return 0, duration_s
    lengths = np.array([len(word) + 1 for word in found])
    middles = (np.cumsum(lengths) - lengths / 2) / lengths.sum()
    ends = np.cumsum([count + 1 for _, _, count in segments])
    shares = np.repeat([0, *ends / ends[-1]], 2)[1:-1]  # of the text, at each segment's start and end
    times = np.interp(middles, shares, [time for start, end, _ in segments for time in (start, end)])
    around = [0, *times, duration_s]
    return float(around[place.found.start]), float(around[place.found.stop + 1])
