"""Numbers in languages other than English: as digits where text2num reads the language, and else as CLDR's words."""

import functools
import re

from text_to_num import alpha2digit
from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import NoRuleForNumberError

from stt_workflows.transcript.languages import UNSPACED_LANGUAGES

_READ_BY_TEXT2NUM = ("da", "de", "es", "fr", "it", "nl", "pt")
_WITH_DECIMAL_POINT = UNSPACED_LANGUAGES | {"fil", "he", "hi", "ko", "ms", "mt", "ne", "sw", "ta"}
_PER_CENT = {
    "cs": "procent", "da": "procent", "de": "prozent", "es": "por ciento", "fr": "pour cent", "it": "per cento",
    "ja": "パーセント", "ko": "퍼센트", "nl": "procent", "pl": "procent", "pt": "por cento", "ro": "la sută",
    "ru": "процентов", "sv": "procent", "uk": "відсотків",
}  # fmt: skip
_LONGEST_SPELT = 13  # digits: a longer number is read out one by one
_DECIMAL_MARK = "\u02bc"  # a letter, so that it is not taken for punctuation
_MINUS = re.compile(r"(?<![\da-z\u0430-\u044f.,])[-\u2212](?=\d)")
_TELEPHONE_NUMBER = re.compile(r"\d{7,}(?<!0000)(?!\d)")
_NUMBER = re.compile(r"(\d+)(?:[.,](\d+))?")


def in_one_form(text: str, language: str | None) -> str:
    """Of text in lower case. Without rules for the language, digits stay digits."""
    if language in UNSPACED_LANGUAGES:
        text = _TELEPHONE_NUMBER.sub(lambda number: " ".join(number[0]), text)
    text = _without_thousands_separators(text, language)
    engine = None if language is None else _engine(language)
    if language is None or engine is None:
        return re.sub(r"(?<=\d)[.,](?=\d)", _DECIMAL_MARK, _MINUS.sub(" minus ", text))
    minus = _spelt(engine, -5).replace(_spelt(engine, 5), "")
    text = _MINUS.sub(f" {minus} ", text)
    if language in _READ_BY_TEXT2NUM:
        return _as_digits(_with_per_cent(text, language), language, engine)
    text = _with_per_cent(text, language)
    if language in ("zh", "yue"):
        text = re.sub(r"\d{4}(?=\s*年)", lambda year: _one_by_one(engine, year[0]), text)
    return _NUMBER.sub(lambda number: f" {_as_words(engine, language, number[1], number[2])} ", text)


def _without_thousands_separators(text: str, language: str | None) -> str:
    separators = "," if language in _WITH_DECIMAL_POINT else ". '\u2019"
    grouped = rf"(?<![\d.,])[1-9]\d{{0,2}}([{separators}])\d{{3}}(\1\d{{3}})*(?!\d)"
    return re.sub(grouped, lambda number: number[0].replace(number[1], ""), text)


def _with_per_cent(text: str, language: str) -> str:
    if language in ("zh", "yue"):
        return re.sub(r"(?<![\d.])([\d.]+)\s*%", r"百分之\1", text)
    return text.replace("%", f" {_PER_CENT.get(language, '')} ")


def _as_digits(text: str, language: str, engine: RbnfEngine) -> str:
    """A lone word for one stays a word, since it is most often the article."""
    text = alpha2digit(text, language, 2)
    text = re.sub(r"(?<=\d)[.:]00\b", "", text)  # the full hour
    text = re.sub(r"(?<=\d)[.,:](?=\d)", _DECIMAL_MARK, text)
    text = re.sub(r"(?<=\d)[\s,./-]+(?=\d)", "", text)  # nothing that is said tells how digits are grouped
    return re.sub(r"\b[01]\b", lambda digit: _spelt(engine, int(digit[0])), text)


def _as_words(engine: RbnfEngine, language: str, whole: str, fraction: str | None) -> str:
    has_leading_zero = len(whole) > 1 and int(whole[0]) == 0
    if has_leading_zero or len(whole) > _LONGEST_SPELT:
        words = _one_by_one(engine, whole)
    else:
        words = _spelt(engine, int(whole))
    if fraction is None:
        return words
    if language not in _WITH_DECIMAL_POINT:
        return f"{words} {_DECIMAL_MARK} {_as_words(engine, language, fraction, None)}"
    point = _spelt(engine, "3.5").replace(_spelt(engine, 3), "").replace(_spelt(engine, 5), "")
    return f"{words} {point} {_one_by_one(engine, fraction)}"


def _one_by_one(engine: RbnfEngine, digits: str) -> str:
    return " ".join(_spelt(engine, int(digit)) for digit in digits)


@functools.lru_cache(maxsize=4096)
def _spelt(engine: RbnfEngine, number: int | str) -> str:
    try:
        return engine.format_number(number).text.replace("\u200b", "").lower()
    except NoRuleForNumberError:
        return str(number)


@functools.cache
def _engine(language: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None
