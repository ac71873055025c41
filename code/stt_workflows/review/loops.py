"""Tells when a model goes round in circles. A phrase that was really said several times is no loop."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.hearing.words import HeardWord, text_of
from stt_workflows.transcript.text import letters_of

_LONGEST_PHRASE = 40  # words
_MOST_PAUSE_COUNTED_S = 0.3


def is_loop(hearing: Hearing, chunk: Chunk, thresholds: Thresholds) -> bool:
    """Whether the text is too long or too repetitive for its audio, even without its unspoken repeats."""
    text = text_of(without_unspoken_repeats(hearing.words, thresholds))
    most_words = thresholds.fastest_words_per_s * max(1, chunk.duration_s)
    return len(text.split()) > most_words or compression_ratio(text) > thresholds.loop_compression_ratio


def compression_ratio(text: str) -> float:
    """Each character is compressed as one byte. In UTF-8, any Tamil or Thai would seem to repeat itself."""
    byte_of = {character: number % 256 for number, character in enumerate(dict.fromkeys(text))}
    compressed = zlib.compress(bytes(byte_of[character] for character in text))
    return len(text) / len(compressed)


def without_unspoken_repeats(words: Sequence[HeardWord], thresholds: Thresholds) -> list[HeardWord]:
    """Leaves out the turns of a repeated phrase that there was no time to say. The turns that stay are flagged."""
    spellings = [letters_of(word.text) for word in words]
    kept: list[HeardWord] = []
    start = 0
    while start < len(words):
        turns = _turns_from(start, spellings)
        spoken = [turn for turn in turns if _had_time(turn, words, thresholds)] or turns[:1]
        unspoken_words = (len(turns) - len(spoken)) * len(turns[0])
        if unspoken_words >= thresholds.least_looped_words:
            kept += [replace(words[index], flag="loop") for turn in spoken for index in turn]
            start = turns[-1].stop
        else:
            kept.append(words[start])
            start += 1
    return kept


def _turns_from(start: int, spellings: Sequence[str]) -> list[range]:
    """The longest run of one phrase, again and again, that begins at `start`. Without any, just that word."""
    turns = [range(start, start + 1)]
    for length in range(1, min(_LONGEST_PHRASE, (len(spellings) - start) // 2) + 1):
        if spellings[start + length] != spellings[start]:
            continue
        phrase = spellings[start : start + length]
        end = start + length
        while spellings[end : end + length] == phrase:
            end += length
        is_repeated = end > start + length
        if is_repeated and end > turns[-1].stop:
            turns = [range(first, first + length) for first in range(start, end, length)]
    return turns


def _had_time(turn: range, words: Sequence[HeardWord], thresholds: Thresholds) -> bool:
    """A transducer gives a word less time than it takes, so a little of the pause after it counts too."""
    first = words[turn[0]]
    end_s = words[turn[-1]].span.end
    if turn.stop < len(words):
        end_s = min(words[turn.stop].span.start, end_s + _MOST_PAUSE_COUNTED_S)
    return not first.is_timed or len(turn) <= thresholds.fastest_words_per_s * (end_s - first.span.start)
