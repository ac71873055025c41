"""Where in the audio each token was heard, by dynamic time warping over the cross-attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.search.hypothesis import Attention
from stt_workflows.plugin import one_blas_thread

_MEDIAN_POSITIONS = 7


@dataclass(frozen=True)
class Alignment:
    """In the encoder's positions."""

    starts: list[int]
    """Where each token begins, and where the last one ends. Together they take up all pauses."""
    peaks: list[int]
    """Where the attention for each token was strongest, within its own part of the audio."""
    weights: NDArray[np.float32]
    """[tokens, positions]: the attention itself."""


def softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    weights: NDArray[np.float32] = scores - scores.max(axis=-1, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def align(attention: Attention, indices: Sequence[int]) -> Alignment:
    """Aligns the tokens that have these indices in the hypothesis."""
    # The step before the first token and the step after the last take up the silence at each end.
    steps = [0, *(index + 1 for index in indices), indices[-1] + 2]
    queries = attention.queries[:, np.minimum(steps, attention.queries.shape[1] - 1)]
    with one_blas_thread():
        by_head = softmax(queries @ attention.keys.transpose(0, 2, 1))  # [heads, steps, positions]
    weights = by_head.mean(axis=0)[1:-1]
    gain = median_filtered(_standardised_mean(by_head))
    # If only one of those two fitted speech that the text has skipped, it would push all the words aside.
    gain[[0, -1]] = np.maximum(gain[0], gain[-1])
    starts = _best_starts(gain.astype(np.float64))[1:].tolist()
    peaks = []
    for row, start, stop in zip(weights, starts, starts[1:], strict=False):
        peaks.append(start + int(row[start : max(stop, start + 1)].argmax()))
    return Alignment(starts, peaks, weights)


def _standardised_mean(by_head: NDArray[np.float32]) -> NDArray[np.float32]:
    """Standardises each head's attention to each position over the steps, and averages the heads. It works in place."""
    heads, steps, _ = by_head.shape
    by_head -= by_head.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("hsp,hsp->hp", by_head, by_head) / steps) + 1e-9
    return np.asarray(np.einsum("hsp,hp->sp", by_head, 1 / (heads * spread)))


def median_filtered(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Takes the smallest out of every window at once, until the median is next. Sorting each window is slower."""
    half = _MEDIAN_POSITIONS // 2
    padded = np.pad(rows, [(0, 0), (half, half)], mode="edge")
    remaining = [padded[:, shift : shift + rows.shape[1]] for shift in range(_MEDIAN_POSITIONS)]
    for _ in range(half + 1):
        smallest = remaining.pop()
        for index, other in enumerate(remaining):
            remaining[index] = np.maximum(smallest, other)
            smallest = np.minimum(smallest, other)
    return smallest


def _best_starts(gain: NDArray[np.float64]) -> NDArray[np.intp]:
    """The position at which each row of `gain` [steps, positions] takes over, on the path that gathers most."""
    # best[p] is the most that a path can gather up to position p, with this step current. A step that is entered
    # at position e adds the sum of its gains from e to p, so each row is one running maximum.
    totals = np.cumsum(gain, axis=1)
    best = totals[0]
    entries = []
    for step in range(1, len(gain)):
        from_position_before = np.concatenate([[-np.inf], best[:-1]])
        entry_values = np.maximum(best, from_position_before) - (totals[step] - gain[step])
        entries.append((entry_values, from_position_before > best))
        best = np.maximum.accumulate(entry_values) + totals[step]

    starts = np.zeros(len(gain), np.intp)
    position = gain.shape[1] - 1
    for step in range(len(gain) - 1, 0, -1):
        entry_values, came_from_position_before = entries[step - 1]
        position = int(np.argmax(entry_values[: position + 1]))
        starts[step] = position
        if came_from_position_before[position]:
            position -= 1
    return starts
