"""Greedy decoding of a token-and-duration transducer: each step gives a token or a blank, and how far to move on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stt_families.parakeet.settings import TransducerSettings

Floats: TypeAlias = NDArray[np.float32]
Tokens: TypeAlias = NDArray[np.int32]


class Network(Protocol):
    """Each row is another segment. The results are the caller's to keep."""

    def predict(self, tokens: Tokens, state: Floats) -> tuple[Floats, Floats]:
        """The prediction after each row's token, and the new state."""

    def join(self, encoded: Floats, predicted: Floats) -> Floats:
        """The logits of the tokens, and then those of the durations."""


@dataclass(frozen=True)
class Emission:
    text: str
    position: int
    duration: int
    logprob: float
    id: int


@dataclass
class Reading:
    """How far one segment has been decoded."""

    encoded: Floats
    predicted: Floats
    state: Floats
    position: int = 0
    tokens_here: int = 0
    emissions: list[Emission] = field(default_factory=list)

    @property
    def is_finished(self) -> bool:
        return self.position >= len(self.encoded)


class Transducer:
    def __init__(
        self, network: Network, settings: TransducerSettings, labels: Sequence[str], suppressed: Sequence[int] = ()
    ) -> None:
        self._network, self._settings, self.blank, self.labels = network, settings, settings.blank, labels
        self._suppressed, self._first_duration = np.array(suppressed, np.intp), -len(settings.durations)

    def letters(self) -> set[str]:
        """Those that it may write, in lower case."""
        suppressed = set(self._suppressed.tolist())
        return set("".join(label for token, label in enumerate(self.labels) if token not in suppressed).lower())

    def start(self, segments: Sequence[Floats]) -> list[Reading]:
        state = np.zeros((1, self._settings.state_size), np.float32)
        predicted, state = self._network.predict(np.array([self.blank], np.int32), state)
        return [Reading(encoded, predicted[0], state[0]) for encoded in segments]

    def logits(self, readings: Sequence[Reading]) -> Floats:
        encoded = np.array([each.encoded[each.position] for each in readings])
        logits = self._network.join(encoded, np.array([each.predicted for each in readings]))
        logits[:, self._suppressed] = -np.inf
        return logits

    def of_tokens(self, logits: Floats) -> Floats:
        return logits[..., : self._first_duration]

    def advance(self, readings: Sequence[Reading], logits: Floats, tokens: Sequence[int]) -> None:
        """Each reading takes its token, and moves on by the likeliest duration."""
        durations = logits[:, self._first_duration :].argmax(axis=1).tolist()
        for reading, row, token, index in zip(readings, self.of_tokens(logits), tokens, durations, strict=True):
            duration = self._settings.durations[index]
            reading.tokens_here += 1
            if token == self.blank or reading.tokens_here == self._settings.most_tokens_at_a_position:
                duration = max(1, duration)
            if token != self.blank:
                logprob = -float(np.log(np.exp(np.maximum(row - row[token], -60)).sum()))  # subnormals are slow
                reading.emissions.append(Emission(self.labels[token], reading.position, duration, logprob, token))
            if duration:
                reading.position, reading.tokens_here = reading.position + duration, 0
        pairs = [pair for pair in zip(readings, tokens, strict=True) if pair[1] != self.blank]
        if pairs:
            states = np.array([reading.state for reading, _ in pairs])
            results = self._network.predict(np.array([token for _, token in pairs], np.int32), states)
            for (reading, _), predicted, state in zip(pairs, *results, strict=True):
                reading.predicted, reading.state = predicted, state

    def decode(
        self, segments: Sequence[Floats], takes_keyword: Callable[[Reading, Floats], bool] | None = None
    ) -> list[list[Emission]]:
        """All in step, so that the weights are read once for all. `takes_keyword` may move a reading on by itself."""
        readings = self.start(segments)
        while active := [each for each in readings if not each.is_finished]:
            logits = self.logits(active)
            if takes_keyword:
                rows = [row for row, each in enumerate(active) if not takes_keyword(each, logits[row])]
                active, logits = [active[row] for row in rows], logits[rows]
            self.advance(active, logits, self.of_tokens(logits).argmax(axis=1).tolist())
        return [each.emissions for each in readings]
