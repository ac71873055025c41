"""From timed tokens to words and segments, for models that give each token its frames."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import numpy as np

from stt_workflows.plugin import RATE, ScoredToken, Segment, Word

_PAUSE = RATE * 6 // 10  # between two words, this ends a segment
_SENTENCE_END = re.compile(
    r"([.?!\u2026]|(?<=[\u0370-\u03ff]);)[\"'\u00bb\u201c\u201d)]*$"
)  # Greek asks with a semicolon
_ABBREVIATION = re.compile(r"(Mr|Mrs|Ms|Dr|Prof|St|Sr|Sra|Mme|Hr|Fr|Nr|Sig|\d\d?|(\w\.)*\w)\.")
_LOW_CONFIDENCE = 0.27  # as for Whisper


@dataclass(frozen=True)
class Token:
    """Its times count samples from the recording's start. A space before its text opens a word."""

    text: str
    start: int
    end: int
    logprob: float
    id: int = 0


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
        if not phrases or word[0].start - (last := phrases[-1][-1])[-1].end > _PAUSE or _opens_sentence(word, last):
            phrases.append([])
        phrases[-1].append(word)
    return [_segment(phrase, with_words) for phrase in phrases]


def text_of(word: TokenWord) -> str:
    return "".join(token.text for token in word).strip()


def confidence_of(words: Iterable[TokenWord]) -> float:
    return float(np.exp(np.mean([token.logprob for word in words for token in word])))


def _opens_sentence(word: TokenWord, previous: TokenWord) -> bool:
    before = text_of(previous)
    return bool(_SENTENCE_END.search(before)) and not _ABBREVIATION.fullmatch(before) and not text_of(word)[0].islower()


def _segment(phrase: list[TokenWord], with_words: bool) -> Segment:
    words = tuple(Word(word[0].start / RATE, word[-1].end / RATE, text_of(word)) for word in phrase)
    text, confidence = " ".join(word.text for word in words), round(confidence_of(phrase), 4)
    flag = "low_confidence" if confidence < _LOW_CONFIDENCE else None
    tokens = tuple(
        ScoredToken(token.id, tuple((token.text if index else f" {token.text.lstrip()}").encode()), token.logprob)
        for word in phrase
        for index, token in enumerate(word)
    )
    return Segment(words[0].start, words[-1].end, text, confidence, words if with_words else (), flag, tokens=tokens)
