"""Tries the user's keywords wherever a transducer opens a word, and takes one that fits nearly as well as its own."""

import bisect
import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from stt_families.ctc_keywords import bonus_for, report_unspelt
from stt_families.parakeet.tdt import Emission, Floats, Reading, Transducer

_MOST_COST_OF_A_TOKEN = 7.0  # in natural logarithms
_STEPS = 12  # at one word, and one more for each letter of a keyword that has been reached
_LONGEST_ACRONYM = 4


@dataclass(order=True, frozen=True)
class _Attempt:
    cost: float
    """How far its tokens were behind the likeliest ones."""
    text: str
    """In lower case, with its `token`, which `reading` has yet to take."""
    token: int
    reading: Reading = field(compare=False)
    logits: Floats = field(compare=False)


class KeywordSearch:
    def __init__(self, keywords: Sequence[str], transducer: Transducer) -> None:
        self._transducer, self._tokens = transducer, defaultdict[str, list[int]](list)
        for token, label in enumerate(transducer.labels):
            self._tokens[label.lower()].append(token)
        self._longest_token = max(map(len, self._tokens))
        self._ends_word = np.array([not label[:1].isalnum() for label in transducer.labels])
        self._keywords = {f" {keyword.lower()}": keyword for keyword in _spellable(keywords, transducer.letters())}
        self._texts, self._bonuses = sorted(self._keywords), {text: bonus_for(text) for text in self._keywords}
        self._continuations = functools.cache(self._find_continuations)

    def take(self, reading: Reading, logits: Floats) -> bool:
        """Moves the reading past a keyword, if one begins here."""
        transducer, here = self._transducer, replace(reading, emissions=[])
        if not transducer.labels[int(transducer.of_tokens(logits).argmax())].startswith(" "):
            return False
        if not (fits := list(self._fitting(here, logits))):
            return False
        outermost = [fit for fit in fits if not any(other.text.startswith(f"{fit[0].text} ") for other, _ in fits)]
        best, further = max(outermost, key=lambda fit: self._bonuses[fit[0].text] - fit[0].cost)
        if best.cost and best.text in self._own_text(here, further.position)[1:]:
            return False  # it begins a word later, and taking it here would drop that word
        emissions = _as_written(further.emissions, self._keywords[best.text], is_own=not best.cost)
        vars(reading).update(vars(further), emissions=[*reading.emissions, *emissions])
        return True

    def _fitting(self, reading: Reading, logits: Floats) -> Iterator[tuple[_Attempt, Reading]]:
        """Each whole keyword, with the reading after it. The cheapest attempt always goes on first."""
        attempts = sorted(self._longer(0, "", reading, logits))
        for step in itertools.count():
            if not attempts or step > _STEPS + len(attempts[0].text):
                return
            further, next_logits = self._taken(attempt := heapq.heappop(attempts))
            if attempt.text in self._keywords and self._fits(attempt, next_logits):
                yield attempt, further
            if next_logits is not None:
                for longer in self._longer(attempt.cost, attempt.text, further, next_logits):
                    heapq.heappush(attempts, longer)

    def _own_text(self, reading: Reading, position: int) -> str:
        """What the model writes by itself until there, in lower case."""
        transducer, reading = self._transducer, replace(reading, emissions=[])
        while not reading.is_finished and reading.position <= position:
            logits = transducer.logits([reading])
            transducer.advance([reading], logits, [int(transducer.of_tokens(logits).argmax())])
        return "".join(each.text for each in reading.emissions).lower()

    def _taken(self, attempt: _Attempt) -> tuple[Reading, Floats | None]:
        """The reading after its token and any blanks, and the logits there unless the audio has ended."""
        transducer, token, logits = self._transducer, attempt.token, attempt.logits
        reading = replace(attempt.reading, emissions=list(attempt.reading.emissions))
        while True:
            transducer.advance([reading], logits[None], [token])
            if reading.is_finished:
                return reading, None
            (logits,) = transducer.logits([reading])
            if (token := int(transducer.of_tokens(logits).argmax())) != transducer.blank:
                return reading, logits

    def _fits(self, attempt: _Attempt, next_logits: Floats | None) -> bool:
        """The word must also end there."""
        scores = None if next_logits is None else self._transducer.of_tokens(next_logits)
        going_on = 0 if scores is None else scores.max() - scores[self._ends_word].max()
        return bool(not going_on and attempt.cost < self._bonuses[attempt.text])

    def _longer(self, cost: float, text: str, reading: Reading, logits: Floats) -> Iterator[_Attempt]:
        tokens, bonuses = self._continuations(text)
        costs = self._transducer.of_tokens(logits).max() - logits[tokens]
        for index in np.flatnonzero((costs < _MOST_COST_OF_A_TOKEN) & (cost + costs < bonuses)):
            longer = text + self._transducer.labels[tokens[index]].lower()
            yield _Attempt(cost + float(costs[index]), longer, int(tokens[index]), reading, logits)

    def _find_continuations(self, text: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The tokens that go on with some keyword, each with the largest bonus that it may lead to."""
        bonuses: dict[int, float] = defaultdict(float)
        later = itertools.islice(self._texts, bisect.bisect_left(self._texts, text), None)
        for keyword in itertools.takewhile(lambda each: each.startswith(text), later):
            for end in range(len(text) + 1, min(len(keyword), len(text) + self._longest_token) + 1):
                for token in self._tokens.get(keyword[len(text) : end], ()):
                    bonuses[token] = max(bonuses[token], self._bonuses[keyword])
        return np.array(list(bonuses), np.intp), np.array(list(bonuses.values()))


def _spellable(keywords: Sequence[str], letters: set[str]) -> list[str]:
    unspelt = [keyword for keyword in keywords if not letters.issuperset(keyword.lower())]
    report_unspelt(unspelt, len(keywords), "Write keywords as they are spoken.")
    return [keyword for keyword in keywords if letters.issuperset(keyword.lower())]


def _as_written(emissions: list[Emission], keyword: str, is_own: bool) -> list[Emission]:
    """A list all in one case says nothing of how its names are written, and the model knows "Will" from "will"."""
    has_one_case = keyword.islower() or (keyword.isupper() and len(keyword) > _LONGEST_ACRONYM)
    may_be_common = is_own and " " not in keyword and (keyword.istitle() or keyword.isupper())
    if has_one_case or may_be_common or sum(len(each.text) for each in emissions) != 1 + len(keyword):
        return emissions
    letters = iter(f" {keyword}")
    return [replace(each, text="".join(itertools.islice(letters, len(each.text)))) for each in emissions]
