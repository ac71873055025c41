"""An encoder and a decoder as a search drives them, for a backend that keeps their caches in a form of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stt_workflows.model.tensors import Feeds


@dataclass(frozen=True)
class Encoded:
    """One piece of audio, as the decoder attends to it."""

    key_bias: NDArray[np.float32]
    """[1, 1, 1, positions]"""
    keys: NDArray[np.float32]
    """[watched heads, positions, head size]"""
    caches: Any


@dataclass(frozen=True)
class Steps:
    """What the decoder gave for some tokens."""

    hidden: NDArray[np.float32]
    """[rows, tokens, width]"""
    queries: NDArray[np.float32]
    """[rows, tokens, watched heads, head size], of the attention to the audio"""


class Sequences(ABC):
    """Rows of tokens part-way through the decoder."""

    can_rewind = False

    @abstractmethod
    def advance(self, tokens: NDArray[np.int32]) -> Steps:
        """Take [rows, count] more tokens."""

    @abstractmethod
    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows, in this order. Those that began as one row may be named more than once, as beams."""

    def rewind(self, count: int) -> None:
        """Forget the last tokens of its one row, which were a wrong guess. It needs `can_rewind`."""
        raise NotImplementedError


class EncoderDecoder(ABC):
    keeps_rows_apart = False
    """Whether a row's results are the same to the last bit, whatever rows it is run with."""

    @abstractmethod
    def encode(self, feeds: Feeds) -> Encoded: ...

    def encode_ahead(self, feeds: Callable[[], Feeds]) -> Callable[[], Encoded] | None:
        """If it can encode beside the decoder, it begins to, and gives a function that waits for the result."""
        return None

    @abstractmethod
    def start(self, audio: Sequence[Encoded]) -> Sequences:
        """One empty row for each piece of audio."""

    @abstractmethod
    def project(self, hidden: NDArray[np.float32]) -> NDArray[np.float32]:
        """From [rows, width] to logits [rows, vocabulary]. They may be estimates, and last until the next call."""

    @abstractmethod
    def rescore(
        self, hidden: NDArray[np.float32], logits: NDArray[np.float32], also: Sequence[int] | NDArray[np.integer]
    ) -> None:
        """Makes one row's largest logits exact, and those of the tokens in `also`. Minus infinity stays."""

    def likeliest(self, logits: NDArray[np.float32]) -> tuple[int, float]:
        """One row's best token, and its log-probability."""
        token = int(logits.argmax())
        terms = logits - logits[token]
        return token, -float(np.log(np.exp(terms, out=terms).sum()))
