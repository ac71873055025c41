"""Tells when a model goes round in circles. A phrase that was really said several times is no loop."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.hearing.words import HeardWord, text_of
from stt_workflows.transcript.text import letters_of

_SEARCH_FAULTS = ("loop", "token_limit")  # the flags with which a family says that its search did not end by itself


def fault_of(hearing: Hearing, chunk: Chunk, thresholds: Thresholds) -> str | None:
    """The flag "loop" or "token_limit" for text that cannot be what was said, and otherwise None."""
    if _is_loop(hearing, chunk, thresholds):
        return "loop"
    return next((word.flag for word in hearing.words if word.flag in _SEARCH_FAULTS), None)


def _is_loop(hearing: Hearing, chunk: Chunk, thresholds: Thresholds) -> bool:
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
    """Leaves out the repeats of a phrase that there was no time to say. The repeats that stay are flagged."""
    spellings = [letters_of(word.text) for word in words]
    kept: list[HeardWord] = []
    start = 0
    while start < len(words):
        repeats = _repeats_from(start, spellings, thresholds.longest_looped_phrase)
        spoken = [repeat for repeat in repeats if _had_time(repeat, words, thresholds)]
        if not spoken:
            spoken = repeats[:1]
        unspoken_words = (len(repeats) - len(spoken)) * len(repeats[0])
        if unspoken_words >= thresholds.least_looped_words:
            kept += [replace(words[index], flag="loop") for repeat in spoken for index in repeat]
            start = repeats[-1].stop
        else:
            kept.append(words[start])
            start += 1
    return kept


def _repeats_from(start: int, spellings: Sequence[str], longest_phrase: int) -> list[range]:
    """The indices of each "a b" in a run "a b a b a b" that begins at `start`. Without a run, just that word's."""
    repeats = [range(start, start + 1)]
    longest_that_fits_twice = (len(spellings) - start) // 2
    for length in range(1, min(longest_phrase, longest_that_fits_twice) + 1):
        if spellings[start + length] != spellings[start]:
            continue
        phrase = spellings[start : start + length]
        end = start + length
        while spellings[end : end + length] == phrase:
            end += length
        is_repeated = end > start + length
        is_longest_run = end > repeats[-1].stop
        if is_repeated and is_longest_run:
            repeats = [range(first, first + length) for first in range(start, end, length)]
    return repeats


def _had_time(repeat: range, words: Sequence[HeardWord], thresholds: Thresholds) -> bool:
    first = words[repeat[0]]
    if not first.is_timed:
        return True
    end_s = words[repeat[-1]].span.end
    if repeat.stop < len(words):
        end_s = min(words[repeat.stop].span.start, end_s + thresholds.pause_counted_as_speech_s)
    return len(repeat) <= thresholds.fastest_words_per_s * (end_s - first.span.start)
