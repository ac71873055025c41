"""How speakers are asked for, and what they are called."""

import string
from numbers import Integral
from typing import Literal, TypeAlias

from stt_workflows.errors import InputError

MOST_SPEAKERS = 26
Speakers: TypeAlias = Literal["auto"] | int
"""How many there are, or "auto" to find that out."""


def checked_speakers(given: object) -> Speakers | None:
    """Also takes the text of a command line or a form."""
    if given is None:
        return None
    text = str(given).strip().lower() if isinstance(given, str | Integral) else ""
    if text == "auto":
        return "auto"
    if text in map(str, range(1, MOST_SPEAKERS + 1)):
        return int(text)
    raise InputError(f'speakers is {given!r:.40}. Give "auto", or their number, from 1 to {MOST_SPEAKERS}.')


def speaker_name(number: int) -> str:
    """A for 0, and so on. A recording with very many channels goes on with AA."""
    earlier, letter = divmod(number, len(string.ascii_uppercase))
    return (speaker_name(earlier - 1) if earlier else "") + string.ascii_uppercase[letter]
