"""Progress bars. They go to standard error, and only when that is a terminal."""

from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


class TerminalBar(tqdm):  # type: ignore[type-arg]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options.update(disable=None, leave=False)
        super().__init__(*arguments, **options)


def track(items: Iterable[Item], label: str, unit: str, total: int | None = None) -> Iterable[Item]:
    return TerminalBar(items, desc=label, unit=unit, total=total)
