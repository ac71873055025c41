"""Favours the user's keywords in the search. A bonus is lent token by token, and kept only by a whole keyword."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.vocabulary import Vocabulary

# In natural logarithms. A word that takes more tokens is rarer, and needs more help.
_TOKEN_BONUS = 2.5
_MOST_BONUS = 8.0
_MOST_REFUND = 0.8  # of what its tokens cost: with more, writing a keyword over and over would be a gain
_LONGEST_ACRONYM = 4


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
        self.root, self._vocabulary = Node(), vocabulary
        for keyword in keywords:
            for spelling in _spellings(keyword):
                self._add(vocabulary.tokens(spelling))
                if not _is_spaced(spelling[0]):
                    self._add(vocabulary.tokens(spelling, lead=""))
        self._openings = np.array(list(self.root.children), np.intp)

    def _add(self, tokens: Sequence[int]) -> None:
        node = self.root
        for token in tokens:
            node = node.children.setdefault(token, Node(min(_MOST_BONUS, node.bonus + _TOKEN_BONUS)))
        node.is_whole = bool(tokens)

    def boosted(self, node: Node) -> list[NDArray[np.intp]]:
        """The tokens that open a keyword, and those that go on with the one in progress."""
        return [self._openings] + [np.array(list(node.children), np.intp)] * (node is not self.root)

    def step(self, match: Match, token: int, logprob: float) -> tuple[Match, float]:
        """Where `token` leads, and what it adds to the score."""
        if child := match.node.children.get(token):
            longer = Match(child, match.cost - logprob)
            return longer, longer.bonus - match.bonus
        following = self._vocabulary.text([token])[:1] if match.node.is_whole else ""
        is_kept = match.node.is_whole and not (following.isalnum() and _is_spaced(following))
        fresh = Match(self.root.children[token], -logprob) if token in self.root.children else Match(self.root)
        return fresh, fresh.bonus - (0 if is_kept else match.bonus)


def _spellings(keyword: str) -> list[str]:
    """As given, and as it opens a sentence. A list all in one case says nothing of how its names are written."""
    found = [keyword, keyword[0].upper() + keyword[1:]]
    if keyword.islower() or (keyword.isupper() and len(keyword) > _LONGEST_ACRONYM):
        found += [keyword.lower(), string.capwords(keyword)]
    return list(dict.fromkeys(found))


def _is_spaced(character: str) -> bool:
    """Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese put no space before a word."""
    return not any(
        first <= ord(character) <= last for first, last in ((0xE00, 0x109F), (0x1780, 0x17FF), (0x2E80, 0x9FFF))
    )
