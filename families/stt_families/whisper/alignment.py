"""Where in the audio each token was heard, by dynamic time warping over the cross-attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.hypothesis import Attention
from stt_workflows.plugin import one_blas_thread

_MEDIAN_POSITIONS = 7


@dataclass(frozen=True)
class Alignment:
    """In encoder positions."""

    starts: list[int]
    """Where each token begins, and where the last one ends. Together they take up all pauses."""
    peaks: list[int]
    """Where the attention for each was strongest."""


def softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def align(attention: Attention, indices: Sequence[int]) -> Alignment:
    """Of the tokens with these indices in the hypothesis."""
    # The steps before the first and after the last take up the silence at each end.
    steps = np.minimum([0, *(index + 1 for index in indices), indices[-1] + 2], attention.queries.shape[1] - 1)
    with one_blas_thread():
        weights = softmax(attention.queries[:, steps] @ attention.keys.transpose(0, 2, 1))  # [heads, steps, positions]
    standard = ((weights - weights.mean(axis=1, keepdims=True)) / (weights.std(axis=1, keepdims=True) + 1e-9)).mean(0)
    gain = median_filtered(standard)
    gain[[0, -1]] = np.maximum(gain[0], gain[-1])  # or the one that fits skipped speech best pushes all words aside
    starts = _warped(gain.astype(np.float64))[1:].tolist()
    spans = zip(weights.mean(axis=0)[1:], starts, starts[1:], strict=False)
    return Alignment(starts, [start + int(row[start : max(stop, start + 1)].argmax()) for row, start, stop in spans])


def median_filtered(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Takes the smallest out of every window at once until the median is next. Sorting each is slower."""
    half, length = _MEDIAN_POSITIONS // 2, rows.shape[1]
    padded = np.pad(rows, [(0, 0), (half, half)], mode="edge")
    left = [padded[:, shift : shift + length] for shift in range(_MEDIAN_POSITIONS)]
    for _ in range(half + 1):
        smallest = left.pop()
        for index, each in enumerate(left):
            smallest, left[index] = np.minimum(smallest, each), np.maximum(smallest, each)
    return smallest


def _warped(gain: NDArray[np.float64]) -> NDArray[np.intp]:
    """The position at which each row of `gain` [steps, positions] takes over, on the path that gathers most."""
    # best[t, p] is the most that a path can gather up to position p with token t current. A token that is
    # entered at position e adds the sum of its gains from e to p, so each row is one running maximum.
    totals = np.cumsum(gain, axis=1)
    best, entries = totals[0], []
    for token in range(1, len(gain)):
        arriving = np.maximum(best, np.concatenate([[-np.inf], best[:-1]]))
        entry_value = arriving - (totals[token] - gain[token])
        entries.append((entry_value, arriving > best))
        best = np.maximum.accumulate(entry_value) + totals[token]

    starts, position = np.zeros(len(gain), np.intp), gain.shape[1] - 1
    for token in range(len(gain) - 1, 0, -1):
        entry_value, came_diagonally = entries[token - 1]
        starts[token] = np.argmax(entry_value[: position + 1])
        position = int(starts[token]) - int(came_diagonally[starts[token]])
    return starts
