"""The process that runs one model on one device. It takes pickled requests on standard input."""

import logging
import os
import pickle
import sys
import time
from collections.abc import Iterator, Sequence

from stt_workflows.data.audio import Samples
from stt_workflows.data.datasets.recording import Recording
from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.evaluation.machine import peak_rss_mib
from stt_workflows.evaluation.messages import ModelOnDevice, ProcessStats, TimedOutputs, TimedTranscript
from stt_workflows.model.tensors import Feeds
from stt_workflows.runtime.loading import load_model


class TimedModel:
    def __init__(self, measured: ModelOnDevice) -> None:
        started = time.perf_counter()
        self._model = load_model(measured.model, measured.accelerator, measured.threads)
        self._open_s = time.perf_counter() - started
        self._decoding_s = 0.0
        self._is_warm = False

    def measure(self, work: Sequence[Recording | Feeds]) -> list[TimedTranscript | TimedOutputs]:
        return [self._transcribe(each) if isinstance(each, Recording) else self._run(each) for each in work]

    def stats(self) -> ProcessStats:
        placement = self._model.placement
        return ProcessStats(
            device=placement.device,
            runtime=placement.runtime,
            fallback_reason=placement.fallback_reason,
            load_s=round(self._open_s + placement.compile_s, 2),
            peak_rss_mib=round(peak_rss_mib()),
        )

    def _run(self, feeds: Feeds) -> TimedOutputs:
        self._model.run(feeds)  # warm-up
        started = time.perf_counter()
        outputs = self._model.run(feeds)
        return TimedOutputs(list(outputs.values()), 1000 * (time.perf_counter() - started))

    def _transcribe(self, recording: Recording) -> TimedTranscript:
        """Graphs load on first use. A run that loaded one was a warm-up, and is made again."""
        recogniser = self._model.as_recogniser()
        if not self._is_warm:
            next(iter(recogniser.stream_samples(recording.blocks(), language=recording.language)), None)
            self._is_warm = True
        compiled_s, self._decoding_s, started = recogniser.placement.compile_s, 0.0, time.perf_counter()
        transcript = recogniser.stream_samples(self._timed(recording.blocks()), language=recording.language).finish()
        if recogniser.placement.compile_s > compiled_s:
            return self._transcribe(recording)
        return TimedTranscript(
            hypothesis=transcript.text,
            language=transcript.language,
            duration_s=transcript.duration,
            latency_ms=max(0.01, round(1000 * (time.perf_counter() - started - self._decoding_s), 2)),
            flags=tuple(sorted({segment.flag for segment in transcript.segments if segment.flag})),
        )

    def _timed(self, blocks: Iterator[Samples]) -> Iterator[Samples]:
        """The file is streamed, as it is for users, but the clock runs from decoded samples to text."""
        while True:
            started = time.perf_counter()
            block = next(blocks, None)
            self._decoding_s += time.perf_counter() - started
            if block is None:
                return
            yield block


def serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints must not reach the pipe
    logging.getLogger("stt_workflows.runtime").setLevel(logging.ERROR)  # the report says it, once
    model: TimedModel
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except (EOFError, KeyboardInterrupt):
            return
        reply: object = None
        try:
            if isinstance(request, ModelOnDevice):
                model = TimedModel(request)
            else:
                reply = model.stats() if request is None else model.measure(request)
        except InputError as error:
            reply = error
        except Exception as error:  # it costs one row of the report
            reply = WorkError(one_line(error))
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve()
