"""Finds the user's keywords in a CTC model's frames, where they fit nearly as well as the likeliest labels do."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_families.keywords import bonus_for, spellings

Indices = NDArray[np.intp]
Scores = NDArray[np.float32]


class Alphabet:
    """Spells text in a model's labels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._classes = {label: index for index, label in enumerate(labels) if label}
        self._has_spaces = any(label.startswith(" ") for label in labels)

    def can_write(self, text: str) -> bool:
        return bool(self.classes_of(text))

    def classes_of(self, text: str) -> list[int]:
        """Always takes the longest label that fits. Empty if the text cannot be spelt."""
        left = f" {text}" if self._has_spaces else text.replace(" ", "")
        classes = []
        while left:
            starts = (left[:end] for end in range(len(left), 0, -1))
            label = next((start for start in starts if start in self._classes), None)
            if label is None:
                return []
            classes.append(self._classes[label])
            left = left[len(label) :]
        return classes


@dataclass(frozen=True, order=True)
class _Fit:
    loss: float
    """How much worse than the likeliest labels it fits, less its bonus."""
    last_frame: int
    keyword: int
    first_frame: int


@dataclass(frozen=True)
class _Paths:
    """The best way into each state of all the keywords, at one frame."""

    scores: Scores
    first_frames: Indices
    previous_states: Indices


class KeywordSpotter:
    def __init__(self, keywords: Sequence[str], labels: Sequence[str]) -> None:
        self._blanks = [index for index, label in enumerate(labels) if not label]
        self._word_starts = [index for index, label in enumerate(labels) if label.startswith(" ")] or self._blanks
        # Two more columns of scores stand for the best blank, and for the best start of a word.
        self._any_blank = len(labels)
        self._any_word_start = len(labels) + 1
        alphabet = Alphabet(labels)
        self._chains: list[Indices] = []
        bonuses = []
        for keyword in keywords:
            for spelling in spellings(keyword, alphabet.can_write)[:1]:
                self._chains.append(self._chain(alphabet.classes_of(spelling)))
                bonuses.append(bonus_for(keyword))
        self._bonuses = np.array(bonuses)

    def labels(self, logits: Scores) -> Indices:
        """The label of each frame: the likeliest, but for those that spell a keyword."""
        behind_best = logits - logits.max(axis=1, keepdims=True)
        # A frame at each end stands for a gap between words.
        behind_best = np.pad(behind_best, [(1, 1), (0, 0)], constant_values=-np.inf)
        behind_best[np.ix_([0, -1], self._word_starts)] = 0
        stand_ins = np.stack([_best_of(self._blanks, behind_best), _best_of(self._word_starts, behind_best)], axis=1)
        scores = np.concatenate([behind_best, np.take_along_axis(behind_best, stand_ins, axis=1)], axis=1)

        labels = behind_best.argmax(axis=1)
        is_taken = np.zeros(len(labels), bool)
        for fit in sorted(self._fits(scores)):
            if is_taken[fit.first_frame : fit.last_frame].any():
                continue
            columns = _best_columns(self._chains[fit.keyword], scores[fit.first_frame : fit.last_frame + 1])
            for frame, column in enumerate(columns, fit.first_frame):
                if not is_taken[frame]:  # the last frame opens the next word, which may be a keyword too
                    is_label = column < self._any_blank
                    labels[frame] = column if is_label else stand_ins[frame, column - self._any_blank]
            is_taken[fit.first_frame : fit.last_frame] = True
        return np.asarray(labels[1:-1])

    def _chain(self, classes: Sequence[int]) -> Indices:
        """The column of each of a keyword's states: its labels, each with a blank after it, then the next word."""
        columns = []
        for label in classes:
            columns += [label, self._any_blank]
        return np.array([*columns, self._any_word_start])

    def _fits(self, scores: Scores) -> Iterator[_Fit]:
        last_states = np.cumsum([len(chain) for chain in self._chains]) - 1
        for frame, paths in enumerate(_viterbi(self._chains, scores, begins_anywhere=True)):
            gains = paths.scores[last_states] + self._bonuses
            for keyword in np.flatnonzero(gains > 0).tolist():
                yield _Fit(-gains[keyword], frame, keyword, int(paths.first_frames[last_states[keyword]]))


@functools.lru_cache(maxsize=4)
def spotter_for(keywords: tuple[str, ...], labels: tuple[str, ...]) -> KeywordSpotter:
    """The last few are kept, since every chunk of a recording comes with the same list."""
    return KeywordSpotter(keywords, labels)


def _best_of(classes: Sequence[int], scores: Scores) -> Indices:
    """For each frame."""
    return np.asarray(np.array(classes)[scores[:, classes].argmax(axis=1)])


def _viterbi(chains: Sequence[Indices], scores: Scores, begins_anywhere: bool) -> Iterator[_Paths]:
    """The paths after each frame. The states of all the chains lie in one array."""
    columns = np.concatenate(chains)
    places_in_chain = np.concatenate([np.arange(len(chain)) for chain in chains])
    states = np.arange(len(columns))
    first_states = np.flatnonzero(places_in_chain == 0)
    may_skip_blank = (places_in_chain >= 2) & (columns != np.roll(columns, 2))  # equal labels need it between them
    one_back = np.where(places_in_chain > 0, states - 1, states)
    two_back = np.where(may_skip_blank, states - 2, states)
    path_scores = np.full(len(columns), -np.inf, np.float32)
    first_frames = np.zeros(len(columns), np.intp)
    for frame, frame_scores in enumerate(scores):
        previous = states
        for move in (one_back, two_back):
            previous = np.where(path_scores[move] > path_scores[previous], move, previous)
        path_scores = path_scores[previous]
        first_frames = first_frames[previous]
        if begins_anywhere or frame == 0:
            path_scores[first_states] = 0
            first_frames[first_states] = frame
        path_scores += frame_scores[columns]
        yield _Paths(path_scores, first_frames, previous)


def _best_columns(chain: Indices, scores: Scores) -> list[int]:
    """The column of each frame, on the best path through the whole chain."""
    history = list(_viterbi([chain], scores, begins_anywhere=False))
    states = [len(chain) - 1]
    for paths in reversed(history[1:]):
        states.append(int(paths.previous_states[states[-1]]))
    return [int(chain[state]) for state in reversed(states)]
