"""A loaded model that turns audio into text."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import read_audio
from stt_workflows.data.chunk import Chunk
from stt_workflows.data.notices import Notice, Notices
from stt_workflows.data.samples import Samples
from stt_workflows.data.segmentation import Segmenter
from stt_workflows.errors import InputError
from stt_workflows.model.folder import Model
from stt_workflows.model.tensors import Feeds
from stt_workflows.resources import resource_folder
from stt_workflows.runtime.live_decoder import LiveDecoder
from stt_workflows.runtime.loaded_model import LoadedModel
from stt_workflows.runtime.placement import Placement
from stt_workflows.runtime.request import Options, Request
from stt_workflows.runtime.transcript import Segment
from stt_workflows.runtime.transcription import Transcription

Decoded: TypeAlias = Segment | Notice | None

_PROBE_SAMPLES = 15_000  # under a second, so that it fits any bucket and needs padding


class Decoder(ABC):
    """Turns the chunks of one recording into text, as they arrive."""

    @abstractmethod
    def feed(self, chunks: Sequence[Chunk]) -> Iterator[Decoded]:
        """What is ready. It yields None before it runs the model again, so that others get a turn."""

    def finish(self) -> Iterable[Decoded]:
        """What it still holds when the recording ends."""
        return ()


class Recogniser(LoadedModel):
    """Threads may share one: they take turns."""

    window: int
    """The most samples that the model takes at once."""
    overlap = 0
    """How many samples of each neighbour a chunk should hold."""
    gives_logits = True
    """False where a library does the search, and shows only its result."""
    takes_prompt = True
    takes_keywords = False
    detects_language = False
    """Whether it honours a request's `prompt`, its `keywords`, and its `languages`. Otherwise they are refused."""

    def __init__(self, model: Model, placement: Placement) -> None:
        super().__init__(model, placement)
        self.lock = threading.Lock()
        self.batch_size = model.manifest.batch_size
        """How many chunks are decoded at once. It may change between steps."""

    @abstractmethod
    def accept(self, request: Request) -> Request:
        """The request with the model's defaults filled in. Raises InputError for what it cannot do."""

    def checked(self, request: Request) -> Request:
        if request.keywords and not self.takes_keywords:
            raise InputError(
                "This package cannot boost keywords, since its library does the search. Leave them out, or use a "
                "package such as that of whisper_cpu.json."
            )
        if request.languages and not self.detects_language:
            raise InputError("This model does not detect languages. Give one language, or none.")
        return self.accept(request)

    @abstractmethod
    def decoder(self, request: Request) -> Decoder: ...

    def live_decoder(self, request: Request) -> LiveDecoder:
        return LiveDecoder(self, request)

    @abstractmethod
    def logits(self, chunk: Chunk) -> NDArray[Any]:
        """Scores that depend on every graph."""

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        """The inputs of the graph that takes the audio, exactly as transcribing gives them. They calibrate it."""
        raise NotImplementedError("this model has no graph to calibrate")

    def as_recogniser(self) -> Self:
        return self

    def stream_samples(
        self, blocks: Iterable[Samples], notices: Notices | None = None, **options: Unpack[Options]
    ) -> Transcription:
        return Transcription(self, blocks, Request.of(options), notices or Notices())

    def segmenter(self, notices: Notices | None = None) -> Segmenter:
        return Segmenter(self.window, self.model.manifest.segmentation, self.overlap, notices)

    def chunks(self, blocks: Iterable[Samples]) -> Iterator[Chunk]:
        """One recording, cut as transcribing would cut it."""
        return self.segmenter().chunks(blocks)

    def sample_chunk(self, length: int) -> Chunk:
        """So many samples of speech, repeated if need be."""
        return Chunk(np.resize(read_audio(_sample_files()[0]), length), 0, range(length), range(length))

    def probe(self) -> NDArray[Any]:
        return self.logits(self.sample_chunk(min(self.window, _PROBE_SAMPLES))).copy()

    def run_sample(self) -> None:
        for path in _sample_files()[:3]:
            self.transcribe(path)


def _sample_files() -> list[Path]:
    return sorted((resource_folder("sample") / "calibration").iterdir())
