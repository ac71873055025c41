"""Finds the user's keywords in a CTC model's frames, where they fit nearly as well as the likeliest labels do."""

import logging
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stt_workflows.plugin import InputError

# In natural logarithms: how much worse a keyword may fit. A short one resembles too many other words to get much.
_LETTER_BONUS, _FREE_LETTERS, _MOST_BONUS = 2.0, 3, 16.0
_LETTERS_IN_AN_IDEOGRAPH = 3

log = logging.getLogger("stt_workflows.runtime")


class KeywordSpotter:
    def __init__(self, keywords: Sequence[str], labels: Sequence[str]) -> None:
        self._blanks = [index for index, label in enumerate(labels) if not label]
        self._word_starts = [index for index, label in enumerate(labels) if label.startswith(" ")]
        self._blank, self._word_end = len(labels), len(labels) + 1  # two more columns, each the best of its kind
        classes = {label: index for index, label in enumerate(labels) if label}
        spellings = {keyword: _spelt(keyword, classes, bool(self._word_starts)) for keyword in keywords}
        unspelt = [keyword for keyword, spelling in spellings.items() if not spelling]
        report_unspelt(unspelt, len(spellings), "Write keywords as they are spoken, with numbers in words.")
        self._chains = [self._chain(spelling) for spelling in spellings.values() if spelling]
        self._bonuses = np.array([bonus_for(keyword) for keyword, spelling in spellings.items() if spelling])

    def labels(self, logits: NDArray[np.float32]) -> NDArray[np.intp]:
        """The label of each frame: the likeliest, but for those that spell a keyword."""
        # [frames, columns]: how far each is behind the best. A frame at each end stands for a gap between words.
        logits = np.pad(logits - logits.max(axis=1, keepdims=True), [(1, 1), (0, 0)], constant_values=-np.inf)
        logits[np.ix_([0, -1], self._word_starts or self._blanks)] = 0
        frames, groups = np.arange(len(logits)), (self._blanks, self._word_starts or self._blanks)
        stand_ins = np.stack([np.array(group)[logits[:, group].argmax(axis=1)] for group in groups], axis=1)
        fit = np.concatenate([logits, logits[frames[:, None], stand_ins]], axis=1)
        labels, is_taken = logits.argmax(axis=1), np.zeros(len(logits), bool)
        for keyword, start, end in self._found(fit):
            if is_taken[start:end].any():
                continue
            for frame, column in enumerate(_path(self._chains[keyword], fit[start : end + 1]), start):
                if not is_taken[frame]:  # the last frame opens the next word, which may be a keyword too
                    labels[frame] = column if column < self._blank else stand_ins[frame, column - self._blank]
            is_taken[start:end] = True
        return np.asarray(labels[1:-1])

    def _chain(self, spelling: Sequence[int]) -> NDArray[np.intp]:
        """Its states: each label, with a blank between two, and then the start of the next word."""
        return np.array([column for label in spelling for column in (label, self._blank)] + [self._word_end])

    def _found(self, fit: NDArray[np.float32]) -> list[tuple[int, int, int]]:
        """Each keyword that fits, with its first and last frame. The best come first."""
        lasts, found = np.cumsum([len(chain) for chain in self._chains]) - 1, []
        for end, (scores, starts, _) in enumerate(_viterbi(self._chains, fit, begins_anywhere=True)):
            gains = scores[lasts] + self._bonuses
            found += [(-gains[each], end, int(each), int(starts[lasts[each]])) for each in np.flatnonzero(gains > 0)]
        return [(keyword, start, end) for _, end, keyword, start in sorted(found)]


def _viterbi(
    chains: Sequence[NDArray[np.intp]], fit: NDArray[np.float32], begins_anywhere: bool
) -> Iterator[tuple[NDArray[np.float32], NDArray[np.intp], NDArray[np.intp]]]:
    """For each frame, and every state of all chains: the best score, the frame where it began, and the state before."""
    columns, places = np.concatenate(chains), np.concatenate([np.arange(len(chain)) for chain in chains])
    states, firsts = np.arange(len(columns)), np.flatnonzero(places == 0)
    may_skip = (places >= 2) & (columns != np.roll(columns, 2))  # the blank is needed between equal labels
    moves = [states - (places > 0), states - 2 * may_skip]
    scores, starts = np.full(len(columns), -np.inf, np.float32), np.zeros(len(columns), np.intp)
    for frame, row in enumerate(fit):
        origins = states
        for move in moves:
            origins = np.where(scores[move] > scores[origins], move, origins)
        scores, starts = scores[origins], starts[origins]
        if begins_anywhere or not frame:
            scores[firsts], starts[firsts] = 0, frame
        scores += row[columns]
        yield scores, starts, origins


def _path(chain: NDArray[np.intp], fit: NDArray[np.float32]) -> list[int]:
    """The column of each frame."""
    states = [len(chain) - 1]
    for _, _, origins in reversed(list(_viterbi([chain], fit, begins_anywhere=False))[1:]):
        states.append(int(origins[states[-1]]))
    return [int(chain[state]) for state in reversed(states)]


def _spelt(keyword: str, classes: dict[str, int], is_spaced: bool) -> list[int]:
    """In the model's own letter case, and without the accents and punctuation that it lacks. Empty if it cannot be."""
    words = keyword.replace("-", " ").replace("/", " ")
    bare = "".join(each for each in unicodedata.normalize("NFKD", words) if each.isalnum() or each in " '")
    for form in (keyword, words, bare, bare.replace("'", "")):
        for text in (form, form.lower(), form.upper()):
            if spelling := _longest_matches("".join(" " * is_spaced + word for word in text.split()), classes):
                return spelling
    return []


def _longest_matches(text: str, classes: dict[str, int]) -> list[int]:
    spelling = []
    while text:
        if not (label := next((text[:end] for end in range(len(text), 0, -1) if text[:end] in classes), None)):
            return []
        spelling.append(classes[label])
        text = text[len(label) :]
    return spelling


def bonus_for(keyword: str) -> float:
    letters = sum(
        _LETTERS_IN_AN_IDEOGRAPH if unicodedata.east_asian_width(each) == "W" else each.isalpha() for each in keyword
    )
    return min(_MOST_BONUS, _LETTER_BONUS * max(0.5, letters - _FREE_LETTERS))


def report_unspelt(unspelt: Sequence[str], keyword_count: int, remedy: str) -> None:
    """A warning, or an error if no keyword is left."""
    if not unspelt:
        return
    problem = f'The model\'s letters cannot spell "{unspelt[0]}"' + f" and {len(unspelt) - 1} more" * (len(unspelt) > 1)
    if len(unspelt) == keyword_count:
        raise InputError(f"{problem}. {remedy}")
    log.warning("%s, which stay unboosted. %s", problem, remedy)
