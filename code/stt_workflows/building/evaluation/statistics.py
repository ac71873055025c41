"""Intervals for ratios, percentiles and speed-ups."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stt_workflows.building.evaluation.records import Interval, Speedup

TAIL = 0.025  # on each side of a 95% interval
# A difference that has not been seen is taken to cost a third of a recording's words, within these bounds.
_UNSEEN_SHARE = 1 / 3
_UNSEEN_WORDS = (2, 10)
# These two were set by simulation, for 95% from 5 recordings up.
_SEEN_TO_HALVE = 3
_SKEW_WEIGHT = 2


def ratio_interval(
    groups: NDArray[np.intp],
    counts: ArrayLike,
    words: ArrayLike,
    tail: float = TAIL,
    times: float = 1,
    are_errors: bool = True,
) -> Interval | None:
    """For sum(counts) / sum(words), where whole groups are independent, as it would be with `times` the data.

    It is Student's interval for a ratio, lengthened on the side of the long tail (Johnson's term for skew). Where few
    groups have errors that says too little, so by the rule of three it allows for three more that were not seen.
    """
    from scipy.special import stdtrit

    counted, sizes = (np.bincount(groups, np.asarray(each, float)) for each in (counts, words))
    if len(sizes) < 2 or not sizes.any():
        return None
    ratio = counted.sum() / sizes.sum()
    quantile = -stdtrit(times * len(sizes) - 1, tail)
    residuals = counted - ratio * sizes
    variance = np.square(residuals).sum() * len(sizes) / (len(sizes) - 1)
    third_moment = (residuals**3).sum() / max(variance, 1e-9)
    skew = _SKEW_WEIGHT * (2 * quantile**2 + 1) / 6 * third_moment
    unseen = 0.0
    if are_errors:
        mean_words = np.mean(np.asarray(words))
        unseen = 3 * np.clip(_UNSEEN_SHARE * mean_words, *_UNSEEN_WORDS)
    unseen /= 1 + times * np.count_nonzero(counted) / _SEEN_TO_HALVE
    reach = np.sqrt(quantile**2 * times * variance + unseen**2)
    total = times * sizes.sum()
    downwards = (reach - min(0, skew)) / total
    upwards = (reach + max(0, skew)) / total
    return float(ratio - downwards), float(ratio + upwards)


def percentile_interval(values: Sequence[float], rank: float) -> Interval:
    """Between two order statistics. Too few values leave the upper end open."""
    from scipy.stats import binom

    low, high = binom.interval(0.95, len(values), rank / 100)
    ordered = [0.0, *sorted(values), np.inf]
    return ordered[int(low)], ordered[int(high) + 1]


def speedup(before_ms: Sequence[float], after_ms: Sequence[float]) -> Speedup:
    """From the time that each of the two took in every round."""
    ratios = [old / new for old, new in zip(before_ms, after_ms, strict=True)]
    ratio = sum(before_ms) / sum(after_ms)
    return Speedup(
        ratio=round(ratio, 3), lowest=round(min(ratios), 3), highest=round(max(ratios), 3), rounds=len(ratios)
    )
