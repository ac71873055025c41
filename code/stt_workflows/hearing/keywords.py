"""The names and terms that a user expects in the speech."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from stt_workflows.errors import InputError
from stt_workflows.files import read_text

MOST_KEYWORDS = 5000
LONGEST_KEYWORD = 100
_LIMIT_MIB = 1
_SEPARATOR = r"[;\t\N{FULLWIDTH COMMA}\N{IDEOGRAPHIC COMMA}]|(?<!\d),|,(?!\d{3})"  # not the comma in 1,000
_QUOTED = r'"(?P<straight>(?:[^"]|"")*)"|\u201c(?P<curly>[^\u201c\u201d]*)\u201d'
_CELL = re.compile(rf" *(?:(?:{_QUOTED}) *|(?P<bare>.*?))(?:{_SEPARATOR}|$)")
_BULLET = re.compile(r"^[-*\N{BULLET}]\s+")
_QUOTES = '"\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK} '


def checked_keywords(keywords: Iterable[str] | None) -> tuple[str, ...]:
    """In their order, without blanks and repeats."""
    listed = list(keywords or ())
    if isinstance(keywords, str) or not all(isinstance(each, str) for each in listed):
        raise InputError('The keywords should be a list of strings, as in ["Grignard", "Knob Noster"].')
    found = tuple(dict.fromkeys(filter(None, map(_plain, listed))))
    if len(found) > MOST_KEYWORDS:
        raise InputError(f"There are {len(found)} keywords, and the limit is {MOST_KEYWORDS}. Keep the likeliest.")
    for keyword in found:
        if len(keyword) > LONGEST_KEYWORD:
            raise InputError(
                f'The keyword "{keyword[:30]}..." is over the limit of {LONGEST_KEYWORD} characters. '
                "Give a word or a phrase."
            )
    return found


def keywords_in(text: str) -> list[str]:
    """One word or phrase a line. A spreadsheet's cells, and a list with commas, are taken one by one."""
    keywords: list[str] = []
    for line in map(str.strip, text.split("\n")):
        if not line.startswith(("#", "sep=")):
            keywords += map(_cell_text, _CELL.finditer(_BULLET.sub("", line)))
    return keywords


def _cell_text(cell: re.Match[str]) -> str:
    """What stands in quotation marks is one keyword, even with a comma or a # in it."""
    if cell["straight"] is not None:
        return cell["straight"].replace('""', '"')
    return cell["curly"] or (cell["bare"] or "").strip(_QUOTES)


def read_keywords(path: Path) -> list[str]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Write the keywords into a text file, and give its path.")
    keywords: list[str] = []
    for number, line in enumerate(read_text(path, _LIMIT_MIB).split("\n"), 1):
        try:
            if "\0" in line:
                raise InputError("This is not text. Save the file as UTF-8.")
            keywords += checked_keywords(keywords_in(line))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    try:
        if not keywords:
            raise InputError("There are no keywords in it. Write one word or phrase a line.")
        return list(checked_keywords(keywords))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _plain(keyword: str) -> str:
    """As models write it: accents composed, a straight apostrophe, single spaces, and nothing invisible."""
    text = unicodedata.normalize("NFC", keyword).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = re.sub("[\ufeff\u200b\xad\x1a]", "", text)
    return " ".join(text.split()) if any(map(str.isalnum, text)) else ""
