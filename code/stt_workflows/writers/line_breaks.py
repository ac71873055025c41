"""Where text may be broken, and how wide it is on a screen."""

import functools
import itertools
import unicodedata
from typing import Any

import budoux
import regex

from stt_workflows.transcript.text import LONGEST_UNIT, is_unspaced, text_units

LINE_COLUMNS = LONGEST_UNIT  # the usual width of a subtitle

# Japanese is known by its kana, so it comes before Chinese.
_PARSERS_BY_SCRIPT = {
    r"[\p{Hiragana}\p{Katakana}]": budoux.load_default_japanese_parser,
    r"\p{Han}": budoux.load_default_simplified_chinese_parser,
    r"\p{Thai}": budoux.load_default_thai_parser,
}


def display_width(text: str) -> int:
    """Combining marks take no column, and Chinese characters two."""
    columns = 0
    for character in text:
        if unicodedata.category(character) not in ("Mn", "Me", "Cf"):
            columns += 2 if unicodedata.east_asian_width(character) in "WF" else 1
    return columns


def break_points(text: str) -> list[int]:
    """The indices at which a line may begin: those of words or, in a script without spaces, of short phrases."""
    unit_ends = list(itertools.accumulate(len(unit) for unit in text_units(text)))
    unit_starts = [0, *unit_ends][:-1]
    phrase_starts = _phrase_starts(text)
    points: list[int] = []
    for start in unit_starts:
        is_inside_phrase = phrase_starts is not None and start not in phrase_starts and text[start] != " "
        is_phrase_too_wide = bool(points) and display_width(text[points[-1] : start]) >= LINE_COLUMNS // 2
        if not is_inside_phrase or is_phrase_too_wide:
            points.append(start)
    return points


def lines_of(text: str) -> list[str]:
    """One line, or two of about equal width. A space is the better break wherever it leaves both short enough."""
    points = break_points(text)[1:]
    if display_width(text) <= LINE_COLUMNS or not points:
        return [text]

    def wider_line(point: int) -> int:
        return max(display_width(text[:point]), display_width(text[point:].lstrip()))

    fitting = [point for point in points if wider_line(point) <= LINE_COLUMNS]
    at_spaces = [point for point in fitting if text[point] == " "]
    best = min(at_spaces or fitting or points, key=wider_line)
    return [*lines_of(text[:best]), *lines_of(text[best:].lstrip())]


def _phrase_starts(text: str) -> set[int] | None:
    """By BudouX's small model of the language. None for a script that it has no model of."""
    if not any(is_unspaced(character) for character in set(text)):
        return None
    for script in _PARSERS_BY_SCRIPT:
        if regex.search(script, text):
            phrases = _parser(script).parse(text)
            return {0, *itertools.accumulate(len(phrase) for phrase in phrases)}
    return None


@functools.cache
def _parser(script: str) -> Any:
    return _PARSERS_BY_SCRIPT[script]()
