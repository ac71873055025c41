"""Language codes as data sets and users write them, brought to the ones that Whisper uses."""

import re

_ALIASES = {"cmn": "zh", "fil": "tl", "iw": "he", "jv": "jw", "nb": "no"}


def language_code(tag: str) -> str:
    """The base of a tag: "en-US", "en_us", "EN" and "<|en|>" all give "en"."""
    base = re.split(r"[-_]", tag.strip().strip("<|>").lower())[0]
    return _ALIASES.get(base, base)
