"""What a family of models, such as Whisper, provides. A new family is one module and one line here."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from stt_workflows.data.segmentation import Chunk
from stt_workflows.errors import InputError
from stt_workflows.model.folder import Model
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.transcript import Segment

Feeds: TypeAlias = dict[str, NDArray[Any]]

_FAMILIES = {
    "whisper": "stt_workflows.runtime.whisper.family:Whisper",
    "ctc": "stt_workflows.runtime.ctc.family:Ctc",
}


@dataclass(frozen=True)
class Request:
    """What the caller asked of one transcription."""

    language: str | None = None
    task: str | None = None
    prompt: str | None = None
    beams: int | None = None
    timestamps: bool = False
    word_times: bool = False
    max_new_tokens: int | None = None


class Family(ABC):
    window: int
    """The most samples that the model takes at once."""
    hearing_role: str
    """The role of the graph that takes the audio."""
    context: int = 0
    """How many samples of each neighbour a chunk should overlap."""

    def __init__(self, model: Model, backend: Backend) -> None:
        self.model = model
        self.backend = backend

    @abstractmethod
    def accept(self, request: Request) -> Request:
        """The request with the model's defaults filled in. Raises InputError for what it cannot do."""

    @abstractmethod
    def detect_language(self, chunks: Sequence[Chunk]) -> str | None:
        """The language of a recording, from its first chunks of speech."""

    @abstractmethod
    def transcribe(self, batches: Iterator[Sequence[Chunk]], request: Request) -> Iterator[list[Segment]]:
        """The segments of one recording, as one list for each batch of its chunks."""

    @abstractmethod
    def probe(self, chunk: Chunk) -> NDArray[Any]:
        """Logits that depend on every graph, for checking that a pass changed nothing."""

    @abstractmethod
    def calibration_feeds(self, chunk: Chunk) -> Feeds:
        """The inputs of the graph that hears the audio, exactly as transcribing would give them."""


def open_family(model: Model, backend: Backend) -> Family:
    name = model.manifest.family
    if name not in _FAMILIES:
        raise InputError(f'{model.folder}: a model of the family "{name}" does not transcribe.')
    module, _, class_name = _FAMILIES[name].partition(":")
    family: Family = getattr(importlib.import_module(module), class_name)(model, backend)
    return family
