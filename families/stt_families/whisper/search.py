"""What greedy and beam search share, and greedy search itself, over a decoder that has taken its prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.decoder_state import DecoderState, Steps
from stt_families.whisper.hypothesis import Attention, Hypothesis
from stt_families.whisper.logit_filter import LogitFilter, log_sum_exp
from stt_families.whisper.loops import end_of_first_turn

_STEPS_BETWEEN_LOOP_CHECKS = 8


@dataclass(frozen=True)
class Search:
    state: DecoderState
    prompt: Steps
    keys: Sequence[NDArray[np.float32]]
    """Each row's, for its `Attention`."""
    project: Callable[[NDArray[np.float32]], NDArray[np.float32]]
    """From hidden states [rows, width] to logits [rows, vocabulary]."""
    logit_filter: LogitFilter
    end_token: int
    max_new_tokens: int

    def loops(self, tokens: Sequence[int]) -> bool:
        """A loop never ends by itself, so the search stops at it."""
        return len(tokens) % _STEPS_BETWEEN_LOOP_CHECKS == 0 and end_of_first_turn(tokens, self.end_token) is not None

    def hypothesis(
        self, row: int, tokens: Sequence[int], logprobs: Sequence[float], queries: Sequence[NDArray[np.float32]]
    ) -> Hypothesis:
        """`tokens` may close with the end token. `queries` has the step that chose each."""
        ended = bool(tokens) and tokens[-1] == self.end_token
        attention = Attention(np.stack([self.prompt.queries[row, -2], *queries], axis=1), self.keys[row])
        return Hypothesis(tuple(tokens[:-1] if ended else tokens), tuple(logprobs), ended, attention)


def greedy(search: Search) -> list[Hypothesis]:
    steps, rows = search.prompt, range(len(search.keys))
    tokens: list[list[int]] = [[] for _ in rows]
    logprobs: list[list[float]] = [[] for _ in rows]
    queries: list[list[NDArray[np.float32]]] = [[] for _ in rows]
    live = list(rows)  # the sequence in each row of the batch
    for step in range(search.max_new_tokens):
        if step:
            steps = search.state.advance(np.array([tokens[index][-1:] for index in live], np.int32))
        for row, logits in reversed(list(enumerate(search.project(steps.hidden[:, -1])))):
            index = live[row]
            search.logit_filter.apply(logits, tokens[index])
            tokens[index].append(token := int(logits.argmax()))
            logprobs[index].append(float(logits[token]) - log_sum_exp(logits))
            queries[index].append(steps.queries[row, -1])
            if token == search.end_token or search.loops(tokens[index]):
                live[row] = live[-1]
                live.pop()
                if live:
                    search.state.drop(row)
        if not live:
            break
    return [search.hypothesis(row, tokens[row], logprobs[row], queries[row]) for row in rows]
