"""The process that runs one model on one device. It takes pickled requests on standard input."""

import functools
import logging
import os
import pickle
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.evaluation.machine import peak_rss_mib
from stt_workflows.building.evaluation.messages import (
    ModelOnDevice,
    ProcessStats,
    TimedOutputs,
    TimedTranscript,
)
from stt_workflows.building.evaluation.records import MEASURED_BY_US, Replay
from stt_workflows.building.evaluation.replay import replay
from stt_workflows.building.evaluation.speaker_scoring import labelled_words
from stt_workflows.devices.placement import Placement
from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.hearing.request import Request
from stt_workflows.loading.family import Family, SourceModel
from stt_workflows.loading.loaded_model import LoadedModel
from stt_workflows.loading.packages import load_model, load_unchecked
from stt_workflows.loading.speaker_encoder import load_speaker_encoder
from stt_workflows.model.tensors import Feeds
from stt_workflows.transcript.notices import Notices
from stt_workflows.transcript.records import Transcript
from stt_workflows.version import __version__

_WARM_UP_S = 5


class TimedModel:
    def __init__(self, measured: ModelOnDevice) -> None:
        started = time.perf_counter()
        model = measured.model
        self._options: dict[str, Any] = dict(measured.options)
        self._splits_channels = self._options.pop("split_channels", False)
        self._track = self._options.pop("track", None)
        self._source: SourceModel | None = None
        libraries = measured.source_libraries
        if libraries:
            self._placement = Placement(model.folder, measured.accelerator, measured.threads)
            self._source = Family.of(model).load_source(model, self._placement)
            self._implementation = getattr(self._source, "implementation", f"{libraries[0]} {version(libraries[0])}")
        else:
            self._model = _loaded(measured)
            self._placement = self._model.placement
            self._implementation = f"{MEASURED_BY_US} {__version__}"
        self._open_s = time.perf_counter() - started - self._placement.compile_s
        self._decoding_s = 0.0
        self._is_warm = False
        self._is_replayed = measured.is_replayed

    def measure(self, work: Sequence[Recording | Feeds]) -> list[TimedTranscript | TimedOutputs]:
        timed = self._untimed if self._placement.is_emulated else self._timed
        return [timed(each) if isinstance(each, Recording) else self._run(each) for each in work]

    def stats(self) -> ProcessStats:
        return ProcessStats(
            device=self._placement.device,
            runtime=self._placement.runtime,
            implementation=self._implementation,
            fallback_reason=self._placement.fallback_reason,
            load_s=round(self._open_s + self._placement.compile_s, 2),
            peak_rss_mib=round(peak_rss_mib()),
        )

    def _run(self, feeds: Feeds) -> TimedOutputs:
        self._model.run(feeds)  # warm-up
        target = self._placement.target
        started = time.perf_counter()
        outputs = self._model.run(feeds)
        if self._placement.target != target:
            return self._run(feeds)
        return TimedOutputs(list(outputs.values()), 1000 * (time.perf_counter() - started), self._placement.device)

    def _untimed(self, recording: Recording) -> TimedTranscript:
        transcript = self._transcribe(recording)
        return TimedTranscript(hypothesis=transcript.text, language=transcript.language, duration_s=transcript.duration)

    def _timed(self, recording: Recording) -> TimedTranscript:
        """Graphs load on first use. A run that loaded one was a warm-up, and is made again."""
        if not self._is_warm:
            self._transcribe(replace(recording, duration_s=min(_WARM_UP_S, recording.duration_s or _WARM_UP_S)))
            self._is_warm = True
        compiled_s = self._placement.compile_s
        self._decoding_s = 0.0
        started = time.perf_counter()
        transcript = self._transcribe(recording)
        if self._placement.compile_s > compiled_s:
            return self._timed(recording)
        return TimedTranscript(
            hypothesis=transcript.text,
            language=transcript.language,
            duration_s=transcript.duration,
            latency_ms=max(0.01, round(1000 * (time.perf_counter() - started - self._decoding_s), 2)),
            flags=tuple(sorted({notice.kind for notice in transcript.notices if notice.is_warning})),
            device=self._placement.device,
            segments=tuple(
                (each.start, each.end, len(each.text))
                for segment in transcript.segments
                for each in segment.words or [segment]
            ),
            labelled_words=labelled_words(transcript),
            live=self._replayed(recording) if self._is_replayed else None,
        )

    def _replayed(self, recording: Recording) -> Replay:
        """The file is decoded first, which a microphone would not cost. A run that loaded a graph is made again."""
        options: Any = self._options | {"language": recording.language, "timestamps": False, "word_times": False}
        options.pop("speakers", None)
        blocks = list(recording.blocks(None, self._track, Notices(is_quiet=True)))
        compiled_s = self._placement.compile_s
        found = replay(self._model.as_recogniser(), blocks, Request.of(options))
        return self._replayed(recording) if self._placement.compile_s > compiled_s else found

    def _transcribe(self, recording: Recording) -> Transcript:
        options: Any = self._options | {"language": recording.language}
        notices = Notices(recording.name)
        channels = range(recording.channel_count(self._track)) if self._splits_channels else [None]
        blocks = [self._off_the_clock(recording.blocks(each, self._track, notices)) for each in channels]
        if self._source:
            samples = np.concatenate([np.zeros(0, np.float32), *blocks[0]])
            return Transcript(*self._source(samples, Request.of(options)), (), len(samples) / RATE)
        if self._splits_channels:
            return self._model.as_recogniser().transcribe_channels(blocks, notices, **options)
        return self._model.as_recogniser().stream_samples(blocks[0], notices, **options).finish()

    def _off_the_clock(self, blocks: Iterator[Samples]) -> Iterator[Samples]:
        """The file is streamed, as it is for users, but the clock runs from decoded samples to text.

        It does not stop while the model's other threads go on working.
        """
        while True:
            started = _idle_clock()
            block = next(blocks, None)
            self._decoding_s += max(0, _idle_clock() - started)
            if block is None:
                return
            yield block


def _loaded(measured: ModelOnDevice) -> LoadedModel:
    model = measured.model
    accelerator = measured.accelerator
    threads = measured.threads
    if measured.is_emulated:  # the known answer would cost it a minute, and its clips say more
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # an emulator prints its own settings
        return load_unchecked(model, Placement(model.folder, accelerator, threads, is_emulated=True))[0]
    loaded = load_model(model, accelerator, threads)
    if measured.speaker_encoder:
        load = functools.partial(load_speaker_encoder, measured.speaker_encoder, loaded.placement)
        loaded.as_recogniser().load_speaker_encoder = load
    return loaded


def _idle_clock() -> float:
    """Seconds, less those that the other threads have worked."""
    return time.perf_counter() - (time.process_time() - time.thread_time())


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
