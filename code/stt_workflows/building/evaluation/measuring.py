"""Measures models side by side. Each has a process of its own, and they take turns in rounds."""

import contextlib
import math
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import psutil

from stt_workflows.building.children import child_environment
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.evaluation.messages import Measurement, ModelOnDevice, TimedTranscript
from stt_workflows.building.evaluation.other_load import OtherLoad, Rounds
from stt_workflows.devices.placement import DeviceUnavailableError
from stt_workflows.errors import InputError, WorkError
from stt_workflows.files import MIB
from stt_workflows.progress import Progress

StopRule: TypeAlias = Callable[[Sequence[TimedTranscript]], bool]
Measure: TypeAlias = Callable[[Sequence[ModelOnDevice], Sequence[Recording], StopRule | None], list[Measurement]]

_ROUNDS = 8
_SAMPLE_RECORDINGS = (3, 16)
_SAMPLE_S = 180
_MEMORY_PER_SIZE = 4
_MEMORY_BASE_MIB = 400
# PyTorch's threads spin while they wait for the next operation. Once another program has taken a core from one of
# them, the others spin in its way, and all is several times slower. A short spin is as fast on an idle machine.
_SHORT_SPINS = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "1"}


class ModelProcess:
    """After a failure it ignores requests, and its measurement says what happened."""

    def __init__(self, measured: ModelOnDevice) -> None:
        # Not multiprocessing, whose children would import the caller's script again.
        command = [sys.executable, "-P", "-m", "stt_workflows.building.evaluation.worker"]
        self._watched = contextlib.ExitStack()
        environment = _SHORT_SPINS | self._watched.enter_context(child_environment())
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self._failure: Exception | None = None
        self._to_load: ModelOnDevice | None = replace(measured, known={})
        self._known = measured.known
        self.transcripts: list[TimedTranscript] = []

    def transcribe(self, recording: Recording) -> list[TimedTranscript]:
        """One transcript, or none after a failure."""
        known = self._known.get((recording.place, recording.name))
        return [known] if known else self.ask([recording.unpacked()]) or []

    def transcript_of(self, recording: Recording) -> TimedTranscript:
        """For a caller that cannot go on after a failure."""
        found = self.transcribe(recording)
        if not found:
            raise WorkError(self.measurement().failure)
        return found[0]

    def repeat_after_fallback(self, recordings: Sequence[Recording]) -> None:
        """What the device did before it failed is done again on the fallback, so that a row is one device's."""
        devices = [each.device for each in self.transcripts if each.latency_ms]
        for index, each in enumerate(self.transcripts):
            if each.latency_ms and each.device != devices[-1]:
                self.transcripts[index : index + 1] = self.transcribe(recordings[index]) or [each]

    def ask(self, work: list[Any]) -> Any:
        if self._to_load:
            self._ask(self._to_load)
            self._to_load = None
        return self._ask(work)

    def measurement(self) -> Measurement:
        self.ask([])  # it is not loaded yet if all its texts were known
        stats = self._ask(None)
        if self._failure:
            return Measurement(
                failure=str(self._failure), unavailable=isinstance(self._failure, DeviceUnavailableError)
            )
        return Measurement(transcripts=tuple(self.transcripts), stats=stats)

    def close(self) -> None:
        self._process.kill()
        with self._watched, contextlib.suppress(OSError):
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
    edges = [count * index // rounds for index in range(1, rounds + 1)]
    return [range(start, stop) for start, stop in zip([0, *edges], edges, strict=False)]


def measure(
    models: Sequence[ModelOnDevice], recordings: Sequence[Recording], should_stop: StopRule | None
) -> list[Measurement]:
    """`should_stop` sees the last model's transcripts after each round."""
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(contextlib.closing(ModelProcess(each))) for each in models]
        progress = stack.enter_context(Progress("Measuring", len(recordings) * len(processes)))
        other_load = OtherLoad()
        rounds = Rounds(models[0].threads)
        parts = rounds_of(len(recordings))

        def run_round(number: int) -> None:
            for process in processes[:: -1 if number % 2 else 1]:  # neither always goes first
                with rounds.turn(number):
                    for index in parts[number]:
                        is_new = index >= len(process.transcripts)
                        process.transcripts[index : index + 1] = process.transcribe(recordings[index])
                        if is_new:
                            progress.advance()

        for number in range(len(parts)):
            run_round(number)
            if should_stop and should_stop(processes[-1].transcripts):
                break
        was_loading_disturbed = 0 in rounds.disturbed
        rounds.repeat_disturbed(run_round)
        for process in processes:
            process.repeat_after_fallback(recordings)
        percent = other_load.percent()
        return [under_load(each.measurement(), percent, was_loading_disturbed, rounds) for each in processes]


def under_load(measurement: Measurement, percent: float, was_loading_disturbed: bool, rounds: Rounds) -> Measurement:
    """Without the timings that other programs have spoilt. A model is loaded only once, in the first round."""
    if measurement.stats is None:
        return measurement
    load_s = None if was_loading_disturbed else measurement.stats.load_s
    measurement = measurement.changed(stats=measurement.stats.changed(other_load_percent=percent, load_s=load_s))
    return measurement.without_timings() if rounds.disturbed else measurement


def timing_sample(durations_s: Sequence[float]) -> list[int]:
    """The indices of a few recordings, evenly spread, for when timing all would take too long."""
    fitting = math.ceil(_SAMPLE_S * len(durations_s) / max(sum(durations_s), 1))
    count = min(len(durations_s), max(_SAMPLE_RECORDINGS[0], min(_SAMPLE_RECORDINGS[1], fitting)))
    middles = [2 * index + 1 for index in range(count)]  # of equal parts, in halves of a part
    return [middle * len(durations_s) // (2 * count) for middle in middles]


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
