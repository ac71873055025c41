"""Finds speech that Whisper passed over: stretches of it that no word attended to."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stt_families.whisper.passage import SPEECH, Passage
from stt_families.whisper.words import DecodedWord

# In positions of 20 ms.
_AFTER_A_WORD, _BEFORE_A_WORD = 15, 10  # how far a word reaches from where it was heard
_AROUND_A_NUMBER = 50  # one token may stand for "a hundred and thirty-four"
_LEAST_SPEECH = 40
_LONGEST_TOKEN, _A_WORD = 30, 20
_SEARCH_FOR_A_CUT = 15
_PAD = 20


@dataclass(frozen=True)
class Gap:
    after: int
    """How many words stand before it."""
    span: range
    speech_s: float


def gaps_between(words: Sequence[DecodedWord], passage: Passage) -> Iterator[Gap]:
    placed = [*map(_placed, words, words[1:]), *words[-1:]]
    for index, (before, after) in enumerate(itertools.pairwise([None, *placed, None])):
        start = before.heard.stop + _reach(before, _AFTER_A_WORD) if before else 0
        stop = after.heard.start - _reach(after, _BEFORE_A_WORD) if after else len(passage)
        if stop - start < _LEAST_SPEECH:
            continue
        speech = passage.speech_runs(range(start, stop))
        if (length := sum(map(len, speech))) < _LEAST_SPEECH:
            continue
        if before:
            start = passage.best_cut(range(start - _AFTER_A_WORD // 2, max(start + _SEARCH_FOR_A_CUT, speech[0].start)))
        if after:
            stop = passage.best_cut(range(min(stop - _SEARCH_FOR_A_CUT, speech[-1].stop), stop + _BEFORE_A_WORD // 2))
        yield Gap(index, range(max(start, speech[0].start - _PAD), min(stop, speech[-1].stop + _PAD)), length / 50)


def without_echoes(
    found: list[DecodedWord], gap: Gap, words: Sequence[DecodedWord], passage: Passage
) -> list[DecodedWord]:
    """Where a gap was cut out of running speech, its first or last word may be its neighbour's."""
    voice = passage.audio.voice
    if found and gap.after and voice[gap.span.start] > SPEECH and _same(found[0], words[gap.after - 1]):
        found = found[1:]
    if found and gap.after < len(words) and voice[gap.span.stop - 1] > SPEECH and _same(found[-1], words[gap.after]):
        found = found[:-1]
    return found


def _reach(word: DecodedWord, usual: int) -> int:
    return _AROUND_A_NUMBER if any(map(str.isdigit, word.text)) else usual


def _placed(word: DecodedWord, following: DecodedWord) -> DecodedWord:
    """The first word after a skipped sentence may attend all over that sentence. It was said just before the next."""
    is_stretched = len(word.heard) > _LONGEST_TOKEN * len(word.logprobs) and not any(map(str.isdigit, word.text))
    if not is_stretched or following.heard.start - word.heard.stop < _LEAST_SPEECH:
        return word
    return replace(word, heard=range(following.heard.start - _A_WORD, following.heard.start))


def _same(one: DecodedWord, other: DecodedWord) -> bool:
    first, second = ("".join(filter(str.isalnum, word.text.casefold())) for word in (one, other))
    return first == second
