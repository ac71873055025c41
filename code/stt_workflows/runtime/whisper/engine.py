"""What turns chunks into tokens. Each layout of Whisper's graphs has its own engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.segmentation import Chunk
from stt_workflows.runtime.whisper.settings import WhisperSettings


@dataclass(frozen=True)
class Decoding:
    prompt: tuple[int, ...]
    max_new_tokens: int
    timestamps: bool = False
    beams: int = 1


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...]
    """Without the prompt and the end token."""
    logprobs: tuple[float, ...] | None
    """One for each token and, if it `ended`, one for the end token."""
    ended: bool


class Engine(ABC):
    settings: WhisperSettings
    gives_word_times = False

    @property
    def window(self) -> int:
        return self.settings.samples_held(self.settings.encoder_positions)

    @property
    def max_tokens(self) -> int:
        """The most that the decoder holds, the prompt included."""
        return self.settings.decoder_positions

    @abstractmethod
    def decode(self, chunks: Sequence[Chunk], decoding: Decoding) -> list[Hypothesis]: ...

    def logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        """[tokens, vocabulary]: the prediction after each of the given tokens."""
        raise TypeError(f"{type(self).__name__} gives no logits")

    def first_token_probabilities(self, chunk: Chunk) -> NDArray[np.float32]:
        """Over the vocabulary, for the token after the start token: a language, or no speech."""
        return softmax(self.logits(chunk, [self.settings.tokens.start])[0])

    def attention(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        """The alignment heads' scores, [heads, tokens, positions that hold audio], before softmax."""
        raise TypeError(f"{type(self).__name__} gives no word times")


def softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
