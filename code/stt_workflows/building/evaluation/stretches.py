"""Finds the runs of words that a model dropped or added, which an average hides."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from stt_workflows.building.evaluation.differences import Clock, WrittenText, differences
from stt_workflows.building.evaluation.messages import TimedTranscript
from stt_workflows.building.evaluation.records import Stretch, Utterance
from stt_workflows.building.evaluation.scoring import length_in
from stt_workflows.building.evaluation.spelling.normalisers import normaliser_for

SHORTEST = 5
_CHARACTERS_QUOTED = 240
_LOOP_VARIETY = 0.5  # distinct pairs for each pair


def stretches_in(utterance: Utterance, input_text: str | None, timed: TimedTranscript) -> Iterator[Stretch]:
    """Against the reference or the referee, leaving out what the input model gets wrong too, or else against that."""
    text = input_text if utterance.yardstick is None else utterance.yardstick
    if text is None:
        return
    normaliser = normaliser_for(utterance.language, text, utterance.scoring)
    shortest = length_in(normaliser.unit, SHORTEST)
    found_words = normaliser.split(utterance.hypothesis)
    places = [place for place in differences(normaliser.split(text), found_words) if abs(place.growth) >= shortest]
    if not places:
        return
    expected = WrittenText(text, normaliser)
    found = WrittenText(utterance.hypothesis, normaliser)
    clock = Clock(timed)
    shared = [] if input_text is None else differences(expected.words, normaliser.split(input_text))
    for place in places:
        of_input = sum(each.growth for each in shared if _touch(each.expected, place.expected))
        if np.sign(place.growth) * (place.growth - of_input) < shortest:
            continue
        lost = expected.words[place.expected.start : place.expected.stop]
        if utterance.reference is None and place.growth < 0 and is_a_loop(lost):
            continue  # the other model had looped, and nothing was lost
        start_s, end_s = clock.span_s(found.characters(place.found))
        said = shortened(expected.quote(place.expected))
        written = shortened(found.quote(place.found))
        yield Stretch(
            audio=utterance.audio,
            kind="added" if place.growth > 0 else "dropped",
            words=abs(place.growth),
            text=written if place.growth > 0 else said,
            other_text=said if place.growth > 0 else written,
            start_s=start_s,
            end_s=end_s,
        )


def is_a_loop(words: Sequence[str]) -> bool:
    """By pairs of words, since long speech repeats single ones too."""
    return len(set(itertools.pairwise(words))) < _LOOP_VARIETY * (len(words) - 1)


def shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_QUOTED else text[:_CHARACTERS_QUOTED] + " \u2026"


def _touch(one: range, other: range) -> bool:
    return one.start <= other.stop and other.start <= one.stop
