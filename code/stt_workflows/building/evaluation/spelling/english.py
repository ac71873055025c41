"""English: Whisper's normaliser, and what it lacks for telephone numbers, times of day and signs."""

import functools
import re
from collections.abc import Callable

_HOUR = r"([01]?\d|2[0-4])"
_MINUTES = r"([0-5]\d)"
_HALF_OF_DAY = r"\s*[ap]\.? ?m\b"
_BEFORE_A_TIME = r"\b(at|by|from|until|till|before|after|around|it's) "
_AN_AMOUNT = r"\s*(%|percent|per cent|dollars|euros|pounds|million|billion)"
_BEFORE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\bo\.?k\b\.?", "okay"),
        (r"\balright\b", "all right"),
        (r"\((\d+|(?:[^()\s]+ ){2}[^()]+)\)", r" \1 "),  # Whisper's drops all in brackets: an area code or an aside too
        (r"(?<![\w.,])[-\u2212](?=[$€£]?\d)", "minus "),
        (r"(?<![\w.,])\+(?=\d)", "plus "),
        (rf"(?<![\d.,$€£]){_HOUR}\.{_MINUTES}(?={_HALF_OF_DAY})", r"\1:\2"),
        (rf"{_BEFORE_A_TIME}{_HOUR}\.{_MINUTES}\b(?!\.\d|{_AN_AMOUNT})", r"\1 \2:\3"),
        (r"(?<=\d):00\b|\s+o'? ?clock\b", ""),
    ]
]
_RANGE = re.compile(r"(?<![\d.,:\-\u2013])([1-9]\d?|(?:19|20)\d\d)[-\u2013](\d\d?|(?:19|20)\d\d)\b(?!-)")
_DOTTED_NUMBER = re.compile(r"\d+(\.\d+){2,}")
_LEADING_ZEROS = re.compile(r"(?<![\w.,])0+(?=\d)")
_ONE = re.compile(r"\bone\b")
_ENDLESS_NUMBER = re.compile(r"\d{1000}")  # a model's loop, which Python would refuse to read as a number
_DIGITS = re.compile(r"[+-]?\d+")


def leaderboard_words(text: str) -> list[str]:
    """Whisper's normaliser alone, which the Open ASR Leaderboard uses."""
    text = _ENDLESS_NUMBER.sub(r"\g<0> ", text.replace("\u2019", "'"))
    return _whispers_normaliser()(text).split()


def standard_words(text: str) -> list[str]:
    text = text.lower().replace("\u2019", "'")
    for pattern, replacement in _BEFORE:
        text = pattern.sub(replacement, text)
    text = _RANGE.sub(lambda ends: f"{ends[1]} to {ends[2]}" if int(ends[1]) < int(ends[2]) else ends[0], text)
    text = _DOTTED_NUMBER.sub(lambda found: found[0].replace(".", " "), text)
    text = _LEADING_ZEROS.sub(lambda found: "zero " * len(found[0]), text)
    return _with_numbers_joined(leaderboard_words(text))


def _with_numbers_joined(words: list[str]) -> list[str]:
    """Nothing that is said tells 555 0123 from 5550123, or "9 a.m." from "9 am"."""
    joined: list[str] = []
    for word in words:
        word = _ONE.sub("1", word)  # Whisper's spells out every lone 1, even in "+1" and "1.5"
        if joined and _continues(joined, word):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def _continues(before: list[str], word: str) -> bool:
    if word == "m":
        return len(before) > 1 and before[-1] in ("a", "p") and before[-2].isdecimal()
    return word.isdecimal() and bool(_DIGITS.fullmatch(before[-1]))


@functools.cache
def _whispers_normaliser() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer()
    return normaliser
