"""Beam search for one sequence."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.search.greedy import Search
from stt_families.whisper.search.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.search.keywords import Match
from stt_workflows.plugin import Steps

_MARGIN = 2.5  # a pruned search drops a beam whose log-probability is this far behind the best
_SAME_ENDING = 3  # and the worse of two that have come to so many equal tokens
_MOST_LAG = 3
_TOKEN_REWARD = 0.5  # each token costs probability, so without this the reading that leaves words out would win


@dataclass(frozen=True, eq=False)
class _Beam:
    tokens: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = ()
    scores: tuple[float, ...] = (0.0,)
    """Before the first token and after each, with the keywords' bonuses."""
    queries: tuple[NDArray[np.float32], ...] = ()
    row: int = 0
    """The sequence in the decoder that holds every token but the last."""
    keyword: Match | None = None

    @property
    def score(self) -> float:
        return self.scores[-1]


class BeamSearch:
    def __init__(self, search: Search, options: DecodingOptions) -> None:
        self._search = search
        self._width = options.beams
        self._keywords = options.keywords
        self._is_pruned = options.is_pruned

    def best(self) -> Hypothesis:
        search = self._search
        width = self._width
        beams = [_Beam(keyword=Match(self._keywords.root) if self._keywords else None)]
        finished: list[_Beam] = []
        looping: list[_Beam] = []
        steps = search.prompt
        for step in range(search.max_new_tokens):
            if step:
                search.state.keep([beam.row for beam in beams])
                steps = search.state.advance(np.array([beam.tokens[-1:] for beam in beams], np.int32))
            longer = sorted(self._extensions(beams, steps), key=lambda beam: -beam.score)
            if self._is_pruned:
                longer = _pruned(longer[: 2 * width], max((each.score for each in finished), default=-math.inf))
            finished += [beam for beam in longer[:width] if beam.tokens[-1] == search.end_token]
            beams = [beam for beam in longer if beam.tokens[-1] != search.end_token][:width]
            looping += [beam for beam in beams if search.loops(beam.tokens)]
            beams = [beam for beam in beams if beam not in looping]
            if len(finished) >= width or len(looping) >= width or not beams:
                break
        if self._is_pruned:
            finished = [beam for beam in finished if not any(_says_again(beam, other) for other in finished)]
        best = max(finished or looping or beams, key=self._rank, default=_Beam())
        return search.hypothesis(0, best.tokens, best.logprobs, best.queries)

    def _rank(self, beam: _Beam) -> float:
        return beam.score / len(beam.tokens)

    def _extensions(self, beams: Sequence[_Beam], steps: Steps) -> Iterator[_Beam]:
        """Each beam with each of its likeliest next tokens, and with the likeliest that belong to keywords."""
        trie = self._keywords
        keyword_tokens = [trie.boosted(beam.keyword.node) if trie and beam.keyword else [] for beam in beams]
        exact = [np.concatenate(groups) for groups in keyword_tokens] if trie else []
        all_logits = self._search.logits(steps, [beam.tokens for beam in beams], exact)
        for row, (beam, logits) in enumerate(zip(beams, all_logits, strict=True)):
            best, best_logprob = self._search.network.likeliest(logits)
            log_total = float(logits[best]) - best_logprob
            queries = (*beam.queries, steps.queries[row, -1])
            candidates = _likeliest(logits, self._width + 1)
            for group in keyword_tokens[row]:
                candidates += group[_likeliest(logits[group], self._width)].tolist()
            for token in dict.fromkeys(candidates):
                logprob = float(logits[token]) - log_total
                match = None
                bonus = 0.0
                if trie and beam.keyword:
                    match, bonus = trie.step(beam.keyword, token, logprob)
                scores = (*beam.scores, beam.score + logprob + bonus)
                yield _Beam((*beam.tokens, token), (*beam.logprobs, logprob), scores, queries, row, match)


def _says_again(beam: _Beam, shorter: _Beam) -> bool:
    """A copy of what was just written costs next to nothing, so it would win by its mean over a likelier end."""
    text = shorter.tokens[:-1]
    added = beam.tokens[len(text) : -1]
    goes_on_from_it = beam.tokens[: len(text)] == text and len(added) > _SAME_ENDING
    runs_in_text = (text[start : start + len(added)] for start in range(len(text)))
    return goes_on_from_it and added in runs_in_text and beam.score < shorter.score


def _likeliest(logits: NDArray[np.float32], count: int) -> list[int]:
    """Of those that are allowed. A few passes over the vocabulary are quicker than partitioning it."""
    left = logits.copy()
    found = list[int]()
    while len(found) < min(count, len(left)):
        best = int(left.argmax())
        if not np.isfinite(left[best]):
            break
        found.append(best)
        left[best] = -np.inf
    return found


def _pruned(beams: list[_Beam], best_finished: float) -> list[_Beam]:
    """Drops the beams that are far behind, and the worse of two that have come to the same ending."""
    # A bonus that is only lent must not push out the beams that will be left when it is taken back.
    lent = {beam: beam.keyword.bonus if beam.keyword else 0 for beam in beams}
    best = max([best_finished, *(beam.score - lent[beam] for beam in beams)])
    close = [beam for beam in beams if beam.score > best - _MARGIN]
    beaten: set[_Beam] = set()
    for one, other in itertools.permutations([beam for beam in close if not lent[beam]], 2):
        length = _length_at_same_ending(one, other)
        if length is not None and one not in beaten and other not in beaten:
            others_score = other.score + _TOKEN_REWARD * (len(other.tokens) - length)
            beaten.add(other if one.scores[length] >= others_score else one)
    return [beam for beam in close if beam not in beaten]


def _length_at_same_ending(one: _Beam, other: _Beam) -> int | None:
    """How many tokens `one` had when it ended as `other` does now, if that was lately."""
    ending = other.tokens[-_SAME_ENDING:]
    shortest = max(_SAME_ENDING + 1, len(one.tokens) - _MOST_LAG)
    for length in range(len(one.tokens), shortest - 1, -1):
        if one.tokens[length - _SAME_ENDING : length] == ending:
            return length
    return None
