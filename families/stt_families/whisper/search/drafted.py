"""Greedy search with a draft: the decoder takes many guessed tokens in one step, and keeps those it would choose."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.search.greedy import Search
from stt_families.whisper.search.hypothesis import Hypothesis
from stt_workflows.plugin import Steps

_MOST_GUESSED = 16  # what follows a wrong guess is wasted
_MOST_SHIFT = 4


def greedy_with_draft(search: Search, draft: Sequence[int]) -> Hypothesis:
    tokens: list[int] = []
    logprobs: list[float] = []
    queries: list[NDArray[np.float32]] = []
    steps, guess = Steps(search.prompt.hidden[:, -1:], search.prompt.queries[:, -1:]), list[int]()
    while True:
        for index in range(len(guess) + 1):
            one = Steps(steps.hidden[:, index : index + 1], steps.queries[:, index : index + 1])
            token, logprob = search.network.likeliest(search.logits(one, [tokens])[0])
            tokens.append(token)
            logprobs.append(logprob)
            queries.append(one.queries[0, 0])
            if token == search.end_token or len(tokens) >= search.max_new_tokens or search.loops(tokens):
                return search.hypothesis(0, tokens, logprobs, queries)
            if index < len(guess) and token != guess[index]:
                search.state.rewind(len(guess) - index)
                break
        guess = _continuation(draft, tokens)[: min(_MOST_GUESSED, search.max_new_tokens - len(tokens) - 1)]
        steps = search.state.advance(np.array([[tokens[-1], *guess]], np.int32))


def _continuation(draft: Sequence[int], tokens: Sequence[int]) -> list[int]:
    """What follows the last token in the draft. After a changed word, the two meet again at about the same place."""
    here = len(tokens) - 1
    near = range(max(0, here - _MOST_SHIFT), min(len(draft), here + _MOST_SHIFT + 1))
    places = [place for place in near if draft[place] == tokens[-1]]
    return list(draft[min(places, key=lambda place: abs(place - here)) + 1 :]) if places else []
