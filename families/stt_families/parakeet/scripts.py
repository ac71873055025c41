"""Rules out other languages' scripts: Parakeet cannot be told the language, and may take an accent for Russian."""

import functools
import re

_LATIN = "cs da de en es et fi fr hr hu it lt lv mt nl pl pt ro sk sl sv".split()
_GREEK, _CYRILLIC = "\u0370-\u03ff\u1f00-\u1fff", "\u0400-\u04ff"
# Latin letters stay, since every language borrows names in them.
_RULED_OUT = dict.fromkeys(_LATIN, _GREEK + _CYRILLIC) | dict.fromkeys(("bg", "ru", "uk"), _GREEK) | {"el": _CYRILLIC}


@functools.lru_cache(maxsize=32)
def tokens_of_other_scripts(labels: tuple[str, ...], language: str | None) -> tuple[int, ...]:
    if language not in _RULED_OUT:
        return ()
    foreign = re.compile(f"[{_RULED_OUT[language]}]")
    return tuple(token for token, label in enumerate(labels) if foreign.search(label))
