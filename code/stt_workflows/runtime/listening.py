"""Drives a listener from an iterable of blocks."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from numpy.typing import NDArray

from stt_workflows.data.audio import checked_samples
from stt_workflows.data.samples import RATE
from stt_workflows.runtime.listener import Caption, Listener


def captions_of(
    listener: Listener, blocks: Iterable[NDArray[Any]], clock: Callable[[], float] = time.perf_counter
) -> Iterator[Caption]:
    listener.warm_up()
    asked = clock()
    for block in blocks:
        samples = checked_samples(block, listener.endpointer.received)
        listener.note_wait(clock() - asked, len(samples) / RATE)
        for _ in listener.take(samples):
            yield from _due(listener, clock)
        asked = clock()
    listener.flush()
    yield from _due(listener, clock)


def _due(listener: Listener, clock: Callable[[], float]) -> Iterator[Caption]:
    while listener.has_work:
        started = clock()
        caption = listener.step()
        listener.charge(clock() - started)
        if caption:
            yield caption
