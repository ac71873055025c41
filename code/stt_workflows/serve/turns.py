"""One thread runs the model. Its callers take turns, so that each gets an equal share of its time."""

import asyncio
import itertools
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

Result = TypeVar("Result")


@dataclass
class Caller:
    served_s: float = 0
    """The model's time that it has had, on a clock that all share."""


class Turns:
    """Fair queueing: whoever has just had a long turn waits, until the others have had as much."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self._now_s = clock
        self._waiting: queue.PriorityQueue[tuple[float, int, Caller, Callable[[], Any], Future[Any]]]
        self._waiting = queue.PriorityQueue()
        self._arrivals = itertools.count()
        self._clock_s = 0.0
        threading.Thread(target=self._work, name="inference", daemon=True).start()

    async def take(self, caller: Caller, step: Callable[[], Result]) -> Result:
        """If the task is cancelled before its turn, the step never runs."""
        outcome: Future[Result] = Future()
        self._waiting.put((max(caller.served_s, self._clock_s), next(self._arrivals), caller, step, outcome))
        return await asyncio.wrap_future(outcome)

    async def drain(self) -> None:
        """A step may still run for a caller that has left, and the process must not end under it."""
        await self.take(Caller(), lambda: None)

    def _work(self) -> None:
        while True:
            self._run(*self._waiting.get())

    def _run(self, start_s: float, _: int, caller: Caller, step: Callable[[], Any], outcome: Future[Any]) -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        started = self._now_s()
        try:
            try:
                result = step()
            finally:
                taken_s = self._now_s() - started
                caller.served_s = start_s + taken_s
                # It moves on with every turn, or a stream of newcomers would keep the others waiting for ever.
                self._clock_s = max(self._clock_s, start_s) + taken_s / (2 + self._waiting.qsize())
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)
