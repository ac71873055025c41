"""Favours the user's keywords in the search. A bonus is lent token by token, and kept only by a whole keyword."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stt_families.keywords import spellings
from stt_families.whisper.vocabulary import Vocabulary
from stt_workflows.plugin import is_unspaced

# In natural logarithms. A word that takes more tokens is rarer, and needs more help.
_TOKEN_BONUS = 2.5
_MOST_BONUS = 8.0
_MOST_REFUND = 0.8  # of what its tokens cost: with more, writing a keyword over and over would be a gain


@dataclass(eq=False)
class Node:
    """The tokens of a keyword so far."""

    bonus: float = 0.0
    is_whole: bool = False
    children: dict[int, "Node"] = field(default_factory=dict)


@dataclass(frozen=True)
class Match:
    """How far one reading has got in a keyword, and what those tokens cost it."""

    node: Node
    cost: float = 0.0

    @property
    def bonus(self) -> float:
        return min(self.node.bonus, _MOST_REFUND * self.cost)


class KeywordTrie:
    def __init__(self, keywords: Sequence[str], vocabulary: Vocabulary) -> None:
        self.keywords = keywords
        self.root = Node()
        self._vocabulary = vocabulary
        for keyword in keywords:
            for spelling in spellings(keyword, can_write=lambda text: True):  # byte pairs spell anything
                self._add(vocabulary.tokens(spelling))
                if is_unspaced(spelling[0]):
                    self._add(vocabulary.tokens(spelling, lead=""))
        self._openings = np.array(list(self.root.children), np.intp)

    def boosted(self, node: Node) -> list[NDArray[np.intp]]:
        """The tokens that open a keyword, and those that go on with the one in progress."""
        if node is self.root:
            return [self._openings]
        return [self._openings, np.array(list(node.children), np.intp)]

    def step(self, match: Match, token: int, logprob: float) -> tuple[Match, float]:
        """Where `token` leads, and what it adds to the score."""
        if token in match.node.children:
            longer = Match(match.node.children[token], match.cost - logprob)
            return longer, longer.bonus - match.bonus
        fresh = Match(self.root.children[token], -logprob) if token in self.root.children else Match(self.root)
        keeps_bonus = match.node.is_whole and not self._lengthens_word(token)
        return fresh, fresh.bonus if keeps_bonus else fresh.bonus - match.bonus

    def _add(self, tokens: Sequence[int]) -> None:
        node = self.root
        for token in tokens:
            child = Node(bonus=min(_MOST_BONUS, node.bonus + _TOKEN_BONUS))
            node = node.children.setdefault(token, child)
        node.is_whole = bool(tokens)

    def _lengthens_word(self, token: int) -> bool:
        first_character = self._vocabulary.text([token])[:1]
        return first_character.isalnum() and not is_unspaced(first_character)
