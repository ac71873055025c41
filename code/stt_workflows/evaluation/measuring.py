"""Measures models side by side. Each has a process of its own, and they take turns in rounds."""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import psutil

from stt_workflows.data.datasets.recording import Recording
from stt_workflows.errors import InputError, WorkError
from stt_workflows.evaluation.messages import Measurement, ModelOnDevice, TimedTranscript
from stt_workflows.files import MIB
from stt_workflows.progress import TerminalBar
from stt_workflows.runtime.placement import DeviceUnavailableError

StopRule: TypeAlias = Callable[[Sequence[TimedTranscript]], bool]
Measure: TypeAlias = Callable[[Sequence[ModelOnDevice], Sequence[Recording], StopRule | None], list[Measurement]]

_ROUNDS = 8
_MEMORY_PER_SIZE, _MEMORY_BASE_MIB = 4, 400


class ModelProcess:
    """After a failure it ignores requests, and its measurement says what happened."""

    def __init__(self, measured: ModelOnDevice) -> None:
        # Not multiprocessing, whose children would import the caller's script again.
        command = [sys.executable, "-P", "-m", "stt_workflows.evaluation.worker"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._failure: Exception | None = None
        self._model_on_device: ModelOnDevice | None = measured
        self.transcripts: list[TimedTranscript] = []

    def run(self, recordings: Sequence[Recording]) -> None:
        self.transcripts += self.ask(list(recordings)) or []

    def ask(self, work: list[Any]) -> Any:
        if self._model_on_device:
            self._ask(self._model_on_device)
            self._model_on_device = None
        return self._ask(work)

    def measurement(self) -> Measurement:
        stats = self._ask(None)
        if self._failure:
            return Measurement(
                failure=str(self._failure), unavailable=isinstance(self._failure, DeviceUnavailableError)
            )
        return Measurement(transcripts=tuple(self.transcripts), stats=stats)

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError):
            self._process.communicate()

    def _ask(self, request: object) -> Any:
        if self._failure:
            return None
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            reply = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = WorkError(f"Its process ended abruptly, with status {self._process.wait()}.")
        if isinstance(reply, InputError) and not isinstance(reply, DeviceUnavailableError):
            raise reply
        if isinstance(reply, Exception):
            self._failure = reply
            return None
        return reply


def rounds_of(count: int) -> list[range]:
    rounds = min(_ROUNDS, count)
    return [range(count * index // rounds, count * (index + 1) // rounds) for index in range(rounds)]


def measure(
    models: Sequence[ModelOnDevice], recordings: Sequence[Recording], should_stop: StopRule | None
) -> list[Measurement]:
    """`should_stop` sees the last model's transcripts after each round."""
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(contextlib.closing(ModelProcess(each))) for each in models]
        total = len(recordings) * len(processes)
        bar = stack.enter_context(TerminalBar(total=total, desc="Measuring", unit="file"))
        for number, indices in enumerate(rounds_of(len(recordings))):
            for process in processes[:: -1 if number % 2 else 1]:  # neither always goes first
                for index in indices:
                    process.run([recordings[index]])
                    bar.update()
            if should_stop and should_stop(processes[-1].transcripts):
                break
        return [process.measurement() for process in processes]


def groups_that_fit(models: Sequence[ModelOnDevice]) -> Iterator[list[ModelOnDevice]]:
    """As many together as the free memory allows. Only models in one group are compared for speed."""
    free_mib = psutil.virtual_memory().available / MIB
    group: list[ModelOnDevice] = []
    for measured in models:
        needed_mib = sum(_MEMORY_BASE_MIB + _MEMORY_PER_SIZE * each.model.size_mib() for each in [*group, measured])
        if group and needed_mib > free_mib:
            yield group
            group = []
        group.append(measured)
    yield group
