"""Cuts segments into subtitle cues that there is time to read."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stt_workflows.transcript.records import Segment, Word
from stt_workflows.transcript.text import ends_clause, is_unspaced
from stt_workflows.writers.line_breaks import LINE_COLUMNS, break_points, display_width
from stt_workflows.writers.paragraphs import speaker_label

# Common subtitling practice: at most two lines, on screen for 1 to 7 s.
_MOST_COLUMNS = 76  # less than two full lines, since they break between words
_SHORTEST_S = 1.0
_LONGEST_S = 7.0
_LEAST_DURATION_S = 0.01  # players refuse a cue of no length
_LONGEST_JOINED_PAUSE_S = 1.0
_CLAUSE_BONUS = LINE_COLUMNS / 3  # a cue may be so many columns off its share, to end with a clause


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str
    label: str = ""
    """What stands before the text to say whose it is, such as "Speaker A: "."""
    speaker: str | None = None
    channel: int | None = None


class CueWriter:
    """Holds each cue back until the next is known, since a brief one needs more time, or must join that one."""

    def __init__(self) -> None:
        self._held: Cue | None = None

    def feed(self, segment: Segment) -> list[Cue]:
        """Returns the cues that are complete."""
        complete = []
        for cue in _cues_of(segment):
            if self._held is None:
                self._held = cue
            elif _should_join(self._held, cue):
                self._held = _joined(self._held, cue)
            else:
                may_overlap = cue.channel != self._held.channel
                complete.append(_lengthened(self._held, math.inf if may_overlap else cue.start))
                self._held = cue
        return complete

    def finish(self, recording_s: float) -> list[Cue]:
        held = self._held
        self._held = None
        return [_lengthened(held, recording_s)] if held else []


def _should_join(first: Cue, second: Cue) -> bool:
    """Whether one of two cues would only flash, and both fit into one."""
    first_has_no_room = second.start - first.start < _SHORTEST_S
    is_second_brief = second.end - second.start < _SHORTEST_S / 2
    is_close = second.start - first.end < _LONGEST_JOINED_PAUSE_S
    if first.label != second.label or not (first_has_no_room or (is_second_brief and is_close)):
        return False
    both = _joined(first, second)
    return display_width(both.label + both.text) <= _MOST_COLUMNS and both.end - both.start <= _LONGEST_S


def _joined(first: Cue, second: Cue) -> Cue:
    space = "" if is_unspaced(second.text[0]) else " "
    return replace(first, end=second.end, text=first.text + space + second.text)


def _lengthened(cue: Cue, latest_end: float) -> Cue:
    """A brief cue stays on screen into the pause after it."""
    readable_end = min(cue.start + _SHORTEST_S, latest_end)
    return replace(cue, end=max(cue.end, readable_end, cue.start + _LEAST_DURATION_S))


def _cues_of(segment: Segment) -> Iterator[Cue]:
    units = _timed_units(segment)
    label = speaker_label(segment)
    while units:
        count = _units_in_first_cue(units, _MOST_COLUMNS - display_width(label))
        start = units[0].start
        end = min(units[count - 1].end, start + _LONGEST_S)
        text = "".join(unit.text for unit in units[:count])
        yield Cue(start, end, text.strip(), label, segment.speaker, segment.channel)
        units = units[count:]


def _units_in_first_cue(units: Sequence[Word], most_columns: int) -> int:
    """The cues should be of about equal length, and end after punctuation where there is some."""
    all_columns = sum(display_width(unit.text) for unit in units)
    duration_s = units[-1].end - units[0].start
    cue_count = max(1, math.ceil(all_columns / most_columns), math.ceil(duration_s / _LONGEST_S))
    if cue_count == 1:
        return len(units)
    costs: dict[int, float] = {}  # of ending the cue after each count of units
    columns = 0
    for count, unit in enumerate(units, 1):
        columns += display_width(unit.text)
        if columns > most_columns or unit.end - units[0].start > _LONGEST_S:
            break
        costs[count] = abs(columns - all_columns / cue_count)
        if ends_clause(unit.text):
            costs[count] -= _CLAUSE_BONUS
        elif unit.text.endswith("."):  # an abbreviation belongs to the word after it
            costs[count] += _MOST_COLUMNS
    return min(costs, key=costs.__getitem__, default=1)


def _timed_units(segment: Segment) -> list[Word]:
    """The parts of the text that no cue may break, each with the space before it."""
    text = " ".join(re.sub(r"[\x00-\x1f]", " ", segment.text).split())
    letter_times = _letter_times(segment.words or [Word(segment.start, segment.end, text)])
    units = []
    letters_before = 0
    for start, end in itertools.pairwise([*break_points(text), len(text)]):
        unit = text[start:end]
        first = min(letters_before, len(letter_times) - 1)
        letters_before += len(unit.replace(" ", ""))
        last = min(letters_before, len(letter_times)) - 1
        units.append(Word(letter_times[first].start, letter_times[last].end, unit))
    return units


def _letter_times(words: Sequence[Word]) -> list[Word]:
    """Each word's time, shared out among its characters."""
    timed = []
    for word in words:
        letters = "".join(word.text.split())
        letter_s = (word.end - word.start) / max(1, len(letters))
        for index, letter in enumerate(letters):
            timed.append(Word(word.start + index * letter_s, word.start + (index + 1) * letter_s, letter))
    return timed
