"""A split as the `datasets` library writes it: "test", "test[:100]", "train[10%:20%]" or "dev+test"."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from stt_workflows.errors import InputError

Item = TypeVar("Item")
_PART = re.compile(r"([^\[\]+]+?)\s*(?:\[\s*(-?\d+%?)?\s*:\s*(-?\d+%?)?\s*\])?")
# The names under which `datasets` finds each of its three usual splits.
_ALIKE = (("train", "training"), ("validation", "valid", "dev", "val"), ("test", "testing", "eval", "evaluation"))


@dataclass(frozen=True)
class SplitPart:
    name: str | None
    start: str | None = None
    stop: str | None = None

    def sliced(self, items: Iterable[Item]) -> Iterable[Item]:
        bounds = (self.start, self.stop)
        if all(bound is None or bound.isdecimal() for bound in bounds):  # so the rest need not be read
            return islice(items, *(bound and int(bound) for bound in bounds))  # type: ignore[arg-type]
        listed = list(items)
        return listed[slice(*(_index(bound, len(listed)) for bound in bounds))]


def parts_of(split: str | None) -> Iterator[SplitPart]:
    for text in split.split("+") if split else ():
        if not (found := _PART.fullmatch(text.strip())):
            raise InputError(f'The split "{split}" cannot be read. Write it like test, test[:100] or dev+test[:10%].')
        yield SplitPart(*found.groups())
    if not split:
        yield SplitPart(None)


def usual_split(text: str) -> str | None:
    """The one of train, validation and test that a file's or a folder's name stands for."""
    words = re.split(r"[-._ 0-9/]+", text.lower())
    return next((names[0] for names in _ALIKE if set(names) & set(words)), None)


def matching(split: str, names: Iterable[str]) -> str | None:
    """That very name or, failing that, its only synonym, as "dev" is of "validation"."""
    by_lower_case = {name.lower(): name for name in names}
    alike = next((each for each in _ALIKE if split.lower() in each), ())
    synonyms = [by_lower_case[name] for name in alike if name in by_lower_case]
    return by_lower_case.get(split.lower()) or (synonyms[0] if len(synonyms) == 1 else None)


def _index(bound: str | None, count: int) -> int | None:
    if bound is None:
        return None
    return round(int(bound[:-1]) * count / 100) if bound.endswith("%") else int(bound)
