"""From a hypothesis's tokens to its words, each with the place where it was heard."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from stt_families.whisper.alignment import align
from stt_families.whisper.hypothesis import Hypothesis
from stt_families.whisper.settings import WhisperSettings

TextOf = Callable[[Sequence[int]], str]
_BROKEN = "\N{REPLACEMENT CHARACTER}"


@dataclass(frozen=True)
class Phrase:
    """What stands between two timestamps, in encoder positions. Without them there is one, which has no end."""

    number: int = 0
    start: int = 0
    end: int | None = None


@dataclass(frozen=True)
class DecodedWord:
    text: str
    """With the space before it, and its punctuation."""
    logprobs: tuple[float, ...]
    phrase: Phrase
    span: range = range(0)
    """The positions up to the next word, where the recogniser gives its attention."""
    heard: range = range(0)
    """From the place that its first token attended to most, to its last one's."""
    tokens: tuple[int, ...] = ()


def words_of(hypothesis: Hypothesis, settings: WhisperSettings, text_of: TextOf, spaced: bool) -> list[DecodedWord]:
    tokens, logprobs = hypothesis.tokens, hypothesis.logprobs
    phrases = list(_phrases(tokens, settings))
    spoken = [index for _, indices in phrases for index in indices]
    alignment = align(hypothesis.attention, spoken) if hypothesis.attention and spoken else None
    words, done = [], 0
    for phrase, indices in phrases:
        own = [tokens[index] for index in indices]
        for span in _word_spans(own, text_of, spaced):
            text = text_of(own[span.start : span.stop]).replace(_BROKEN, "")  # bytes that make no character
            scores = tuple(logprobs[indices[each]] for each in span) if logprobs else ()
            word = DecodedWord(text, scores, phrase, tokens=tuple(own[span.start : span.stop]))
            if alignment:  # punctuation attends to the pause after it, or to the next word
                sounded = [done + each for each in span if not _is_punctuation(text_of([own[each]]))]
                first, last = (sounded[0], sounded[-1]) if sounded else (done + span.start,) * 2
                heard = range(alignment.peaks[first], alignment.peaks[last] + 1)
                word = replace(word, span=range(alignment.starts[first], alignment.starts[last + 1]), heard=heard)
            words += [word] * bool(text.strip())
        done += len(indices)
    return words


def _phrases(tokens: Sequence[int], settings: WhisperSettings) -> Iterator[tuple[Phrase, list[int]]]:
    """Each with the indices of its text tokens."""
    indices: list[int] = []
    start = 0
    for index, token in enumerate(tokens):
        if settings.tokens.is_text(token):
            indices.append(index)
        elif token in settings.timestamps:
            position = max(start, token - settings.first_timestamp)
            if indices:
                yield Phrase(index, start, position), indices
            indices, start = [], position
    if indices:
        yield Phrase(len(tokens), start), indices


def _word_spans(tokens: Sequence[int], text_of: TextOf, spaced: bool) -> list[range]:
    """Which tokens make up each word. Without spaces, a word is a run of tokens that is whole characters."""
    spans: list[range] = []
    for span in _whole_characters(tokens, text_of):
        text = text_of(tokens[span.start : span.stop])
        is_open = spans and text_of(tokens[spans[-1].start : span.start]).isspace()
        if is_open or (spans and not text.startswith(" ") and (spaced or _is_punctuation(text))):
            spans[-1] = range(spans[-1].start, span.stop)
        else:
            spans.append(span)
    return spans


def _whole_characters(tokens: Sequence[int], text_of: TextOf) -> Iterator[range]:
    start = 0
    for stop in range(1, len(tokens) + 1):
        if stop == len(tokens) or not text_of(tokens[start:stop]).endswith(_BROKEN):
            yield range(start, stop)
            start = stop


def _is_punctuation(text: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in text.strip())
