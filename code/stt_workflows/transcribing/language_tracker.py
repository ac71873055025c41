"""Follows the language through a recording. It changes at a pause, and only on good evidence.

Scores and costs are natural logarithms of probabilities.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.cutting.speech_detector import FRAME_S
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.review.piece import LanguageGuess

OPENING_CHUNKS = 3
"""So many may vote on the first language."""

_NO_OTHER_LANGUAGE = 0.995  # a phrase in another language leaves the main one a lower probability than this
_LEAST_PROBABILITY = 0.001  # no language is ruled out further than this, so that one phrase has a bounded say
_CHANGE_COST = 1.5
_NEW_LANGUAGE_COST = 2.0  # on top of that, for a language that was neither listed nor heard before
_MID_SENTENCE_COST = 2.0  # on top of that, for a change without a pause
_SENTENCE_PAUSE_S = 0.8  # a change after this long a pause has no such cost
_PHRASE_PAUSE_S = 0.12
_SHORTEST_PHRASE_S = 1.2
_FULL_WEIGHT_PHRASE_S = 3.0  # the evidence of a phrase counts by its length of speech, with 1 for this much
_MOST_WEIGHT = 1.5


@dataclass(frozen=True)
class LanguagePart:
    chunk: Chunk
    language: str
    guess: LanguageGuess | None = None


class LanguageTracker:
    """Languages are indices into its list. It never changes an array in place, so `copy.copy` makes a separate one."""

    def __init__(self, model: SpeechModel, listed: Sequence[str]) -> None:
        self._model = model
        self._is_listed = bool(listed)
        self._languages = list(listed or model.scored_languages)
        first_cost = _CHANGE_COST if listed else _CHANGE_COST + _NEW_LANGUAGE_COST
        self._change_costs = np.full(len(self._languages), first_cost)
        self._scores = np.zeros(len(self._languages))  # of the best path so far that ends in each language
        self.has_begun = False

    def begin(self, opening: Sequence[Chunk]) -> None:
        """A jingle or a lone word puts little weight on any language, so the next chunks get a vote too."""
        votes = np.full(len(self._languages), 1e-9)
        for chunk in opening[:OPENING_CHUNKS]:
            probabilities = self._model.language_probabilities(chunk, self._languages)
            votes += probabilities * _weighted_speech_s(chunk, chunk.span)
            if probabilities.max() > self._model.thresholds.sure_language_probability:
                break
        scores = np.log(votes / votes.max())
        self._scores = np.maximum(scores, -_NEW_LANGUAGE_COST)  # the vote rules no language out
        self._mark_as_heard([int(votes.argmax())])
        self.has_begun = True

    def parts(self, chunk: Chunk) -> list[LanguagePart]:
        """The chunk in one part for each language that it goes through."""
        current = int(self._scores.argmax())
        if not self._model.scores_phrases and not self._is_listed:  # each check would run the encoder once more
            return [LanguagePart(chunk, self._languages[current])]
        of_whole = self._model.language_probabilities(chunk, self._languages)
        may_be_mixed = self._model.scores_phrases and of_whole[current] < _NO_OTHER_LANGUAGE
        phrases = _phrases(chunk) if may_be_mixed else [chunk.span]
        evidence = [of_whole]
        if len(phrases) > 1:
            evidence = self._probabilities_by_phrase(chunk, phrases, current)
        path = self._likeliest_path(chunk, phrases, evidence)
        if len(set(path)) == 1:
            return [LanguagePart(chunk, self._languages[path[0]], self._guess(of_whole, path[0]))]
        parts = []
        for language, run in itertools.groupby(zip(path, phrases, strict=True), key=lambda pair: pair[0]):
            own = [phrase for _, phrase in run]
            parts.append(LanguagePart(chunk.part(Span(own[0].start, own[-1].end)), self._languages[language]))
        return parts

    def _guess(self, probabilities: NDArray[np.float32], chosen: int) -> LanguageGuess | None:
        likeliest_two = np.argsort(-probabilities)[:2]
        others = [int(index) for index in likeliest_two if index != chosen]
        if not others:
            return None
        shares = probabilities / probabilities.sum() + 1e-9
        return LanguageGuess(float(shares[chosen]), self._languages[others[0]], float(shares[others[0]]))

    def _probabilities_by_phrase(
        self, chunk: Chunk, phrases: Sequence[Span], current: int
    ) -> list[NDArray[np.float32]]:
        """An encoder colours a phrase with its neighbours' language, so a doubtful change is scored again alone."""
        evidence = [self._model.language_probabilities(chunk, self._languages, phrase) for phrase in phrases]
        for index, phrase in enumerate(phrases):
            is_change = evidence[index].argmax() != current
            is_doubtful = evidence[index].max() <= self._model.thresholds.sure_language_probability
            if is_change and is_doubtful and phrase.duration_s >= _FULL_WEIGHT_PHRASE_S:
                evidence[index] = self._model.language_probabilities(chunk.part(phrase), self._languages)
        return evidence

    def _likeliest_path(
        self, chunk: Chunk, phrases: Sequence[Span], evidence: Sequence[NDArray[np.float32]]
    ) -> list[int]:
        """The language of each phrase, by Viterbi's algorithm. It goes on from the last chunk."""
        scores = self._scores
        origins = []  # for each phrase and each language, the language of the phrase before
        pause_costs = [0.0, *(_cost_of_short_pause(chunk, *pair) for pair in itertools.pairwise(phrases))]
        for phrase, probabilities, pause_cost in zip(phrases, evidence, pause_costs, strict=True):
            after_change = scores.max() - self._change_costs - pause_cost
            is_better_to_stay = scores >= after_change
            origins.append(np.where(is_better_to_stay, np.arange(len(scores)), scores.argmax()))
            weight = min(_MOST_WEIGHT, _weighted_speech_s(chunk, phrase) / _FULL_WEIGHT_PHRASE_S)
            scores = np.maximum(scores, after_change) + weight * np.log(probabilities + _LEAST_PROBABILITY)
        path = [int(scores.argmax())]
        for origin in reversed(origins[1:]):
            path.insert(0, int(origin[path[0]]))
        self._scores = scores - scores.max()
        self._mark_as_heard(path)
        return path

    def _mark_as_heard(self, languages: list[int]) -> None:
        self._change_costs = self._change_costs.copy()
        self._change_costs[languages] = _CHANGE_COST


