"""Greedy search with a draft: the decoder takes many guessed tokens in one step, and keeps those it would choose."""

from collections.abc import Sequence

import numpy as np

from stt_families.whisper.search.greedy import Progress, Search
from stt_families.whisper.search.hypothesis import Hypothesis
from stt_workflows.plugin import Steps

_MOST_GUESSED = 16  # what follows a wrong guess is wasted
_MOST_SHIFT = 4  # tokens, between the draft and the text


def greedy_with_draft(search: Search, draft: Sequence[int]) -> Hypothesis:
    sequence = Progress()
    steps = _step_at(search.prompt, search.prompt.hidden.shape[1] - 1)
    guess: list[int] = []
    while True:
        # `steps` has the decoder's output before the guess, and after each of its tokens.
        for index in range(len(guess) + 1):
            step = _step_at(steps, index)
            (logits,) = search.logits(step, [sequence.tokens])
            sequence.extend(*search.network.likeliest(logits), step.queries[0, 0])
            if search.has_ended(sequence.tokens) or len(sequence.tokens) >= search.max_new_tokens:
                return search.hypothesis(0, sequence.tokens, sequence.logprobs, sequence.queries)
            if index < len(guess) and sequence.tokens[-1] != guess[index]:
                search.state.rewind(len(guess) - index)
                break
        room = search.max_new_tokens - len(sequence.tokens) - 1
        guess = _continuation(draft, sequence.tokens)[: min(_MOST_GUESSED, room)]
        steps = search.state.advance(np.array([[sequence.tokens[-1], *guess]], np.int32))


def _step_at(steps: Steps, index: int) -> Steps:
    return Steps(steps.hidden[:, index : index + 1], steps.queries[:, index : index + 1])


def _continuation(draft: Sequence[int], tokens: Sequence[int]) -> list[int]:
    """What follows the last token in the draft. After a changed word, the two meet again at about the same place."""
    here = len(tokens) - 1
    nearby = range(max(0, here - _MOST_SHIFT), min(len(draft), here + _MOST_SHIFT + 1))
    places = [place for place in nearby if draft[place] == tokens[-1]]
    if not places:
        return []
    nearest = min(places, key=lambda place: abs(place - here))
    return list(draft[nearest + 1 :])
