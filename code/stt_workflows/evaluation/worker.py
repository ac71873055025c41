"""The process that runs one model on one device. It takes pickled requests on standard input."""

import logging
import os
import pickle
import sys
import time
from collections.abc import Iterator, Sequence

from stt_workflows.data.audio import Samples
from stt_workflows.data.datasets.recording import Recording
from stt_workflows.errors import InputError, WorkError, gist
from stt_workflows.evaluation.machine import peak_rss_mib
from stt_workflows.evaluation.trials import Contender, Footprint, GraphTrial, Trial
from stt_workflows.runtime.backends import open_backend
from stt_workflows.runtime.family import Feeds, open_family
from stt_workflows.runtime.graph.runner import GraphRunner
from stt_workflows.runtime.recogniser import Recogniser


class Stopwatch:
    def __init__(self, contender: Contender) -> None:
        started = time.perf_counter()
        model = contender.model
        self._backend = open_backend(model, contender.accelerator, contender.threads)
        if model.manifest.family == "graph":
            self._runner = GraphRunner(model, self._backend)
        else:
            self._recogniser = Recogniser(open_family(model, self._backend))
        self._open_s = time.perf_counter() - started
        self._decoding_s = 0.0
        self._is_warm = False

    def measure(self, work: Sequence[Recording | Feeds]) -> list[Trial | GraphTrial]:
        return [self._warm_trial(each) if isinstance(each, Recording) else self._graph_trial(each) for each in work]

    def footprint(self) -> Footprint:
        return Footprint(
            device=self._backend.device,
            runtime=self._backend.runtime,
            fallback_reason=self._backend.fallback_reason,
            load_s=round(self._open_s + self._backend.compile_s, 2),
            peak_rss_mib=round(peak_rss_mib()),
        )

    def _graph_trial(self, feeds: Feeds) -> GraphTrial:
        self._runner.run(feeds)  # warm-up
        started = time.perf_counter()
        outputs = self._runner.run(feeds)
        return GraphTrial(list(outputs.values()), 1000 * (time.perf_counter() - started))

    def _warm_trial(self, recording: Recording) -> Trial:
        """Graphs load on first use. A run that loaded one was a warm-up, and is made again."""
        while True:
            compiled_s = self._backend.compile_s
            trial = self._trial(recording, warm_up=not self._is_warm)
            if self._is_warm and self._backend.compile_s == compiled_s:
                return trial
            self._is_warm = True

    def _trial(self, recording: Recording, warm_up: bool) -> Trial:
        self._decoding_s = 0.0
        started = time.perf_counter()
        transcription = self._recogniser.stream_samples(self._timed(recording.blocks()), language=recording.language)
        if warm_up:
            next(transcription.steps, None)
            return Trial(hypothesis="", language=None, duration_s=0, latency_ms=0)
        transcript = transcription.finish()
        return Trial(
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
    stopwatch: Stopwatch
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except (EOFError, KeyboardInterrupt):
            return
        reply: object = None
        try:
            if isinstance(request, Contender):
                stopwatch = Stopwatch(request)
            else:
                reply = stopwatch.footprint() if request is None else stopwatch.measure(request)
        except InputError as error:
            reply = error
        except Exception as error:  # it costs one row of the report
            reply = WorkError(gist(error))
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve()
