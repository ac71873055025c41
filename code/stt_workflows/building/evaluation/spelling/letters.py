"""Letter case, scripts and marks that writers of one language use in more than one way."""
# ruff: noqa: RUF001 (letters that look like Latin ones are its subject)

import functools
import unicodedata
from collections.abc import Callable, Mapping

import regex

_TAGS = regex.compile(r"[<\[][^<>\[\]]*[>\]]|\p{Cf}")
_PUNCTUATION = regex.compile(r"[\p{P}\p{S}]")
_OPTIONAL_MARKS = regex.compile(r"[\u064b-\u0652\u0670\u0640\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7]")  # vowel points
_DOTLESS_I = str.maketrans("Iİ", "ıi")
_SERBIAN_LATIN = "a b v g d đ e ž z i j k l lj m n nj o p r s t ć u f h c č dž š".split()
_SAME_LETTERS: dict[str, Mapping[int, int | str]] = {
    "ar": str.maketrans("أإآٱ", "اااا"),
    "be": str.maketrans("ё", "е"),
    "fa": str.maketrans("يك", "یک"),
    "ro": str.maketrans("şţ", "șț"),
    "ru": str.maketrans("ё", "е"),
    "sr": str.maketrans(dict(zip("абвгдђежзијклљмнњопрстћуфхцчџш", _SERBIAN_LATIN, strict=True))),
}
_CHINESE = ("zh", "yue")
_CHINESE_NUMERALS = str.maketrans("〇两幺", "零二一")  # digits do not tell which of two words was said


def without_tags(text: str) -> str:
    return _TAGS.sub("", unicodedata.normalize("NFKC", text))


def words_in(text: str) -> list[str]:
    """Unlike Whisper's basic normaliser it keeps combining marks, which are often vowels."""
    return _PUNCTUATION.sub(" ", text).split()


def lower_case(text: str, language: str | None) -> str:
    return (text.translate(_DOTLESS_I) if language in ("tr", "az") else text.replace("İ", "i")).lower()


def in_one_spelling(text: str, language: str | None) -> str:
    """Of text in lower case."""
    if language in _CHINESE:
        return _to_simplified()(text).translate(_CHINESE_NUMERALS)
    folded = unicodedata.normalize("NFC", text.casefold())  # ß is SS in capitals
    return _OPTIONAL_MARKS.sub("", folded).translate(_SAME_LETTERS.get(language or "", {}))


@functools.cache
def _to_simplified() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert
