"""What `load` returns: a model that is ready to run. A recogniser transcribes, and a plain graph runs."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from stt_workflows.audio.media_file import file_name
from stt_workflows.audio.reading import Audio, channel_count, check_kind, read_audio, stream_audio
from stt_workflows.audio.samples import Samples
from stt_workflows.cutting.chunk import Chunk, whole_chunk
from stt_workflows.cutting.cutter import Cutter
from stt_workflows.cutting.segmenter import Segmenter
from stt_workflows.cutting.watched_cutter import WatchedCutter
from stt_workflows.devices.placement import Placement
from stt_workflows.errors import InputError
from stt_workflows.hearing.request import Options, Request
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.live.listener import Listener
from stt_workflows.model.folder import Model
from stt_workflows.model.tensors import Feeds
from stt_workflows.resources import resource_folder
from stt_workflows.speakers.embedder import Embedder
from stt_workflows.speakers.labeller import SpeakerLabeller
from stt_workflows.transcribing.transcription import Transcription, merged_channels
from stt_workflows.transcript.notices import Notices
from stt_workflows.transcript.records import Caption, Transcript
from stt_workflows.transcript.speakers import checked_speakers

_NO_SPEAKER_ENCODER = (
    'This package has no speaker encoder. Run its workflow again with a "speaker_model", as in whisper_cpu.json, or '
    "leave out the speakers."
)
_PROBE_SAMPLES = 15_000  # under a second, so that it fits any bucket and needs padding


class LoadedModel(ABC):
    probe_may_not_fit = False
    """True where `probe` has to guess a size that the model takes."""

    def __init__(self, model: Model, placement: Placement) -> None:
        self.model = model
        self.placement = placement

    @property
    def device(self) -> str:
        """The device that really runs the model."""
        return self.placement.device

    @property
    def fallback_reason(self) -> str | None:
        """Why that is not the device that was asked for."""
        return self.placement.fallback_reason

    def transcribe(
        self, audio: Audio, *, track: int | None = None, split_channels: bool = False, **options: Unpack[Options]
    ) -> Transcript:
        """`audio` is a path, a file's bytes, an open binary file, or 16 kHz float samples."""
        check_kind(audio)
        if not split_channels:
            return self.stream(audio, track=track, **options).finish()
        notices = Notices(file_name(audio))
        numbers = range(channel_count(audio, track))
        channels = [stream_audio(audio, notices, track=track, channel=number) for number in numbers]
        return self.as_recogniser().transcribe_channels(channels, notices, **options)

    def stream(self, audio: Audio, *, track: int | None = None, **options: Unpack[Options]) -> Transcription:
        """Like `transcribe`, but iterating over the result yields each segment as soon as it is recognised."""
        check_kind(audio)
        notices = Notices(file_name(audio))
        blocks = stream_audio(audio, notices, track=track)
        return self.as_recogniser().stream_samples(blocks, notices, **options)

    def listen(self, blocks: Iterable[NDArray[Any]], **options: Unpack[Options]) -> Iterator[Caption]:
        """Captions for live audio: 16 kHz float samples, in blocks of any size, as they are recorded."""
        if isinstance(blocks, str | bytes | os.PathLike) or not isinstance(blocks, Iterable):
            raise InputError("`listen` takes an iterable of arrays of samples. For a file, use `stream`.")
        if options.get("timestamps") or options.get("word_times"):
            raise InputError("A caption has only its own start and end. For timestamps and word times, use `stream`.")
        if "track" in options or "split_channels" in options:
            raise InputError("`listen` takes one channel. Call it once for each, or use `transcribe` for a file.")
        is_one_block = isinstance(blocks, np.ndarray) and blocks.ndim == 1
        listener = Listener(self.as_recogniser(), Request.of(options))
        return listener.captions([np.asarray(blocks)] if is_one_block else blocks)

    def run(self, inputs: NDArray[Any] | Mapping[str, NDArray[Any]]) -> Feeds:
        """For a plain graph. Takes the one input, or all by name, and returns the outputs by name."""
        raise InputError(f"{self.model.folder}: this model takes audio. Use `transcribe`.")

    def as_recogniser(self) -> "Recogniser":
        raise InputError(
            f"{self.model.folder}: this is a plain graph, which does not transcribe. Use `run` in Python, or give its "
            "workflow a vocabulary."
        )

    @abstractmethod
    def probe(self) -> NDArray[Any]:
        """Outputs that depend on every graph, for a fixed input. They show whether a pass changed anything."""

    @abstractmethod
    def run_sample(self) -> None:
        """Works on typical input, for a pass that watches the graphs."""


class Recogniser(LoadedModel, SpeechModel):
    """A loaded model that turns audio into text. Threads may share one: they take turns."""

    gives_logits = True
    """False where a library does the search, and shows only its result."""

    def __init__(self, model: Model, placement: Placement) -> None:
        LoadedModel.__init__(self, model, placement)
        SpeechModel.__init__(self, model.manifest.batch_size)
        self.load_speaker_encoder: Callable[[], Embedder] | None = None
        """Whoever opens the package sets it, if there is one to be had."""
        self._speaker_encoder: Embedder | None = None
        self._speaker_encoder_lock = threading.Lock()

    @abstractmethod
    def logits(self, chunk: Chunk) -> NDArray[Any]:
        """Scores that depend on every graph."""

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        """The inputs of the graph that takes the audio, exactly as transcribing gives them. They calibrate it."""
        raise NotImplementedError("this model has no graph to calibrate")

    def own_cutter(self) -> Cutter | None:
        """For a model that ships in another runtime: a new cutter that cuts a recording as an app will there."""
        return None

    def as_recogniser(self) -> Self:
        return self

    def stream_samples(
        self, blocks: Iterable[Samples], notices: Notices | None = None, **options: Unpack[Options]
    ) -> Transcription:
        notices = notices or Notices()
        request = Request.of(options)
        labeller = SpeakerLabeller(self.speaker_encoder(), request.speakers) if request.speakers else None
        if labeller and not self.gives_word_times:
            request = replace(request, timestamps=True)  # the times of its phrases are the next best
        return Transcription(self, self._cutter(notices), blocks, request, notices, labeller)

    def transcribe_channels(
        self, channels: Sequence[Iterable[Samples]], notices: Notices, **options: Unpack[Options]
    ) -> Transcript:
        """If speakers are asked for, each channel is one."""
        speakers = checked_speakers(options.pop("speakers", None))
        if speakers and len(channels) == 1:
            return self.stream_samples(channels[0], notices, **(options | {"speakers": speakers})).finish()
        if speakers not in (None, "auto", len(channels)):
            raise InputError(
                f"With split channels, each channel is one speaker, and this recording has {len(channels)}, not "
                f'{speakers}. Give "auto" for the speakers, or leave the channels together.'
            )
        transcriptions = [self.stream_samples(blocks, notices, **options) for blocks in channels]
        return merged_channels(transcriptions, are_speakers=speakers is not None)

    def speaker_encoder(self) -> Embedder:
        """It is loaded on first use."""
        with self._speaker_encoder_lock:
            if self._speaker_encoder is None:
                if self.load_speaker_encoder is None:
                    raise InputError(_NO_SPEAKER_ENCODER)
                self._speaker_encoder = self.load_speaker_encoder()
            return self._speaker_encoder

    def chunks(self, blocks: Iterable[Samples]) -> Iterator[Chunk]:
        """One recording, cut as transcribing would cut it."""
        return self._cutter(Notices()).chunks(blocks)

    def sample_chunk(self, length: int) -> Chunk:
        """So many samples of speech, repeated if need be."""
        return whole_chunk(np.resize(read_audio(_sample_files()[0]), length))

    def probe(self) -> NDArray[Any]:
        return self.logits(self.sample_chunk(min(self.window, _PROBE_SAMPLES))).copy()

    def run_sample(self) -> None:
        for path in _sample_files()[:3]:
            self.transcribe(path)

    def _cutter(self, notices: Notices) -> Cutter:
        own = self.own_cutter()
        if own:
            return WatchedCutter(own, notices)
        return Segmenter(self.window, self.model.manifest.segmentation, self.overlap, notices)


def _sample_files() -> list[Path]:
    return sorted((resource_folder("sample") / "calibration").iterdir())
