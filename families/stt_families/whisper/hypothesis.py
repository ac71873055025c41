"""What a search is asked for, and what it finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DecodingOptions:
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
