"""How a keyword may be spelt, and how much help it gets. Each family's search looks for these spellings."""

import logging
import string
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from stt_workflows.plugin import InputError

_LONGEST_ACRONYM = 4
# In natural logarithms: how much worse a keyword may fit. A short one resembles too many other words to get much.
_BONUS_FOR_A_LETTER = 2.0
_LEAST_BONUS = 1.0
_MOST_BONUS = 16.0
_LETTERS_WITHOUT_BONUS = 3
_LETTERS_IN_AN_IDEOGRAPH = 3

CanWrite = Callable[[str], bool]

log = logging.getLogger("stt_workflows.runtime")


def spellings(keyword: str, can_write: CanWrite) -> list[str]:
    """The ways for a model to write the keyword, best first. Empty if it has none.

    A model that lacks some of its characters gets it in the other letter case, or without hyphens and accents.
    """
    for form in _simpler_forms(keyword):
        for choices in (_usual_cases(form), [form.lower()], [form.upper()]):
            writable = [spelling for spelling in choices if can_write(spelling)]
            if writable:
                return writable
    return []


def has_own_case(keyword: str) -> bool:
    """A list that is all in one case says nothing of how its names are written."""
    is_shouted = keyword.isupper() and len(keyword) > _LONGEST_ACRONYM
    return not keyword.islower() and not is_shouted


def bonus_for(keyword: str) -> float:
    letters = 0
    for character in keyword:
        if unicodedata.east_asian_width(character) == "W":
            letters += _LETTERS_IN_AN_IDEOGRAPH
        elif character.isalpha():
            letters += 1
    bonus = _BONUS_FOR_A_LETTER * (letters - _LETTERS_WITHOUT_BONUS)
    return min(_MOST_BONUS, max(_LEAST_BONUS, bonus))


def check_spellings(keywords: Sequence[str], can_write: CanWrite) -> None:
    """Warns of the keywords that the model cannot write. If that is all of them, it raises InputError."""
    unspelt = [keyword for keyword in keywords if not spellings(keyword, can_write)]
    if not unspelt:
        return
    problem = f'The model\'s letters cannot spell "{unspelt[0]}"'
    if len(unspelt) > 1:
        problem += f" and {len(unspelt) - 1} more"
    remedy = "Write keywords as they are spoken, with numbers in words."
    if len(unspelt) == len(keywords):
        raise InputError(f"{problem}. {remedy}")
    log.warning("%s, which stay unboosted. %s", problem, remedy)


def _usual_cases(keyword: str) -> list[str]:
    """As it is given, and as it opens a sentence."""
    cases = [keyword, keyword[:1].upper() + keyword[1:]]
    if not has_own_case(keyword):
        cases += [keyword.lower(), string.capwords(keyword)]
    return list(dict.fromkeys(cases))


def _simpler_forms(keyword: str) -> Iterable[str]:
    as_words = keyword.replace("-", " ").replace("/", " ")
    decomposed = unicodedata.normalize("NFKD", as_words)
    bare = "".join(character for character in decomposed if character.isalnum() or character in " '")
    forms = [keyword, as_words, bare, bare.replace("'", "")]
    return dict.fromkeys(" ".join(form.split()) for form in forms)
