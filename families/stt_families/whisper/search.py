"""Greedy and beam search over a decoder that has taken its prompt."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.decoder_state import DecoderState
from stt_families.whisper.hypothesis import Hypothesis
from stt_families.whisper.logit_filter import LogitFilter, log_sum_exp
from stt_workflows.plugin import Tensor


@dataclass(frozen=True)
class _Beam:
    tokens: tuple[int, ...]
    logprobs: tuple[float, ...]
    cache: dict[str, Tensor]
    """Holds every token but the last."""

    @property
    def score(self) -> float:
        return sum(self.logprobs)


@dataclass(frozen=True)
class Search:
    state: DecoderState
    project: Callable[[NDArray[np.float32]], NDArray[np.float32]]
    """From hidden states [rows, width] to logits [rows, vocabulary]."""
    logit_filter: LogitFilter
    end_token: int
    max_new_tokens: int

    def greedy(self, hidden: NDArray[np.float32]) -> list[Hypothesis]:
        tokens: list[list[int]] = [[] for _ in hidden]
        logprobs: list[list[float]] = [[] for _ in hidden]
        live = list(range(len(hidden)))  # the sequence in each row of the batch
        for step in range(self.max_new_tokens):
            if step:
                hidden = self.state.advance(np.array([tokens[index][-1:] for index in live], np.int32))[0][:, 0]
            for row, logits in reversed(list(enumerate(self.project(hidden)))):
                index = live[row]
                self.logit_filter.apply(logits, tokens[index])
                token = int(logits.argmax())
                logprobs[index].append(float(logits[token]) - log_sum_exp(logits))
                if token != self.end_token:
                    tokens[index].append(token)
                    continue
                live[row] = live[-1]
                live.pop()
                if live:
                    self.state.drop(row)
            if not live:
                break
        return [
            Hypothesis(tuple(tokens[index]), tuple(logprobs[index]), ended=index not in live)
            for index in range(len(tokens))
        ]

    def beam(self, hidden: NDArray[np.float32], width: int) -> Hypothesis:
        """For one sequence. The beams take turns in a batch of one, which static graphs can run too."""
        beams = [_Beam((), (), self.state.save())]
        finished: list[Hypothesis] = []
        for _ in range(self.max_new_tokens):
            longer = [candidate for beam in beams for candidate in self._extensions(beam, hidden, width + 1)]
            longer.sort(key=lambda beam: -beam.score)
            ended = [beam for beam in longer[:width] if beam.tokens[-1] == self.end_token]
            finished += [Hypothesis(beam.tokens[:-1], beam.logprobs, ended=True) for beam in ended]
            beams = [beam for beam in longer if beam.tokens[-1] != self.end_token][:width]
            if len(finished) >= width or not beams:
                break
        found = finished or [Hypothesis(beam.tokens, beam.logprobs, ended=False) for beam in beams]
        return max(found, key=lambda hypothesis: float(np.mean(hypothesis.logprobs or 0)))

    def _extensions(self, beam: _Beam, prompt_hidden: NDArray[np.float32], count: int) -> list[_Beam]:
        hidden, cache = prompt_hidden, beam.cache
        if beam.tokens:
            self.state.restore(beam.cache)
            hidden = self.state.advance(np.array([beam.tokens[-1:]], np.int32))[0][:, 0]
            cache = self.state.save()
        (logits,) = self.project(hidden)
        self.logit_filter.apply(logits, beam.tokens)
        total = log_sum_exp(logits)
        best = [int(token) for token in np.argpartition(logits, -count)[-count:] if logits[token] > -np.inf]
        return [_Beam((*beam.tokens, token), (*beam.logprobs, float(logits[token]) - total), cache) for token in best]
