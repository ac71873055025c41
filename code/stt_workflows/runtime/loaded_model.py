"""What `load` returns."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import Audio, channel_count, check_kind, stream_audio
from stt_workflows.data.media_file import file_name
from stt_workflows.data.notices import Notices
from stt_workflows.errors import InputError
from stt_workflows.model.folder import Model
from stt_workflows.model.tensors import Feeds
from stt_workflows.runtime.listener import Caption, Listener
from stt_workflows.runtime.listening import captions_of
from stt_workflows.runtime.placement import Placement
from stt_workflows.runtime.request import Options, Request
from stt_workflows.runtime.transcript import Transcript
from stt_workflows.runtime.transcription import Transcription, merged_channels

if TYPE_CHECKING:
    from stt_workflows.runtime.recogniser import Recogniser


class LoadedModel(ABC):
    """A model that is ready to run. A recogniser transcribes, and a plain graph runs; each refuses the other."""

    probe_may_not_fit = False
    """True where `probe` has to guess a size that the model takes."""

    def __init__(self, model: Model, placement: Placement) -> None:
        self.model, self.placement = model, placement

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
        channels = [
            stream_audio(audio, notices, track=track, channel=index) for index in range(channel_count(audio, track))
        ]
        return merged_channels([self.as_recogniser().stream_samples(each, notices, **options) for each in channels])

    def stream(self, audio: Audio, *, track: int | None = None, **options: Unpack[Options]) -> Transcription:
        check_kind(audio)
        notices = Notices(file_name(audio))
        return self.as_recogniser().stream_samples(stream_audio(audio, notices, track=track), notices, **options)

    def listen(self, blocks: Iterable[NDArray[Any]], **options: Unpack[Options]) -> Iterator[Caption]:
        """Captions for live audio: 16 kHz float samples, in blocks of any size, as they are recorded."""
        if isinstance(blocks, str | bytes | os.PathLike) or not isinstance(blocks, Iterable):
            raise InputError("`listen` takes an iterable of arrays of samples. For a file, use `stream`.")
        if options.get("timestamps") or options.get("word_times"):
            raise InputError("A caption has only its own start and end. For timestamps and word times, use `stream`.")
        if {"track", "split_channels"} & options.keys():
            raise InputError("`listen` takes one channel. Call it once for each, or use `transcribe` for a file.")
        listener = Listener(self.as_recogniser(), Request.of(options))
        return captions_of(listener, [blocks] if isinstance(blocks, np.ndarray) and blocks.ndim == 1 else blocks)

    def run(self, inputs: NDArray[Any] | Mapping[str, NDArray[Any]]) -> Feeds:
        """Takes the one input, or all by name. Returns the outputs by name."""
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