def tracker_for(model: SpeechModel, request: Request) -> LanguageTracker | None:
    """None where the language is given, or the model scores none."""
    if request.language or not model.scored_languages:
        return None
    return LanguageTracker(model, request.languages)


def _weighted_speech_s(chunk: Chunk, span: Span) -> float:
    return float(chunk.voice[chunk.frames(span)].sum()) * FRAME_S


def _phrases(chunk: Chunk) -> list[Span]:
    """The whole chunk, cut in those pauses that have enough speech on both sides."""
    stretches = chunk.stretches(shortest_pause_s=_PHRASE_PAUSE_S)
    cuts = [chunk.span.start]
    since_cut_s = 0.0
    still_to_come_s = sum(stretch.duration_s for stretch in stretches)
    for before, after in itertools.pairwise(stretches):
        since_cut_s += before.duration_s
        still_to_come_s -= before.duration_s
        if min(since_cut_s, still_to_come_s) >= _SHORTEST_PHRASE_S:
            cuts.append((before.end + after.start) / 2)
            since_cut_s = 0
    return [Span(start, end) for start, end in itertools.pairwise([*cuts, chunk.span.end])]


def _cost_of_short_pause(chunk: Chunk, before: Span, after: Span) -> float:
    """For a change of language between two phrases. The pause counts with its length in the recording."""
    pause = Span(chunk.stretches(before)[-1].end, chunk.stretches(after)[0].start)
    missing_share = 1 - chunk.in_recording(pause).duration_s / _SENTENCE_PAUSE_S
    return _MID_SENTENCE_COST * max(0, missing_share)
