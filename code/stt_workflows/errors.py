"""The two kinds of failure that users see, and the wording that their messages share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the file, the place in it and the remedy. Exit status 2."""


class WorkError(RuntimeError):
    """The input was fine and the work failed. Exit status 1."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest known one or, with none near, the choices."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f'Did you mean "{by_lower_case[nearest[0]]}"?'
    if not by_lower_case:
        return "None is defined."
    names = sorted(by_lower_case.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def one_line(error: BaseException) -> str:
    """A library's exception on one line, without the C++ locations that OpenVINO stacks up."""
    lines = [line.strip() for line in str(error).splitlines()]
    own = [line for line in lines if line and not line.startswith("Exception from ")]
    return " ".join(own)[:500] or type(error).__name__
