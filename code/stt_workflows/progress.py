"""Progress bars. They go to standard error, and only when that is a terminal."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def track(items: Iterable[Item], label: str, unit: str, total: int | None = None) -> Iterable[Item]:
    return tqdm(items, desc=label, unit=unit, total=total, disable=None, leave=False)
