"""Beam search for one sequence. The beams take turns in a batch of one, which static graphs can run too."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.keywords import Match
from stt_families.whisper.logit_filter import log_sum_exp
from stt_families.whisper.search import Search
from stt_workflows.plugin import Tensor

_MARGIN = 2.5  # a pruned search drops a beam whose log-probability is this far behind the best
_SAME_ENDING = 3  # and the worse of two that have come to so many equal tokens
_MOST_LAG = 3
_TOKEN_REWARD = 1.0  # each token costs probability, so without this the reading that leaves words out would win


@dataclass(frozen=True, eq=False)
class _Beam:
    tokens: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = ()
    scores: tuple[float, ...] = (0.0,)
    """Before the first token and after each, with the keywords' bonuses."""
    queries: tuple[NDArray[np.float32], ...] = ()
    cache: dict[str, Tensor] | None = None
    """Holds every token but the last."""
    keyword: Match | None = None

    @property
    def score(self) -> float:
        return self.scores[-1]


class BeamSearch:
    def __init__(self, search: Search, options: DecodingOptions) -> None:
        self._search, self._width, self._keywords = search, options.beams, options.keywords
        self._is_pruned = options.is_pruned
        self._in_state: dict[str, Tensor] | None = None

    def best(self) -> Hypothesis:
        search, width = self._search, self._width
        beams = [_Beam(keyword=Match(self._keywords.root) if self._keywords else None)]
        finished: list[_Beam] = []
        looping: list[_Beam] = []
        for _ in range(search.max_new_tokens):
            longer = sorted((each for beam in beams for each in self._extensions(beam)), key=lambda beam: -beam.score)
            if self._is_pruned:
                longer = _pruned(longer[: 2 * width], max((each.score for each in finished), default=-math.inf))
            finished += [beam for beam in longer[:width] if beam.tokens[-1] == search.end_token]
            beams = [beam for beam in longer if beam.tokens[-1] != search.end_token][:width]
            looping += [beam for beam in beams if search.loops(beam.tokens)]
            beams = [beam for beam in beams if beam not in looping]
            if len(finished) >= width or len(looping) >= width or not beams:
                break
        best = max(finished or looping or beams, key=self._rank, default=_Beam())
        return search.hypothesis(0, best.tokens, best.logprobs, best.queries)

    def _rank(self, beam: _Beam) -> float:
        return beam.score / len(beam.tokens)

    def _extensions(self, beam: _Beam) -> list[_Beam]:
        search, steps = self._search, self._search.prompt
        if beam.cache is not None:
            if beam.cache is not self._in_state:
                search.state.restore(beam.cache)
            steps = search.state.advance(np.array([beam.tokens[-1:]], np.int32))
        cache = self._in_state = search.state.save()
        (logits,) = search.project(steps.hidden[:, -1])
        search.logit_filter.apply(logits, beam.tokens)
        total, queries = log_sum_exp(logits), (*beam.queries, steps.queries[0, -1])
        candidates = np.argpartition(logits, -self._width - 1)[-self._width - 1 :].tolist()
        if self._keywords and beam.keyword:
            candidates += self._keywords.candidates(beam.keyword.node, logits, self._width)
        longer = []
        for token in dict.fromkeys(candidates):
            if (logprob := float(logits[token]) - total) > -math.inf:
                match, bonus = None, 0.0
                if self._keywords and beam.keyword:
                    match, bonus = self._keywords.step(beam.keyword, token, logprob)
                scores = (*beam.scores, beam.score + logprob + bonus)
                longer.append(_Beam((*beam.tokens, token), (*beam.logprobs, logprob), scores, queries, cache, match))
        return longer


def _pruned(beams: list[_Beam], best_finished: float) -> list[_Beam]:
    """A bonus that is only lent must not push out the beams that will be left when it is taken back."""
    lent = {beam: beam.keyword.bonus if beam.keyword else 0 for beam in beams}
    best = max([best_finished, *(beam.score - lent[beam] for beam in beams)])
    close = [beam for beam in beams if beam.score > best - _MARGIN]
    beaten: set[_Beam] = set()
    for one, other in itertools.permutations([beam for beam in close if not lent[beam]], 2):
        for end in range(len(one.tokens), max(_SAME_ENDING, len(one.tokens) - _MOST_LAG - 1), -1):
            if one.tokens[end - _SAME_ENDING : end] == other.tokens[-_SAME_ENDING:]:
                if not {one, other} & beaten:
                    longer_score = other.score + _TOKEN_REWARD * (len(other.tokens) - end)
                    beaten.add(other if one.scores[end] >= longer_score else one)
                break
    return [beam for beam in close if beam not in beaten]
