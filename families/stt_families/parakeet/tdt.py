"""Greedy decoding of a token-and-duration transducer: each step gives a token or a blank, and how far to move on."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stt_families.parakeet.settings import TransducerSettings

Floats: TypeAlias = NDArray[np.float32]
Tokens: TypeAlias = NDArray[np.int32]

_LEAST_LOGIT = -60  # below the chosen token's: the exponentials of less are subnormal, and slow


class Network(Protocol):
    """Each row is another chunk. The results are the caller's to keep."""

    def predict(self, tokens: Tokens, state: Floats) -> tuple[Floats, Floats]:
        """The prediction after each row's token, and the new state."""

    def join(self, encoded: Floats, predicted: Floats) -> Floats:
        """The logits of the tokens, and then those of the durations."""


@dataclass(frozen=True)
class Emission:
    """A token other than the blank. Its position and duration count the encoder's positions."""

    text: str
    position: int
    duration: int
    logprob: float
    id: int


@dataclass
class Cursor:
    """How far one chunk has been decoded."""

    encoded: Floats
    predicted: Floats
    state: Floats
    position: int = 0
    tokens_here: int = 0
    emissions: list[Emission] = field(default_factory=list)

    @property
    def is_finished(self) -> bool:
        return self.position >= len(self.encoded)

    def copy(self) -> "Cursor":
        return replace(self, emissions=list(self.emissions))


KeywordStep: TypeAlias = Callable[[Cursor, Floats], Cursor | None]
"""Given a cursor and its logits: the cursor after a keyword, if one begins there."""


class Transducer:
    def __init__(
        self,
        network: Network,
        settings: TransducerSettings,
        labels: Sequence[str],
        ruled_out: Sequence[int] = (),
        replaces_ruled_out: bool = False,
    ) -> None:
        """Where the likeliest token is ruled out, the blank often wins. `replaces_ruled_out` takes a token instead."""
        self.blank = settings.blank
        self.labels = labels
        self._network = network
        self._settings = settings
        self._ruled_out = np.array([*settings.suppressed, *ruled_out], np.intp)
        self._replaces_ruled_out = replaces_ruled_out

    def can_write(self, text: str) -> bool:
        return self._letters.issuperset(text.lower())

    @functools.cached_property
    def _letters(self) -> set[str]:
        ruled_out = set(self._ruled_out.tolist())
        allowed = [label for token, label in enumerate(self.labels) if token not in ruled_out]
        return set("".join(allowed).lower())

    def decode(self, encoded_chunks: Sequence[Floats], after_keyword: KeywordStep | None) -> list[list[Emission]]:
        """All chunks go in step, so that the weights are read once for all of them."""
        cursors = self._start(encoded_chunks)
        while True:
            active = [index for index, cursor in enumerate(cursors) if not cursor.is_finished]
            if not active:
                return [cursor.emissions for cursor in cursors]
            logits = self.logits([cursors[index] for index in active])
            plain_rows = []
            for row, index in enumerate(active):
                further = after_keyword(cursors[index], logits[row]) if after_keyword else None
                if further:
                    cursors[index] = further
                else:
                    plain_rows.append(row)
            if len(plain_rows) < len(active):  # the others have taken a whole keyword in this step
                logits = logits[plain_rows]
            plain_cursors = [cursors[active[row]] for row in plain_rows]
            tokens = self.token_logits(logits).argmax(axis=1).tolist()
            self.advance(plain_cursors, logits, tokens)

    def logits(self, cursors: Sequence[Cursor]) -> Floats:
        """[cursors, tokens and then durations]"""
        encoded = np.array([cursor.encoded[cursor.position] for cursor in cursors])
        predicted = np.array([cursor.predicted for cursor in cursors])
        logits = self._network.join(encoded, predicted)
        if self._replaces_ruled_out:
            would_write = self.token_logits(logits).argmax(axis=1) != self.blank
            logits[would_write, self.blank] = -np.inf
        logits[:, self._ruled_out] = -np.inf
        return logits

    def token_logits(self, logits: Floats) -> Floats:
        return logits[..., : len(self.labels)]

    def advance(self, cursors: Sequence[Cursor], logits: Floats, tokens: Sequence[int]) -> None:
        """Each cursor takes its token, and moves on by the likeliest duration."""
        for cursor, row, token in zip(cursors, logits, tokens, strict=True):
            self._move(cursor, row, token)
        emitting = [cursor for cursor, token in zip(cursors, tokens, strict=True) if token != self.blank]
        if not emitting:
            return
        emitted = np.array([token for token in tokens if token != self.blank], np.int32)
        predictions, states = self._network.predict(emitted, np.array([cursor.state for cursor in emitting]))
        for cursor, predicted, state in zip(emitting, predictions, states, strict=True):
            cursor.predicted = predicted
            cursor.state = state

    def _start(self, encoded_chunks: Sequence[Floats]) -> list[Cursor]:
        no_state = np.zeros((1, self._settings.state_size), np.float32)
        predicted, state = self._network.predict(np.array([self.blank], np.int32), no_state)
        return [Cursor(encoded, predicted[0], state[0]) for encoded in encoded_chunks]

    def _move(self, cursor: Cursor, logits: Floats, token: int) -> None:
        duration = self._settings.durations[int(logits[len(self.labels) :].argmax())]
        cursor.tokens_here += 1
        if token == self.blank or cursor.tokens_here == self._settings.most_tokens_at_a_position:
            duration = max(1, duration)
        if token != self.blank:
            relative = np.maximum(self.token_logits(logits) - logits[token], _LEAST_LOGIT)
            logprob = -float(np.log(np.exp(relative).sum()))
            cursor.emissions.append(Emission(self.labels[token], cursor.position, duration, logprob, token))
        if duration:
            cursor.position += duration
            cursor.tokens_here = 0
