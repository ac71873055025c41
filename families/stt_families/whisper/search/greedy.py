"""What greedy and beam search share, and greedy search itself, over a decoder that has taken its prompt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.search.cycles import end_of_first_cycle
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
    """The audio's keys for each row, which go into its `Attention`."""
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
        found = self.network.project(hidden)
        summed = self.logit_filter.summed
        for row, logits in enumerate(found):
            self.logit_filter.apply(logits, tokens[row])
            exact = np.concatenate([summed, boosted[row]]) if boosted else summed
            self.network.rescore(hidden[row], logits, exact)
            self.logit_filter.prefer_timestamp(logits)
        return found

    def has_ended(self, tokens: Sequence[int]) -> bool:
        return tokens[-1] == self.end_token or self.loops(tokens)

    def loops(self, tokens: Sequence[int]) -> bool:
        """A loop never ends by itself, so the search stops at it."""
        return len(tokens) % _STEPS_BETWEEN_LOOP_CHECKS == 0 and end_of_first_cycle(tokens, self.end_token) is not None

    def hypothesis(
        self, row: int, tokens: Sequence[int], logprobs: Sequence[float], queries: Sequence[NDArray[np.float32]]
    ) -> Hypothesis:
        """`tokens` may close with the end token. `queries` has the step that chose each."""
        ended = bool(tokens) and tokens[-1] == self.end_token
        attention = Attention(np.stack([self.prompt.queries[row, -2], *queries], axis=1), self.keys[row])
        return Hypothesis(tuple(tokens[:-1] if ended else tokens), tuple(logprobs), ended, attention)


@dataclass
class Progress:
    """The tokens that one sequence has chosen so far."""

    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    queries: list[NDArray[np.float32]] = field(default_factory=list)

    def extend(self, token: int, logprob: float, queries: NDArray[np.float32]) -> None:
        self.tokens.append(token)
        self.logprobs.append(logprob)
        self.queries.append(queries)


def greedy(search: Search) -> list[Hypothesis]:
    """A batch of sequences goes in step. Each leaves the batch when it ends."""
    sequences = [Progress() for _ in search.keys]
    batch = sequences
    steps = search.prompt
    for step in range(search.max_new_tokens):
        if step > 0:
            steps = search.state.advance(np.array([sequence.tokens[-1:] for sequence in batch], np.int32))
        logits = search.logits(steps, [sequence.tokens for sequence in batch])
        kept_rows = list(range(len(batch)))
        for row, sequence in reversed(list(enumerate(batch))):
            sequence.extend(*search.network.likeliest(logits[row]), steps.queries[row, -1])
            if search.has_ended(sequence.tokens):
                kept_rows[row] = kept_rows[-1]  # the last row moves here, so that the others' caches stay in place
                kept_rows.pop()
        if not kept_rows:
            break
        if len(kept_rows) < len(batch):
            search.state.keep(kept_rows)
            batch = [batch[row] for row in kept_rows]
    return [
        search.hypothesis(row, sequence.tokens, sequence.logprobs, sequence.queries)
        for row, sequence in enumerate(sequences)
    ]
