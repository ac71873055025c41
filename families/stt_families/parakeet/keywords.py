"""Tries the user's keywords wherever a transducer opens a word, and takes one that fits nearly as well as its own.

Texts here are in lower case, and begin with the space that opens their first word. Costs are natural logarithms.
"""

import bisect
import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from stt_families.keywords import bonus_for, has_own_case, spellings
from stt_families.parakeet.tdt import Cursor, Emission, Floats, Transducer

_MOST_COST_OF_A_TOKEN = 7.0
_MOST_STEPS = 12  # at one word, and one more for each letter of a keyword that has been reached


@dataclass(order=True, frozen=True)
class _Attempt:
    """The start of some keyword."""

    cost: float
    """How far its tokens were behind the likeliest ones."""
    text: str
    last_token: int
    cursor: Cursor = field(compare=False)
    """Just before `last_token`."""
    logits: Floats = field(compare=False)


@dataclass(frozen=True)
class _Fit:
    """A whole keyword that the audio allows."""

    text: str
    cost: float
    cursor: Cursor
    """After it, with only the keyword's own emissions."""


class KeywordSearch:
    def __init__(self, keywords: Sequence[str], transducer: Transducer) -> None:
        self._transducer = transducer
        self._tokens_by_text: dict[str, list[int]] = defaultdict(list)
        for token, label in enumerate(transducer.labels):
            self._tokens_by_text[label.lower()].append(token)
        self._longest_token = max(len(text) for text in self._tokens_by_text)
        self._ends_word = np.array([not label[:1].isalnum() for label in transducer.labels])
        self._spellings: dict[str, str] = {}
        for keyword in keywords:
            for spelling in spellings(keyword, transducer.can_write)[:1]:
                self._spellings[f" {spelling.lower()}"] = spelling
        self._sorted_texts = sorted(self._spellings)
        self._bonuses = {text: bonus_for(text) for text in self._spellings}
        self._continuations = functools.cache(self._find_continuations)

    def after_keyword(self, cursor: Cursor, logits: Floats) -> Cursor | None:
        """The cursor after a keyword, if one begins here."""
        if not self._transducer.labels[self._likeliest(logits)].startswith(" "):
            return None
        here = replace(cursor, emissions=[])
        fits = list(self._fits(here, logits))
        if not fits:
            return None
        # A phrase wins over its first word.
        outermost = [fit for fit in fits if not any(other.text.startswith(f"{fit.text} ") for other in fits)]
        best = max(outermost, key=lambda fit: self._bonuses[fit.text] - fit.cost)
        if best.cost and best.text in self._unaided_text(here, best.cursor.position)[1:]:
            return None  # it begins a word later, and taking it here would drop that word
        emissions = _as_written(best.cursor.emissions, self._spellings[best.text], is_unaided=not best.cost)
        return replace(best.cursor, emissions=[*cursor.emissions, *emissions])

    def _fits(self, cursor: Cursor, logits: Floats) -> Iterator[_Fit]:
        """The cheapest attempt always goes on first."""
        attempts = sorted(self._longer_attempts(0, "", cursor, logits))
        steps = 0
        while attempts and steps <= _MOST_STEPS + len(attempts[0].text):
            steps += 1
            attempt = heapq.heappop(attempts)
            further, next_logits = self._after_last_token(attempt)
            is_keyword = attempt.text in self._spellings and attempt.cost < self._bonuses[attempt.text]
            if is_keyword and self._word_ends(next_logits):
                yield _Fit(attempt.text, attempt.cost, further)
            if next_logits is not None:
                for longer in self._longer_attempts(attempt.cost, attempt.text, further, next_logits):
                    heapq.heappush(attempts, longer)

    def _unaided_text(self, cursor: Cursor, until_position: int) -> str:
        cursor = cursor.copy()
        while not cursor.is_finished and cursor.position <= until_position:
            logits = self._transducer.logits([cursor])
            self._transducer.advance([cursor], logits, [self._likeliest(logits)])
        return "".join(emission.text for emission in cursor.emissions).lower()

    def _after_last_token(self, attempt: _Attempt) -> tuple[Cursor, Floats | None]:
        """The cursor after that token and any blanks, and the logits there unless the audio has ended."""
        cursor = attempt.cursor.copy()
        token = attempt.last_token
        logits = attempt.logits
        while True:
            self._transducer.advance([cursor], logits[None], [token])
            if cursor.is_finished:
                return cursor, None
            (logits,) = self._transducer.logits([cursor])
            token = self._likeliest(logits)
            if token != self._transducer.blank:
                return cursor, logits

    def _word_ends(self, next_logits: Floats | None) -> bool:
        return next_logits is None or bool(self._ends_word[self._likeliest(next_logits)])

    def _likeliest(self, logits: Floats) -> int:
        return int(self._transducer.token_logits(logits).argmax())

    def _longer_attempts(self, cost: float, text: str, cursor: Cursor, logits: Floats) -> Iterator[_Attempt]:
        tokens, bonuses = self._continuations(text)
        costs = self._transducer.token_logits(logits).max() - logits[tokens]
        is_affordable = (costs < _MOST_COST_OF_A_TOKEN) & (cost + costs < bonuses)
        for token, token_cost in zip(tokens[is_affordable].tolist(), costs[is_affordable].tolist(), strict=True):
            longer_text = text + self._transducer.labels[token].lower()
            yield _Attempt(cost + token_cost, longer_text, token, cursor, logits)

    def _find_continuations(self, text: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The tokens that go on with some keyword, each with the largest bonus that it may lead to."""
        bonuses: dict[int, float] = defaultdict(float)
        from_here = itertools.islice(self._sorted_texts, bisect.bisect_left(self._sorted_texts, text), None)
        for keyword in itertools.takewhile(lambda each: each.startswith(text), from_here):
            rest = keyword[len(text) :]
            for length in range(1, min(len(rest), self._longest_token) + 1):
                for token in self._tokens_by_text.get(rest[:length], ()):
                    bonuses[token] = max(bonuses[token], self._bonuses[keyword])
        return np.array(list(bonuses), np.intp), np.array(list(bonuses.values()))


def _as_written(emissions: list[Emission], keyword: str, is_unaided: bool) -> list[Emission]:
    """In the user's letter case, unless the model knows better: it can tell "Will" from "will"."""
    may_be_common_word = is_unaided and " " not in keyword and (keyword.istitle() or keyword.isupper())
    letters = f" {keyword}"
    has_same_length = sum(len(emission.text) for emission in emissions) == len(letters)
    if not has_own_case(keyword) or may_be_common_word or not has_same_length:
        return emissions
    written = []
    for emission in emissions:
        written.append(replace(emission, text=letters[: len(emission.text)]))
        letters = letters[len(emission.text) :]
    return written
