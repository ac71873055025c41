"""Writes Chinese in the characters of a region. Models mix the simplified and the traditional ones."""

import functools
import re
from collections.abc import Sequence
from typing import Any, Literal

from stt_workflows.errors import InputError
from stt_workflows.transcript.languages import language_code

Script = Literal["t2s", "s2t", "s2tw", "s2hk"]
"""OpenCC's name for the conversion."""

CHINESE_LANGUAGES = ("zh", "yue")
# A tag may name both a script and a region, as in zh-Hans-HK, so the simplified script comes first.
_SCRIPTS: dict[str, Script] = {
    "hans": "t2s",
    "simplified": "t2s",
    "tw": "s2tw",
    "taiwan": "s2tw",
    "hk": "s2hk",
    "mo": "s2hk",
    "hant": "s2t",
    "traditional": "s2t",
    "cn": "t2s",
    "china": "t2s",
    "sg": "t2s",
    "my": "t2s",
}


def script_of(tags: Sequence[str]) -> Script | None:
    """The script that these language tags ask for, if any. Raises InputError if it cannot be written."""
    asked: dict[Script, str] = {}
    for tag in tags:
        parts = re.findall(r"[a-z]+", tag.lower())
        scripts = [script for name, script in _SCRIPTS.items() if name in parts]
        if scripts and language_code(tag) in CHINESE_LANGUAGES:
            asked[scripts[0]] = tag
    if len(asked) > 1:
        raise InputError(f"{' and '.join(asked.values())} are written in different characters. Give one of them.")
    for script in asked:
        _converter(script)  # so that a missing library is reported before any work
    return next(iter(asked), None)


def in_script(words: Sequence[str], script: Script) -> list[str]:
    """The words are converted together, since one character may have several forms, depending on its neighbours."""
    text = "".join(words)
    converted: str = _converter(script).convert(text)
    if len(converted) != len(text):
        return [_converter(script).convert(word) for word in words]
    converted_words = []
    for word in words:
        converted_words.append(converted[: len(word)])
        converted = converted[len(word) :]
    return converted_words


@functools.cache
def _converter(script: Script) -> Any:
    try:
        import opencc
    except ModuleNotFoundError:
        raise InputError(
            "Writing Chinese in a region's characters needs OpenCC: pip install opencc. Or give the language as zh, "
            "which keeps the model's own characters."
        ) from None
    return opencc.OpenCC(script)
