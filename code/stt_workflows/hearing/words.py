"""A word as the review and the writers see it, and how to get such words from a family's segment."""

import bisect
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.cutting.speech_detector import FRAME_S
from stt_workflows.hearing.request import Request
from stt_workflows.transcript.records import ScoredToken, Segment
from stt_workflows.transcript.text import ends_sentence, text_units

_WEIGHT_OF_SILENCE = 0.01  # against 1 for speech, when a segment's time is shared out among its words


@dataclass(frozen=True)
class HeardWord:
    text: str
    """With the space before it, and its punctuation."""
    span: Span
    is_timed: bool = True
    """False where the model gives no word times, and the span is only an estimate."""
    tokens: tuple[ScoredToken, ...] = ()
    segment_confidence: float | None = None
    """It stands in for the word's own where there are no tokens."""
    language: str | None = None
    flag: str | None = None
    speaker: str | None = None


def text_of(words: Iterable[HeardWord]) -> str:
    return "".join(word.text for word in words).strip()


def span_of(words: Sequence[HeardWord]) -> Span:
    return Span(words[0].span.start, words[-1].span.end)


def confidence_of(words: Sequence[HeardWord]) -> float | None:
    """The geometric mean of their tokens' probabilities."""
    logprobs = [token.logprob for word in words for token in word.tokens]
    if logprobs:
        return math.exp(sum(logprobs) / len(logprobs))
    stand_ins = [word.segment_confidence for word in words if word.segment_confidence is not None]
    return sum(stand_ins) / len(stand_ins) if stand_ins else None


def sentences_of(words: Sequence[HeardWord]) -> Iterator[Sequence[HeardWord]]:
    start = 0
    for index in range(1, len(words)):
        if ends_sentence(words[index - 1].text, words[index].text):
            yield words[start:index]
            start = index
    if words:
        yield words[start:]


def words_of(segment: Segment, chunk: Chunk, request: Request) -> list[HeardWord]:
    text = " ".join(segment.text.split())
    if segment.words:
        texts = _spaced_as_in(text, [word.text for word in segment.words])
        spans = [Span(word.start, word.end) for word in segment.words]
    else:
        texts = text_units(text)
        spans = _estimated_spans(texts, Span(segment.start, segment.end), chunk)
    if not texts:
        return []
    language = segment.language or request.language
    texts[0] = request.separator(language) + texts[0].lstrip()
    is_timed = bool(segment.words)
    return [
        HeardWord(word_text, span, is_timed, tokens, segment.confidence, language, segment.flag)
        for word_text, span, tokens in zip(texts, spans, _tokens_by_word(segment.tokens, texts), strict=True)
    ]


def _spaced_as_in(text: str, words: Sequence[str]) -> list[str]:
    """Each word with a space before it wherever the text has one. Chinese has none, except around Latin words."""
    in_text = re.findall(r" ?[^ ]+", text)
    if len(in_text) == len(words):
        return in_text  # with the text's punctuation and capitals, which a family may leave out of its timed words
    spaced = []
    rest = text
    for word in words:
        plain = " ".join(word.split())
        start = rest.find(plain)
        has_space = start < 0 or " " in rest[:start]
        spaced.append(f" {plain}" if has_space else plain)
        if start >= 0:
            rest = rest[start + len(plain) :]
    return spaced


def _estimated_spans(texts: Sequence[str], segment: Span, chunk: Chunk) -> list[Span]:
    """Shares out the speech in the segment among the words, by their length. They leave no gap between them."""
    stretches = chunk.stretches(segment)
    spoken = Span(stretches[0].start, stretches[-1].end) if stretches else segment
    weights = chunk.voice[chunk.frames(spoken)] + _WEIGHT_OF_SILENCE
    speech_so_far = np.cumsum([0, *weights])
    frame_edges = spoken.start + FRAME_S * np.arange(len(speech_so_far))
    letters_so_far = np.cumsum([0, *(len(text) for text in texts)])
    shares = letters_so_far / max(1, letters_so_far[-1])
    word_edges = np.interp(shares * speech_so_far[-1], speech_so_far, frame_edges).tolist()
    return [Span(start, end) for start, end in itertools.pairwise(word_edges)]


def _tokens_by_word(tokens: Sequence[ScoredToken], texts: Sequence[str]) -> list[tuple[ScoredToken, ...]]:
    """A token belongs to the word that holds its first byte, with spaces not counted."""
    word_ends = list(itertools.accumulate(len(text.encode().replace(b" ", b"")) for text in texts))
    grouped: list[list[ScoredToken]] = [[] for _ in texts]
    bytes_before = 0
    for token in tokens:
        index = min(bisect.bisect_right(word_ends, bytes_before), len(texts) - 1)
        grouped[index].append(token)
        bytes_before += len(b"".join(bytes(token.utf8).split()))
    return [tuple(group) for group in grouped]
