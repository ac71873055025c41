"""Gives each phrase a speaker. It starts from too many groups, and joins two at a time until all stand apart."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_workflows.blas import one_blas_thread
from stt_workflows.speakers.embedder import Embeddings, SpeakerThresholds
from stt_workflows.speakers.grouping import NO_GROUP, first_groups
from stt_workflows.transcript.speakers import MOST_SPEAKERS

Numbers = NDArray[np.intp]
Floats = NDArray[np.floating]

_LONGEST_COUNTED_S = 2.0  # one drawn-out word is no stronger evidence than a whole phrase
_OWN_SHARE_LEFT_OUT = 0.9  # of a phrase, from its own group's mean, or a tiny group would always keep its phrases
_CHANCE_S = 4 / 3  # two groups of one voice seem this far apart, over their seconds of speech
_CHANCE_WITH_COUNT_S = 2  # where the number is given, a small group should give way before two large ones join
_PRIOR_PHRASES = 4  # the encoder's usual scatter counts as so many phrases of the recording
_TINY = 1e-9


def speakers_of(
    embeddings: Embeddings,
    durations_s: NDArray[np.float64],
    change_costs: NDArray[np.float64],
    thresholds: SpeakerThresholds,
    count: int | None,
) -> Numbers:
    """A number for each phrase. There are `count` speakers if that is given, and the recording has enough phrases."""
    unit_length = embeddings / np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), _TINY)
    phrases = _Phrases(unit_length, durations_s, change_costs * thresholds.change_cost, at_least=count or 1)
    chance_s = _CHANCE_WITH_COUNT_S if count else _CHANCE_S
    with one_blas_thread():
        numbers = first_groups(unit_length, durations_s, thresholds, phrases.at_least)
        numbers = phrases.reassigned(phrases.reassigned(numbers))
        while numbers.max() + 1 > phrases.at_least:
            separations = phrases.separations(numbers, thresholds.usual_scatter, chance_s)
            kept, gone = divmod(int(separations.argmin()), len(separations))
            is_few_enough = count is None and len(separations) <= MOST_SPEAKERS
            if is_few_enough and separations[kept, gone] >= thresholds.separation:
                break
            numbers = phrases.reassigned(_renumbered(np.where(numbers == gone, kept, numbers)))
    return numbers


@dataclass(frozen=True)
class _Phrases:
    embeddings: Embeddings
    durations_s: NDArray[np.float64]
    change_costs: NDArray[np.float64]
    """Of a change of speaker before each."""
    at_least: int

    def reassigned(self, numbers: Numbers) -> Numbers:
        """Each phrase goes to the group that it fits best, allowing for the cost of changes. Groups may die out."""
        shares_s = self._shares_s(numbers)
        sums = shares_s.T @ self.embeddings
        products = self.embeddings @ sums.T
        left_out = _OWN_SHARE_LEFT_OUT * shares_s
        squared_lengths = np.square(sums).sum(axis=1) - 2 * left_out * products + np.square(left_out)
        cosines = (products - left_out) / np.sqrt(np.maximum(squared_lengths, _TINY))
        best = _best_path(cosines * np.minimum(self.durations_s, _LONGEST_COUNTED_S)[:, None], self.change_costs)
        if len(np.unique(best)) < min(self.at_least, len(sums)):
            return np.where(numbers == NO_GROUP, best, numbers)
        return _renumbered(best)

    def separations(self, numbers: Numbers, usual_scatter: float, chance_s: float) -> Floats:
        """For each two groups: their cosine distance over the scatter within groups, less what chance would give.

        A telephone line brings all voices closer together, and narrows the scatter alike.
        """
        shares_s = self._shares_s(numbers)
        spoken_s = shares_s.sum(axis=0)
        means = shares_s.T @ self.embeddings / spoken_s[:, None]
        lengths = np.maximum(np.linalg.norm(means, axis=1), _TINY)
        squares = max(0.0, float(spoken_s @ (1 - np.square(lengths))))  # about the means, since each row's length is 1
        scatter = (squares + _PRIOR_PHRASES * usual_scatter) / (len(numbers) - len(means) + _PRIOR_PHRASES)
        distances = 1 - means @ means.T / np.outer(lengths, lengths)
        separations: Floats = distances / scatter - chance_s * np.add.outer(1 / spoken_s, 1 / spoken_s)
        np.fill_diagonal(separations, np.inf)
        return separations

    def _shares_s(self, numbers: Numbers) -> NDArray[np.float32]:
        """[phrases, groups]: each phrase's duration, under its own group."""
        is_member = numbers[:, None] == np.arange(numbers.max() + 1)
        return np.asarray(is_member * self.durations_s[:, None], np.float32)


def _best_path(fits: Floats, change_costs: Floats) -> Numbers:
    """Viterbi's search, over [phrases, groups]."""
    stays = np.ones(fits.shape, bool)
    leaders = np.zeros(len(fits), np.intp)
    totals = fits[0]
    for phrase in range(1, len(fits)):
        leaders[phrase] = totals.argmax()
        after_a_change = totals[leaders[phrase]] - change_costs[phrase]
        stays[phrase] = totals >= after_a_change
        totals = np.maximum(totals, after_a_change) + fits[phrase]
    path = np.full(len(fits), totals.argmax())
    for phrase in range(len(fits) - 1, 0, -1):
        path[phrase - 1] = path[phrase] if stays[phrase, path[phrase]] else leaders[phrase]
    return path


def _renumbered(numbers: Numbers) -> Numbers:
    """From 0, with no gaps."""
    return np.unique(numbers, return_inverse=True)[1]
