"""Bootstrap intervals for pooled error rates, and for paired differences between them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from stt_workflows.evaluation.records import Change, Interval, Speedup, Utterance

SEED = 0
RESAMPLES = 2000
_SPEAKERS_TO_CLUSTER = 20
_DRAWS_AT_ONCE = 2_000_000


def error_rate_interval(utterances: Sequence[Utterance]) -> Interval | None:
    groups, _ = _groups(utterances)
    return ratio_interval(groups, [each.errors for each in utterances], [each.words for each in utterances])


def paired_change(before: Sequence[Utterance], after: Sequence[Utterance]) -> Change | None:
    words = [each.words for each in before]
    if not sum(words):
        return None
    extra_errors = [new.errors - old.errors for old, new in zip(before, after, strict=True)]
    groups, unit = _groups(before)
    return Change(
        delta=sum(extra_errors) / sum(words), ci95=ratio_interval(groups, extra_errors, words), resampled_by=unit
    )


def speedup(before_ms: Sequence[float], after_ms: Sequence[float]) -> Speedup:
    """From the time that each of the two took in every round."""
    ratios = [old / new for old, new in zip(before_ms, after_ms, strict=True)]
    ratio = sum(before_ms) / sum(after_ms)
    return Speedup(
        ratio=round(ratio, 3), lowest=round(min(ratios), 3), highest=round(max(ratios), 3), rounds=len(ratios)
    )


def ratio_interval(groups: NDArray[np.intp], counts: Sequence[int], words: Sequence[int]) -> Interval | None:
    """95% for sum(counts) / sum(words), resampling whole groups. One group gives no interval."""
    from scipy.special import ndtr, stdtrit

    counts_by_group, words_by_group = np.bincount(groups, counts), np.bincount(groups, words)
    size = len(words_by_group)
    if size < 2 or not words_by_group.any():
        return None
    generator, batch = np.random.default_rng(SEED), max(1, _DRAWS_AT_ONCE // size)
    ratios = []
    for done in range(0, RESAMPLES, batch):
        drawn = generator.integers(size, size=(min(batch, RESAMPLES - done), size))
        ratios.append(counts_by_group[drawn].sum(axis=1) / np.maximum(words_by_group[drawn].sum(axis=1), 1))
    # Plain percentiles are too narrow for few groups; this widens them as Student's t would.
    tail = float(ndtr(np.sqrt(size / (size - 1)) * stdtrit(size - 1, 0.025)))
    low, high = np.quantile(np.concatenate(ratios), [tail, 1 - tail])
    return float(low), float(high)


def _groups(utterances: Sequence[Utterance]) -> tuple[NDArray[np.intp], Literal["speaker", "recording"]]:
    """One speaker's recordings go wrong together, so with enough speakers they are resampled together."""
    if len({each.speaker for each in utterances} - {None}) < _SPEAKERS_TO_CLUSTER:
        return np.arange(len(utterances)), "recording"
    numbers: dict[object, int] = {}
    keys = [index if each.speaker is None else each.speaker for index, each in enumerate(utterances)]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp), "speaker"
