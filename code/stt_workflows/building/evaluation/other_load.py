"""Keeps other programs' work out of the timings. A round that they disturb is timed again, or there are no timings."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator

import psutil

from stt_workflows.cores import allowed_processors, usable_cores

# On two cores, a program that keeps one of them busy doubles a model's time. A quarter of that is the most allowed.
_MOST_CORES_TAKEN = 0.25
_MOST_SHARE_TAKEN = 0.1  # of the model's cores, where they are many
_CLOCK_ERROR_S = 0.04  # the system counts processor time in ticks of 10 to 16 ms
_REPEATS = 3
_PATIENCE_S = 10
_GLANCE_S = 0.5

log = logging.getLogger(__name__)


class OtherLoad:
    """What other programs take, from now on, of the processors that this process may use."""

    def __init__(self) -> None:
        self._started_s = time.monotonic()
        self._before_s = _others_cpu_s()

    def percent(self) -> float:
        available_s = (time.monotonic() - self._started_s) * len(allowed_processors())
        return round(min(100, max(0, 100 * (_others_cpu_s() - self._before_s) / max(available_s, 1e-9))))

    def disturbs(self, threads: int | None) -> bool:
        """Whether they have taken more than the processors that a model with so many threads leaves free."""
        needed = threads or usable_cores()
        spare = max(0, len(allowed_processors()) - needed)
        harmless = spare + max(_MOST_CORES_TAKEN, _MOST_SHARE_TAKEN * needed)
        taken_s = _others_cpu_s() - self._before_s
        return taken_s > harmless * (time.monotonic() - self._started_s) + _CLOCK_ERROR_S


class Rounds:
    """Notes in which rounds a model's turn was disturbed."""

    def __init__(self, threads: int | None) -> None:
        self._threads = threads
        self.disturbed: set[int] = set()

    @contextlib.contextmanager
    def turn(self, number: int) -> Iterator[None]:
        """Each turn is watched by itself: a fast model's is too short to show in its round."""
        load = OtherLoad()
        yield
        if load.disturbs(self._threads):
            self.disturbed.add(number)

    def repeat_disturbed(self, run_round: Callable[[int], None]) -> None:
        """Only while the machine is quiet, so that one that stays busy costs no more work."""
        for _ in range(_REPEATS):
            for number in sorted(self.disturbed):
                if not self._wait_for_quiet():
                    return
                log.info("Other programs disturbed round %d, so it is timed again.", number + 1)
                self.disturbed.remove(number)
                run_round(number)

    def _wait_for_quiet(self) -> bool:
        for _ in range(round(_PATIENCE_S / _GLANCE_S)):
            load = OtherLoad()
            time.sleep(_GLANCE_S)
            if not load.disturbs(self._threads):
                return True
        return False


def _others_cpu_s() -> float:
    """`steal` is what other virtual machines have taken."""
    processors = psutil.cpu_times(percpu=True)
    allowed = [processors[number] for number in allowed_processors() if number < len(processors)]
    all_s = sum(getattr(each, kind, 0) for each in allowed for kind in ("user", "system", "nice", "steal"))
    ours_s = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            ours_s += sum(process.cpu_times()[:4])  # with the children that have ended
    return all_s - ours_s
