"""Progress, on standard error. Bars are drawn only on a terminal."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
_LINE_EVERY_S = 20


class TerminalBar(tqdm):  # type: ignore[type-arg]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options.update(disable=None, leave=False)
        super().__init__(*arguments, **options)


class Progress(TerminalBar):
    """For long work. Without a terminal, as in CI, it logs a line now and then."""

    def __init__(self, label: str, total: int | None, unit: str = "file") -> None:
        super().__init__(desc=label, total=total, unit=unit)
        self._label = label
        self._done = 0
        self._logged_at = time.monotonic()

    def advance(self) -> None:
        self.update()
        self._done += 1
        if self.disable and time.monotonic() - self._logged_at > _LINE_EVERY_S:
            logging.getLogger(__name__).info("      %s: %d of %s", self._label, self._done, self.total or "?")
            self._logged_at = time.monotonic()


def track(items: Iterable[Item], label: str, unit: str, total: int | None = None) -> Iterator[Item]:
    with Progress(label, len(items) if isinstance(items, Sized) else total, unit) as progress:
        for item in items:
            yield item
            progress.advance()
