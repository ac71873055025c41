"""Where two lists of words part, and where those words stand in the text as it was written and in time."""

import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from stt_workflows.building.evaluation.messages import TimedTranscript
from stt_workflows.building.evaluation.spelling.normalisers import Normaliser

_WRITTEN = {"word": regex.compile(r"\S+"), "character": regex.compile(r"\S[\p{P}\p{S}]*")}


@dataclass(frozen=True)
class Difference:
    """One place where two lists of words part."""

    expected: range
    found: range

    @property
    def growth(self) -> int:
        return len(self.found) - len(self.expected)


def differences(expected: Sequence[str], found: Sequence[str]) -> list[Difference]:
    """One matching word does not end a place: a "the" in a lost sentence often pairs up with another."""
    places: list[Difference] = []
    for part in Levenshtein.opcodes(expected, found):
        if part.tag != "equal":
            starts = part.src_start, part.dest_start
            if places and starts[0] - places[-1].expected.stop <= 1:
                starts = places[-1].expected.start, places.pop().found.start
            places.append(Difference(range(starts[0], part.src_end), range(starts[1], part.dest_end)))
    return places


class Alignment:
    """Finds, for some words of one list, the words of another that stand for them."""

    def __init__(self, expected: Sequence[str], found: Sequence[str]) -> None:
        self._parts = list(Levenshtein.opcodes(expected, found))
        self._ends = [part.src_end for part in self._parts]
        self._found_length = len(found)

    def is_matched(self, position: int) -> bool:
        index = bisect.bisect_right(self._ends, position)
        return index < len(self._parts) and self._parts[index].tag == "equal"

    def counterpart(self, span: range) -> range:
        """With the words that the other list adds at either end."""
        start = 0
        if span.start:
            word_before = span.start - 1
            start = self._position(word_before)
            if self._is_kept(word_before):
                start += 1
        return range(start, max(start, self._position(span.stop)))

    def _position(self, position: int) -> int:
        index = bisect.bisect_right(self._ends, position)
        if index == len(self._parts):
            return self._found_length
        part = self._parts[index]
        return min(part.dest_end, part.dest_start + position - part.src_start)

    def _is_kept(self, position: int) -> bool:
        return self._parts[bisect.bisect_right(self._ends, position)].tag != "delete"


class WrittenText:
    """A text with its normalised words. Several of those may come from one written word, or one from several."""

    def __init__(self, text: str, normaliser: Normaliser) -> None:
        self.text = text
        self.words = normaliser.split(text)
        written = list(_WRITTEN[normaliser.unit].finditer(text))
        self._starts = [each.start() for each in written] + [len(text)]
        # For each gap between normalised words that is a gap between written words too: the first and last such gap.
        self._gaps = {0: (0, 0)}
        for gap, written_gap in _shared_gaps(self.words, [_split_alone(normaliser, each[0]) for each in written]):
            first_gap = self._gaps[gap][0] if gap in self._gaps else written_gap
            self._gaps[gap] = (first_gap, written_gap)

    def has_gap_at(self, position: int) -> bool:
        return position in self._gaps

    def characters(self, span: range) -> range:
        """Of the whole written words that hold these words."""
        start = next(gap for gap in range(max(0, span.start), -1, -1) if gap in self._gaps)
        stop = min(span.stop, len(self.words))
        while stop < len(self.words) and stop not in self._gaps:
            stop += 1
        first = self._starts[self._gaps[start][1]]
        last = self._starts[self._gaps[stop][0]]
        return range(first, max(first, last))

    def quote(self, span: range) -> str:
        characters = self.characters(span)
        return self.text[characters.start : characters.stop].strip()


@functools.lru_cache(maxsize=65_536)
def _split_alone(normaliser: Normaliser, written_word: str) -> list[str]:
    return normaliser.split_once(written_word)


def _shared_gaps(words: Sequence[str], one_by_one: Sequence[Sequence[str]]) -> Iterator[tuple[int, int]]:
    """Pairs of a gap among `words` and one among the written words, each of which was also normalised alone."""
    written_gaps: dict[int, list[int]] = {}
    for index, position in enumerate(itertools.accumulate(map(len, one_by_one), initial=0)):
        written_gaps.setdefault(position, []).append(index)
    joined = [word for own in one_by_one for word in own]
    for match in Levenshtein.opcodes(words, joined).as_matching_blocks():  # the last one is the end of both
        for step in range(match.size + 1):
            yield from ((match.a + step, each) for each in written_gaps.get(match.b + step, ()))


class Clock:
    """When the characters of a transcript were said. Within a segment, time is taken to go with the characters."""

    def __init__(self, transcript: TimedTranscript) -> None:
        self._length = len(transcript.hypothesis)
        self._duration_s = transcript.duration_s
        segments = transcript.segments or ((0, transcript.duration_s, self._length),)
        counts = np.array([count for _, _, count in segments])
        space = (self._length - counts.sum()) / max(1, len(segments) - 1)
        starts = np.cumsum(counts + space) - counts - space
        self._characters = np.stack([starts, starts + counts], axis=1).ravel()
        self._times_s = np.array([time for start, end, _ in segments for time in (start, end)])

    def span_s(self, characters: range) -> tuple[float, float]:
        """From the end of the word before them to the start of the word after them."""
        before, after = np.interp([characters.start - 1, characters.stop], self._characters, self._times_s)
        start_s = 0.0 if characters.start == 0 and not characters else float(before)
        end_s = self._duration_s if characters.start >= self._length else float(after)
        return round(min(start_s, end_s), 1), round(max(start_s, end_s), 1)
