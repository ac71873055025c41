"""Gathers phrases that sound very much alike. One speaker may still have several groups."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_workflows.speakers.embedder import Embeddings, SpeakerThresholds

NO_GROUP = -1
_SHORTEST_S = 0.7  # shorter phrases group by their words, and not by their voice
_PHRASES_AT_ONCE = 128
_MOST_KEPT = 128  # groups, from one lot of phrases to the next, so that time grows only as the recording does
_MOST_GIVEN = 40


@dataclass(frozen=True)
class _Group:
    phrases: list[int]
    duration_s: float
    mean: NDArray[np.floating]

    def joined(self, other: "_Group") -> "_Group":
        duration_s = self.duration_s + other.duration_s
        mean = (self.mean * self.duration_s + other.mean * other.duration_s) / duration_s
        return _Group(self.phrases + other.phrases, duration_s, mean)


def first_groups(
    embeddings: Embeddings, durations_s: NDArray[np.float64], thresholds: SpeakerThresholds, at_least: int
) -> NDArray[np.intp]:
    """For each phrase, the number of its group, or NO_GROUP. The embeddings have a length of 1."""
    # Where several speakers must be found, one of them may say no more than "yes".
    shortest_s = 0 if at_least > 1 else min(_SHORTEST_S, float(np.median(durations_s)))
    long_enough = np.flatnonzero(durations_s >= shortest_s).tolist()
    groups: list[_Group] = []
    for first in range(0, len(long_enough), _PHRASES_AT_ONCE):
        for phrase in long_enough[first : first + _PHRASES_AT_ONCE]:
            duration_s = float(durations_s[phrase])
            gain = (1 + thresholds.noise_s / duration_s) ** 0.5
            groups.append(_Group([phrase], duration_s, embeddings[phrase] * gain))
        groups = _linked(groups, thresholds.alike, at_least)
        groups = sorted(groups, key=lambda group: -group.duration_s)[:_MOST_KEPT]
    numbers = np.full(len(embeddings), NO_GROUP)
    for number, group in enumerate(groups[:_MOST_GIVEN]):
        numbers[group.phrases] = number
    return numbers


def _linked(groups: list[_Group], alike: float, at_least: int) -> list[_Group]:
    """Average linkage. The mean similarity between two groups' phrases is the product of the groups' means."""
    left = dict(enumerate(groups))
    means = np.stack([group.mean for group in groups])
    similarities = means @ means.T
    np.fill_diagonal(similarities, -np.inf)
    while len(left) > at_least:
        kept, gone = divmod(int(similarities.argmax()), len(groups))
        if similarities[kept, gone] < alike:
            break
        weights = [left[kept].duration_s, left[gone].duration_s]
        joined = np.average(similarities[[kept, gone]], axis=0, weights=weights)
        similarities[kept] = joined
        similarities[:, kept] = joined
        similarities[gone] = -np.inf
        similarities[:, gone] = -np.inf
        left[kept] = left[kept].joined(left.pop(gone))
    return list(left.values())
