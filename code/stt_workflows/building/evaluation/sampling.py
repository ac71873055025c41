"""The order in which places are asked about, and what the answers so far say of the places that are left.

It is priority sampling (Duffield, Lund and Thorup, 2007). Wherever the listener stops, the places that were asked about
are a random sample in which larger ones are likelier, and the chance of each is known.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stt_workflows.building.evaluation.records import Place
from stt_workflows.building.evaluation.statistics import TAIL

_ALWAYS_ASKED = 8  # so many of the largest places come first, whatever their luck
_SMALLEST_ALWAYS_ASKED = 5
_FEWEST_TO_GENERALISE = 15
_UNSEEN_SURPRISES = 2  # answers that contradict the referee, allowed for even if there has been none


@dataclass(frozen=True)
class Correction:
    """The errors to add to the referee's count, for the places that nobody has listened to."""

    errors: float
    margin: float
    """Half of its 95% interval."""
    share_unsure: float
    """Of those places, by size, where a listener could probably not tell either."""


def in_order_of_asking(places: Sequence[Place]) -> list[Place]:
    return [place for _, place in _by_priority(places)]


def correction_for_the_rest(places: Sequence[Place], weights: dict[str, float]) -> Correction | None:
    """A ratio estimate of the answers' difference from the referee. None until there are enough answers."""
    from scipy.special import stdtrit

    ordered = _by_priority(places)
    asked = list(itertools.takewhile(lambda pair: pair[1].answer, ordered))
    if len(asked) == len(ordered):
        return None
    threshold = ordered[len(asked)][0]
    sample = [place for priority, place in asked if math.isfinite(priority) and place.size < threshold]
    if len(sample) < _FEWEST_TO_GENERALISE:
        return None

    stands_for = np.array([threshold / each.size - 1 for each in sample])  # so many places that were not asked about
    sizes = np.array([weights[each.id] * each.size for each in sample])
    surprises = np.array([weights[each.id] * each.surprise for each in sample])
    shares = stands_for * sizes / (stands_for @ sizes)
    for_each_word = shares @ (surprises / sizes)
    variance = (np.square(surprises / sizes - for_each_word).sum() + _UNSEEN_SURPRISES) / (len(sample) - 1)
    left = np.array([weights[each.id] * each.size for each in places if not each.answer])
    of_the_places = np.square(left).sum()
    of_the_mean = left.sum() ** 2 * np.square(shares).sum()
    spread = math.sqrt(variance * (of_the_places + of_the_mean))
    return Correction(
        errors=float(for_each_word * left.sum()),
        margin=float(-stdtrit(len(sample) - 1, TAIL) * spread),
        share_unsure=float(shares @ [not each.is_settled for each in sample]),
    )


def _by_priority(places: Sequence[Place]) -> list[tuple[float, Place]]:
    by_size = sorted(places, key=lambda each: (-each.size, each.id))
    first = {each.id for each in by_size[:_ALWAYS_ASKED] if each.size >= _SMALLEST_ALWAYS_ASKED}
    ranked = [(math.inf if each.id in first else each.size / _luck(each), each) for each in by_size]
    return sorted(ranked, key=lambda pair: -pair[0])


def _luck(place: Place) -> float:
    """Between 0 and 1. It comes from the place's hash, so every run asks in the same order."""
    return float((int(place.id[:8], 16) + 1) / 16**8)
