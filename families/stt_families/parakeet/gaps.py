"""Finds speech that the transducer passed over, as it sometimes does with a whole sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stt_families.phrases import TokenWord, text_of
from stt_workflows.plugin import RATE, Chunk

_FRAME = RATE // 50  # of a chunk's `voice`
_SPEECH = 0.5
_LEAST_SPEECH_S = 1.2
_AROUND_A_NUMBER = RATE  # "$134" has its tokens long before "dollars" has been said
_SEARCH_FOR_A_CUT = _PAD = RATE * 4 // 10


@dataclass(frozen=True)
class Gap:
    after: int
    """How many words stand before it."""
    audio: Chunk
    speech_s: float


def gaps_between(words: Sequence[TokenWord], chunk: Chunk) -> Iterator[Gap]:
    for index, (before, after) in enumerate(pairwise([None, *words, None])):
        start = before[-1].end - chunk.start if before else 0
        stop = after[0].start - chunk.start if after else len(chunk.samples)
        first, last = (start + _reach(before)) // _FRAME, max(0, stop - _reach(after)) // _FRAME
        speech = (first + np.flatnonzero(chunk.voice[first:last] > _SPEECH)) * _FRAME
        if (speech_s := len(speech) * _FRAME / RATE) < _LEAST_SPEECH_S:
            continue
        if before:
            start = chunk.best_cut(start, max(start + _SEARCH_FOR_A_CUT, int(speech[0])))
        if after:
            stop = chunk.best_cut(min(stop - _SEARCH_FOR_A_CUT, int(speech[-1])), stop)
        yield Gap(index, chunk.part(max(start, int(speech[0]) - _PAD), min(stop, int(speech[-1]) + _PAD)), speech_s)


def without_echoes(found: list[TokenWord], gap: Gap, words: Sequence[TokenWord]) -> list[TokenWord]:
    """Where a gap was cut out of running speech, its first or last word may be its neighbour's."""
    voice = gap.audio.voice
    if found and gap.after and voice[0] > _SPEECH and _letters(found[0]) == _letters(words[gap.after - 1]):
        found = found[1:]
    if found and gap.after < len(words) and voice[-1] > _SPEECH and _letters(found[-1]) == _letters(words[gap.after]):
        found = found[:-1]
    return found


def _reach(word: TokenWord | None) -> int:
    return _AROUND_A_NUMBER if word and any(map(str.isdigit, text_of(word))) else 0


def _letters(word: TokenWord) -> str:
    return "".join(filter(str.isalnum, text_of(word).casefold()))
