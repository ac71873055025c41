"""A split as the `datasets` library writes it: "test", "test[:100]", "train[10%:20%]" or "dev+test"."""

import re
from collections.abc import Collection, Iterable, Iterator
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
            start = int(self.start) if self.start else None
            stop = int(self.stop) if self.stop else None
            return islice(items, start, stop)
        listed = list(items)
        return listed[slice(*(_index(bound, len(listed)) for bound in bounds))]


def parts_of(split: str | None) -> Iterator[SplitPart]:
    for text in split.split("+") if split else ():
        found = _PART.fullmatch(text.strip())
        if not found:
            raise InputError(f'The split "{split}" cannot be read. Write it like test, test[:100] or dev+test[:10%].')
        yield SplitPart(*found.groups())
    if not split:
        yield SplitPart(None)


def usual_split(text: str) -> str | None:
    """The one of train, validation and test that a file's or a folder's name stands for."""
    words = re.split(r"[-._ 0-9/]+", text.lower())
    return next((names[0] for names in _ALIKE if set(names) & set(words)), None)


def matching(split: str, names: Iterable[str]) -> str | None:
    """That very name, in any case and with any separators, or else its only synonym, as "dev" is of "validation"."""
    by_spelling = {_spelling(name): name for name in names}
    alike = next((each for each in _ALIKE if split.lower() in each), ())
    synonyms = [by_spelling[name] for name in alike if name in by_spelling]
    only_synonym = synonyms[0] if len(synonyms) == 1 else None
    return by_spelling.get(_spelling(split)) or only_synonym


def named_after(split: str, names: Collection[str]) -> str | None:
    """Or else the only one that holds the split's name, as "test_manifest" does."""
    holding = [name for name in names if matching(split, [usual_split(name) or ""])]
    only_holder = holding[0] if len(holding) == 1 else None
    return matching(split, names) or only_holder


def are_same(one: str, other: str) -> bool:
    return _spelling(one) == _spelling(other)


def _spelling(name: str) -> str:
    return re.sub(r"[-_. ]", ".", name.lower())


def _index(bound: str | None, count: int) -> int | None:
    if bound is None:
        return None
    if bound.endswith("%"):
        return round(int(bound[:-1]) * count / 100)
    return int(bound)
