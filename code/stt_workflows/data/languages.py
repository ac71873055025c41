"""Language codes as data sets and users write them, brought to the ones that Whisper uses."""

import re

_ALIASES = {"cmn": "zh", "fil": "tl", "iw": "he", "jv": "jw", "nb": "no"}
_NAMES = (
    "arabic:ar bengali:bn cantonese:yue catalan:ca chinese:zh czech:cs danish:da dutch:nl english:en finnish:fi "
    "french:fr german:de greek:el hebrew:he hindi:hi hungarian:hu indonesian:id italian:it japanese:ja korean:ko "
    "mandarin:zh norwegian:no persian:fa polish:pl portuguese:pt romanian:ro russian:ru spanish:es swahili:sw "
    "swedish:sv tamil:ta thai:th turkish:tr ukrainian:uk urdu:ur vietnamese:vi bulgarian:bg croatian:hr "
    "estonian:et latvian:lv lithuanian:lt maltese:mt slovak:sk slovenian:sl"
)
_ALIASES.update(re.findall(r"(\w+):(\w+)", _NAMES))


def language_code(tag: str) -> str:
    """The base of a tag: "en-US", "en_us", "EN", "English" and "<|en|>" all give "en"."""
    base = re.split(r"[-_]", tag.strip().strip("<|>").lower())[0]
    return _ALIASES.get(base, base)
