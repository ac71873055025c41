"""Rules out other languages' scripts: Parakeet cannot be told the language, and may take an accent for Russian."""

from collections.abc import Sequence

import regex

_LATIN_LANGUAGES = "cs da de en es et fi fr hr hu it lt lv mt nl pl pt ro sk sl sv".split()
_OTHER_SCRIPTS = {"bg": "Cyrillic", "ru": "Cyrillic", "uk": "Cyrillic", "el": "Greek"}


def has_other_script(language: str | None) -> bool:
    """Whether the language is written in other letters than Latin ones."""
    return language in _OTHER_SCRIPTS


def tokens_of_other_scripts(labels: Sequence[str], language: str | None, is_strict: bool = False) -> list[int]:
    """Latin letters stay unless it `is_strict`, since every language borrows names in them."""
    if language in _LATIN_LANGUAGES:
        scripts = {"Cyrillic", "Greek"}
    elif language in _OTHER_SCRIPTS:
        scripts = {"Cyrillic", "Greek", "Latin"} if is_strict else {"Cyrillic", "Greek"}
        scripts.remove(_OTHER_SCRIPTS[language])
    else:
        return []
    foreign_letter = regex.compile("|".join(rf"\p{{{script}}}" for script in scripts))
    return [token for token, label in enumerate(labels) if foreign_letter.search(label)]
