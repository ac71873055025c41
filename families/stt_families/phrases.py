"""From timed tokens to words and segments, for models that give each token its frames."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import numpy as np

from stt_workflows.plugin import RATE, Segment, Word

_PAUSE = RATE * 6 // 10  # between two words, this ends a segment
_SENTENCE_END = re.compile(r"[?!]$|\w{4}\.$|\b[a-z]{2,}\.$")  # not "Mr." or "U.S."


@dataclass(frozen=True)
class Token:
    """Its times count samples from the recording's start. A space before its text opens a word."""

    text: str
    start: int
    end: int
    logprob: float


TokenWord: TypeAlias = list[Token]


def words_of(tokens: Sequence[Token]) -> Iterator[TokenWord]:
    numbers = np.cumsum([token.text.startswith(" ") for token in tokens])
    for _, group in groupby(zip(numbers, tokens, strict=True), key=lambda pair: pair[0]):
        if word := [token for _, token in group if token.text.strip()]:
            yield word


def segments_of(words: Iterable[TokenWord], with_words: bool) -> list[Segment]:
    """One for each sentence, or for each stretch between pauses."""
    phrases: list[list[TokenWord]] = []
    for word in words:
        if not phrases or word[0].start - (last := phrases[-1][-1])[-1].end > _PAUSE or _ends_sentence(last):
            phrases.append([])
        phrases[-1].append(word)
    return [_segment(phrase, with_words) for phrase in phrases]


def text_of(word: TokenWord) -> str:
    return "".join(token.text for token in word).strip()


def confidence_of(words: Iterable[TokenWord]) -> float:
    return float(np.exp(np.mean([token.logprob for word in words for token in word])))


def _ends_sentence(word: TokenWord) -> bool:
    return bool(_SENTENCE_END.search(text_of(word)))


def _segment(phrase: list[TokenWord], with_words: bool) -> Segment:
    words = tuple(Word(word[0].start / RATE, word[-1].end / RATE, text_of(word)) for word in phrase)
    text = " ".join(word.text for word in words)
    return Segment(words[0].start, words[-1].end, text, round(confidence_of(phrase), 4), words if with_words else ())
