"""Follows the language through a recording. It changes at a pause, and only on good evidence."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.passage import Passage

if TYPE_CHECKING:
    from stt_families.whisper.recogniser import WhisperRecogniser

_SURE = 0.8
_NO_OTHER_LANGUAGE = 0.995  # a phrase of another language in a passage leaves less than this to the main one
# In natural logarithms: the cost of a change, and more for a language that was neither listed nor heard before.
_CHANGE, _STRANGER = 1.5, 2.0
_IN_MID_SENTENCE, _BETWEEN_SENTENCES_S = 2.0, 0.8  # the further cost without a pause, and the pause that needs none
_DOUBT = 0.001  # no language is ever ruled out further than this, so that one phrase has a bounded say
_MOST_WEIGHT = 1.5  # of a long phrase, against 1 for a telling one
# In positions of 20 ms.
_PAUSE, _SHORTEST_PHRASE, _TELLING_PHRASE = 6, 60, 150


class LanguageTracker:
    def __init__(self, whisper: "WhisperRecogniser", listed: Sequence[str]) -> None:
        self._whisper, self._is_listed = whisper, bool(listed)
        self._codes = list(listed or whisper.settings.tokens.languages)
        self._tokens = [whisper.settings.tokens.languages[code] for code in self._codes]
        self._change_costs = np.full(len(self._codes), _CHANGE + _STRANGER * (not listed))
        self._scores: NDArray[np.float64] | None = None

    @property
    def has_begun(self) -> bool:
        return self._scores is not None

    def begin(self, opening: Iterable[Passage]) -> None:
        """A jingle or a lone word puts little weight on any language, so the next passages get a vote too."""
        votes = np.full(len(self._codes), 1e-9)
        for passage in opening:
            probabilities = self._whisper.first_token_probabilities(passage.audio, self._tokens)
            votes += probabilities * passage.audio.speech_s()
            if probabilities.max() > _SURE:
                break
        self._scores = np.maximum(np.log(votes / votes.max()), -_STRANGER)
        self._note_heard([int(votes.argmax())])

    def _note_heard(self, languages: list[int]) -> None:
        self._change_costs = self._change_costs.copy()  # a shallow copy of the tracker goes its own way
        self._change_costs[languages] = _CHANGE

    def parts(self, passage: Passage) -> list[tuple[Passage, str]]:
        """The passage in one part for each language that it goes through."""
        assert self._scores is not None
        whisper, current = self._whisper, int(self._scores.argmax())
        if not (whisper.gives_attention or self._is_listed):  # asking would run the encoder a second time
            return [(passage, self._codes[current])]
        phrases, evidence = [range(len(passage))], [whisper.first_token_probabilities(passage.audio, self._tokens)]
        if whisper.gives_attention and evidence[0][current] < _NO_OTHER_LANGUAGE and len(cut := _phrases(passage)) > 1:
            phrases, evidence = cut, self._evidence(passage, cut, current)
        weights = [min(_MOST_WEIGHT, float(passage.audio.voice[each].sum()) / _TELLING_PHRASE) for each in phrases]
        scores = [weight * np.log(each + _DOUBT) for weight, each in zip(weights, evidence, strict=True)]
        path = self._likeliest_path(scores, _costs_of_short_pauses(passage, phrases))
        if len(set(path)) == 1:
            return [(passage, self._codes[path[0]])]
        groups = [
            (language, [each for _, each in group])
            for language, group in itertools.groupby(zip(path, phrases, strict=True), lambda pair: pair[0])
        ]
        return [(passage.part(range(own[0].start, own[-1].stop)), self._codes[language]) for language, own in groups]

    def _evidence(self, passage: Passage, phrases: Sequence[range], current: int) -> list[NDArray[np.float32]]:
        """The encoder colours a phrase with its neighbours' language, so a doubtful change is heard again alone."""
        ask = self._whisper.first_token_probabilities
        in_context = [ask(passage.audio, self._tokens, each) for each in phrases]
        return [
            found
            if found.argmax() == current or found.max() > _SURE or len(phrase) < _TELLING_PHRASE
            else ask(passage.part(phrase).audio, self._tokens)
            for phrase, found in zip(phrases, in_context, strict=True)
        ]

    def _likeliest_path(self, evidence: Sequence[NDArray[np.float32]], further_costs: Sequence[float]) -> list[int]:
        """Viterbi's algorithm, which goes on from the last passage."""
        assert self._scores is not None
        scores, origins = self._scores, []
        for each, cost in zip(evidence, further_costs, strict=True):
            changed = scores.max() - self._change_costs - cost
            origins.append(np.where(scores >= changed, np.arange(len(scores)), scores.argmax()))
            scores = np.maximum(scores, changed) + each
        path = [int(scores.argmax())]
        for origin in reversed(origins[1:]):
            path.insert(0, int(origin[path[0]]))
        self._scores = scores - scores.max()
        self._note_heard(path)
        return path


def _phrases(passage: Passage) -> list[range]:
    """The whole passage, cut in those pauses that have enough speech on both sides."""
    runs, cuts = passage.speech_runs(range(len(passage)), shortest_pause=_PAUSE), [0]
    lengths = np.cumsum([len(run) for run in runs])
    done = 0
    for index, (before, after) in enumerate(itertools.pairwise(runs)):
        if min(lengths[index] - done, lengths[-1] - lengths[index]) >= _SHORTEST_PHRASE:
            cuts.append((before.stop + after.start) // 2)
            done = lengths[index]
    return [range(start, stop) for start, stop in itertools.pairwise([*cuts, len(passage)])]


def _costs_of_short_pauses(passage: Passage, phrases: Sequence[range]) -> list[float]:
    """For a change before each phrase. A pause counts with its length in the recording."""
    costs = [0.0]
    for before, after in itertools.pairwise(map(passage.speech_runs, phrases)):
        start_s, end_s = passage.seconds(range(before[-1].stop - 1, after[0].start + 1))
        costs.append(_IN_MID_SENTENCE * max(0, 1 - (end_s - start_s) / _BETWEEN_SENTENCES_S))
    return costs
