"""What greedy and beam search share, and greedy search itself, over a decoder that has taken its prompt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.search.cycles import end_of_first_turn
from stt_families.whisper.search.hypothesis import Attention, Hypothesis
from stt_families.whisper.search.logit_filter import LogitFilter
from stt_workflows.plugin import EncoderDecoder, Sequences, Steps, WorkError

_STEPS_BETWEEN_LOOP_CHECKS = 8


@dataclass(frozen=True)
class Search:
    network: EncoderDecoder
    state: Sequences
    prompt: Steps
    keys: Sequence[NDArray[np.float32]]
    """Each row's, for its `Attention`."""
    logit_filter: LogitFilter
    end_token: int
    max_new_tokens: int

    def logits(
        self, steps: Steps, tokens: Sequence[Sequence[int]], boosted: Sequence[NDArray[np.intp]] = ()
    ) -> NDArray[np.float32]:
        """[rows, vocabulary], for what may follow each row's `tokens`. Exact for every likely or boosted token."""
        hidden = np.ascontiguousarray(steps.hidden[:, -1])
        if not math.isfinite(hidden.sum()):
            raise WorkError("The model computes NaN or infinity. Its weights may be damaged: copy the package again.")
        found, summed = self.network.project(hidden), self.logit_filter.summed
        for row, logits in enumerate(found):
            self.logit_filter.apply(logits, tokens[row])
            self.network.rescore(hidden[row], logits, np.concatenate([summed, boosted[row]]) if boosted else summed)
            self.logit_filter.prefer_timestamp(logits)
        return found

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
        kept = list(range(len(live)))
        for row, logits in reversed(list(enumerate(search.logits(steps, [tokens[index] for index in live])))):
            index = live[row]
            token, logprob = search.network.likeliest(logits)
            tokens[index].append(token)
            logprobs[index].append(logprob)
            queries[index].append(steps.queries[row, -1])
            if token == search.end_token or search.loops(tokens[index]):
                kept[row] = kept[-1]  # so that the others stay in their places
                kept.pop()
        if not kept:
            break
        if len(kept) < len(live):
            search.state.keep(kept)
            live = [live[row] for row in kept]
    return [search.hypothesis(row, tokens[row], logprobs[row], queries[row]) for row in rows]
