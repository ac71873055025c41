"""Errors block by block, and which blocks count as one observation. The intervals of error rates come from this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stt_workflows.building.evaluation.records import Change, CountedEdits, Interval, Observation, Utterance
from stt_workflows.building.evaluation.scoring import weights
from stt_workflows.building.evaluation.statistics import TAIL, ratio_interval

_FEWEST_SPEAKERS = 20
# A few long ones among many short ones are few in effect, so their number is weighed by length, as Kish does.
_FEWEST_IN_EFFECT = {"speaker": 10, "recording": 20}
# Of the change in one block.
_LARGE_SHARE = 0.25
_LARGE_WORDS = 10


@dataclass(frozen=True)
class Tally:
    """Each array has an entry for each block."""

    errors: NDArray[np.float64]
    words: NDArray[np.float64]
    groups: NDArray[np.intp]
    observation: Observation

    @classmethod
    def of(cls, utterances: Sequence[Utterance], edits: Sequence[CountedEdits]) -> "Tally":
        """`edits` has one entry for each utterance."""
        blocks = [each.errors_by_block or (each.errors,) for each in edits]
        counts = np.array([len(each) for each in blocks], np.intp)
        weight = np.array(weights(edits))
        words = weight * [each.words for each in edits]
        errors = np.repeat(weight, counts) * [errors for each in blocks for errors in each]
        groups, observation = clusters(utterances, words)
        if counts.sum() > len(counts) and _number_in_effect(groups, words) < _FEWEST_IN_EFFECT[observation]:
            groups = np.arange(counts.sum())
            observation = "block"
        else:
            groups = np.repeat(groups, counts)
        return cls(errors, np.repeat(words / np.maximum(1, counts), counts), groups, observation)

    @classmethod
    def of_change(
        cls, utterances: Sequence[Utterance], before: Sequence[CountedEdits], after: Sequence[CountedEdits]
    ) -> "Tally":
        """Both are counted against the same texts."""
        if any(len(old.errors_by_block) != len(new.errors_by_block) for old, new in zip(before, after, strict=True)):
            before, after = ([each.changed(errors_by_block=()) for each in side] for side in (before, after))
        first = cls.of(utterances, before)
        return replace(first, errors=cls.of(utterances, after).errors - first.errors)

    @property
    def rate(self) -> float:
        return float(self.errors.sum() / self.words.sum())

    def interval(self, tail: float = TAIL, times: float = 1) -> Interval | None:
        """As it would be with `times` the speech."""
        return ratio_interval(self.groups, self.errors, self.words, tail, times)

    def interval_of_change(self, tail: float = TAIL, times: float = 1) -> Interval | None:
        """One large gain, as where the first model loops, must not make a loss seem possible, nor the reverse.

        So each end is also worked out with the large changes of the other sign cut down, which can only favour it.
        """
        large = np.maximum(_LARGE_WORDS, _LARGE_SHARE * self.words)
        whole = self.interval(tail, times)
        without_gains = replace(self, errors=np.maximum(self.errors, -large)).interval(tail, times)
        without_losses = replace(self, errors=np.minimum(self.errors, large)).interval(tail, times)
        if not (whole and without_gains and without_losses):
            return None
        return max(whole[0], without_losses[0]), min(whole[1], without_gains[1])


def error_rate_interval(
    utterances: Sequence[Utterance], edits: Sequence[CountedEdits], tail: float = TAIL
) -> Interval | None:
    interval = Tally.of(utterances, edits).interval(tail)
    return interval and (max(0.0, interval[0]), interval[1])


def measured_change(before: Sequence[Utterance], after: Sequence[Utterance]) -> Tally | None:
    """On the recordings that have references."""
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old.reference is not None]
    if not any(old.words for old, _ in pairs):
        return None
    first, second = zip(*pairs, strict=True)
    return Tally.of_change(first, first, second)


def paired_change(before: Sequence[Utterance], after: Sequence[Utterance], tail: float = TAIL) -> Change | None:
    tally = measured_change(before, after)
    if tally is None:
        return None
    return Change(delta=tally.rate, ci95=tally.interval_of_change(tail), resampled_by=tally.observation)


def clusters(
    utterances: Sequence[Utterance], sizes: Sequence[float] | NDArray[np.float64]
) -> tuple[NDArray[np.intp], Observation]:
    """One speaker's recordings go wrong together, so with enough speakers each counts as one observation."""
    numbers: dict[object, int] = {}
    keys = [index if each.speaker is None else each.speaker for index, each in enumerate(utterances)]
    by_speaker = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
    are_many = len({each.speaker for each in utterances} - {None}) >= _FEWEST_SPEAKERS
    if are_many and _number_in_effect(by_speaker, np.asarray(sizes, float)) >= _FEWEST_IN_EFFECT["speaker"]:
        return by_speaker, "speaker"
    return np.arange(len(utterances)), "recording"


def _number_in_effect(groups: NDArray[np.intp], sizes: NDArray[np.float64]) -> float:
    sums = np.bincount(groups, sizes)
    return float(sums.sum() ** 2 / max(np.square(sums).sum(), 1e-9))
