"""Word times, by dynamic time warping over the cross-attention of Whisper's alignment heads."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_MEDIAN_POSITIONS = 7


def softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def token_starts(scores: NDArray[np.float32]) -> NDArray[np.intp]:
    """The encoder position at which each token begins, from scores [heads, tokens, positions]."""
    weights = softmax(scores)
    weights = (weights - weights.mean(axis=1, keepdims=True)) / (weights.std(axis=1, keepdims=True) + 1e-9)
    padded = np.pad(weights, [(0, 0), (0, 0), (_MEDIAN_POSITIONS // 2,) * 2], mode="reflect")
    gain = np.median(sliding_window_view(padded, _MEDIAN_POSITIONS, axis=-1), axis=-1).mean(axis=0, dtype=np.float64)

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


def word_spans(tokens: Sequence[int], text_of: Callable[[Sequence[int]], str], spaced: bool) -> list[range]:
    """Which tokens make up each word. Without spaces, a word is a run of tokens that is whole characters."""
    spans: list[range] = []
    for span in _whole_characters(tokens, text_of):
        text = text_of(tokens[span.start : span.stop])
        is_punctuation = all(unicodedata.category(character).startswith("P") for character in text)
        if spans and not text.startswith(" ") and (spaced or is_punctuation):
            spans[-1] = range(spans[-1].start, span.stop)
        else:
            spans.append(span)
    return spans


def _whole_characters(tokens: Sequence[int], text_of: Callable[[Sequence[int]], str]) -> Iterator[range]:
    start = 0
    for stop in range(1, len(tokens) + 1):
        if stop == len(tokens) or not text_of(tokens[start:stop]).endswith("\N{REPLACEMENT CHARACTER}"):
            yield range(start, stop)
            start = stop
