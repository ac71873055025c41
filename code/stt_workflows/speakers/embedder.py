"""All that labelling asks of a speaker encoder. A family's `SpeakerEncoder` provides it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stt_workflows.audio.samples import Samples

Embeddings: TypeAlias = NDArray[np.float32]
"""[clips, width]."""


@dataclass(frozen=True)
class SpeakerThresholds:
    """What clustering goes by. They depend on the encoder, and docs/speakers.md says how ours were chosen."""

    alike: float
    """Phrases are first gathered into groups whose mean cosine similarity is at least this."""
    noise_s: float
    """At this length, half of a phrase's embedding is noise. Short phrases' similarities are scaled up by it."""
    usual_scatter: float
    """The squared distance of a phrase from its speaker's mean, times its seconds, for embeddings of length 1."""
    separation: float
    """Two groups are two speakers if their cosine distance is so many times the recording's scatter."""
    change_cost: float
    """How much better, in similarity times seconds, another speaker must fit to take over after a pause."""


class Embedder(ABC):
    thresholds: SpeakerThresholds

    def __init__(self) -> None:
        self.lock = threading.Lock()

    @abstractmethod
    def embed(self, clips: Sequence[Samples]) -> Embeddings:
        """One row for each clip of speech, which may be as short as a syllable. The rows may have any length."""
