"""What a search is asked for, and what it finds."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.search.keywords import KeywordTrie


@dataclass(frozen=True)
class DecodingOptions:
    prompt: tuple[int, ...]
    max_new_tokens: int
    timestamps: bool = False
    beams: int = 1
    is_pruned: bool = False
    """Whether beams are followed only while the model is torn between them."""
    keywords: KeywordTrie | None = None
    goes_on: bool = False
    """Whether the prompt ends in text, after which there may be nothing more to say."""
    draft: tuple[int, ...] = ()
    """A guess at the tokens. It changes only how long a greedy search takes."""


@dataclass(frozen=True)
class Attention:
    """Of the cross-attention heads that follow the audio."""

    queries: NDArray[np.float32]
    """[heads, steps, head size]: the step before the prompt's last, then the one that chose each token."""
    keys: NDArray[np.float32]
    """[heads, positions that hold audio, head size]"""


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...]
    """Without the prompt and the end token."""
    logprobs: tuple[float, ...] | None
    """One for each token and, if it `ended`, one for the end token."""
    ended: bool
    attention: Attention | None = field(default=None, compare=False)

    @property
    def confidence(self) -> float | None:
        """The geometric mean of the probabilities."""
        return float(np.exp(np.mean(self.logprobs))) if self.logprobs else None
