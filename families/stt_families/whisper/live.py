"""Whisper on live utterances. It hears the last ones again, is given their text, and goes on from there."""

import copy
import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import quantiles

from stt_families.whisper.decoding import Found, PassageDecoding
from stt_families.whisper.doubts import GUESSED, UNSURE, fault_of, is_invented, may_be_a_crowd
from stt_families.whisper.hypothesis import Attention, DecodingOptions, Hypothesis
from stt_families.whisper.languages import LanguageTracker
from stt_families.whisper.passage import Passage
from stt_families.whisper.recogniser import WhisperRecogniser
from stt_workflows.plugin import RATE, Chunk, LiveDecoder, Notice, Reading, Request, Segment

_TOKENS_PER_S, _SPARE_TOKENS = 40, 12  # above any speech: Malayalam takes about 30
_MOST_IN_CONVERSATION = 12 * RATE  # a final reading with its context
_TELLING_UTTERANCES, _RECENT_UTTERANCES = 4, 16
_A_SHORT_REPLY = 1.7 * RATE  # a quarter of a conversation's utterances are no longer
_AN_ECHO = 4  # tokens in a row
_A_WORD_S = 0.16
_SURE_OF_A_LAST_WORD = 0.6


def _is_below(hypothesis: Hypothesis, confidence: float) -> bool:
    return (hypothesis.confidence or 1) < confidence


def _repeats(tokens: Sequence[int], said: Sequence[int]) -> bool:
    def runs(own: Sequence[int]) -> set[tuple[int, ...]]:
        return {tuple(own[start : start + _AN_ECHO]) for start in range(len(own) - _AN_ECHO + 1)}

    return bool(runs(tokens) & runs(said))


def _without_first(hypothesis: Hypothesis) -> Hypothesis:
    assert hypothesis.attention and hypothesis.logprobs
    attention = Attention(hypothesis.attention.queries[:, 1:], hypothesis.attention.keys)
    return Hypothesis(hypothesis.tokens[1:], hypothesis.logprobs[1:], hypothesis.ended, attention)


@dataclass(frozen=True)
class _Utterance:
    alone: Passage
    in_context: Passage
    said: Sequence[int]
    """The tokens of what comes before it there."""
    language: str

    def without_context(self) -> "_Utterance":
        return replace(self, in_context=self.alone, said=())


class LiveWhisper(LiveDecoder):
    def __init__(self, whisper: WhisperRecogniser, request: Request) -> None:
        super().__init__(whisper, request := replace(request, timestamps=False))
        self._whisper, self._options_in = whisper, whisper.decoding_options(request)
        self._languages = self._tried = None if request.language else LanguageTracker(whisper, request.languages)
        self._draft: tuple[int, ...] = ()
        self._recent_lengths: deque[int] = deque(maxlen=_RECENT_UTTERANCES)

    def read(self, chunk: Chunk, may_be_final: bool) -> Reading:
        if not may_be_final:
            return Reading(chunk, self._provisional(self._utterance(chunk, None)))
        most = None if self._is_monologue else _MOST_IN_CONVERSATION
        return Reading.of(chunk, self._final(self._utterance(chunk, most)))

    def settle(self, reading: Reading) -> None:
        super().settle(reading)
        self._draft = ()
        if reading.segments:
            self._languages = self._tried
            self._recent_lengths.append(len(reading.chunk.speech))

    @property
    def _is_monologue(self) -> bool:
        """Whole sentences gain nothing from more context, which would only delay them."""
        lengths = self._recent_lengths
        return len(lengths) >= _TELLING_UTTERANCES and quantiles(lengths, method="inclusive")[0] > _A_SHORT_REPLY

    def _utterance(self, chunk: Chunk, most: int | None) -> _Utterance:
        context = self.context(chunk, most)
        passage = Passage.of([*(each.chunk for each in context), chunk])
        language = self.request.language or self._language_of(passage)
        said = [token.id for each in context for token in each.tokens]
        utterance = _Utterance(Passage.of([chunk]), passage, said, language)
        is_same = all(segment.language == language for each in context for segment in each.segments)
        fits = len(self._options_in(language).prompt) + len(said) <= self._whisper.max_tokens * 3 // 4
        return utterance if is_same and fits else utterance.without_context()

    def _provisional(self, utterance: _Utterance) -> list[Segment]:
        """Without the full stop or the dots that Whisper puts where the audio breaks off."""
        whisper, alone = self._whisper, utterance.alone
        options = replace(self._options_in(utterance.language), beams=1, keywords=None)
        hypothesis = self._generated(utterance, options)
        if utterance.said and not hypothesis.tokens:
            hypothesis = self._generated(utterance.without_context(), options)
        if fault_of(whisper, alone, hypothesis):
            return []
        if not (is_crowd := may_be_a_crowd(whisper, alone)):
            hypothesis = self._without_broken_word(hypothesis)
        text = whisper.vocabulary.text(hypothesis.tokens).strip().rstrip(".-\u2026\u3002\ufffd")
        if not text or _is_below(hypothesis, UNSURE if is_crowd else GUESSED):
            return []
        if is_invented(whisper, alone, hypothesis, None):
            return []
        return [Segment(*alone.seconds(range(len(alone))), text, hypothesis.confidence, language=utterance.language)]

    def _without_broken_word(self, hypothesis: Hypothesis) -> Hypothesis:
        """The audio stops in the middle of the last word. What the model guesses there would be taken back."""
        assert hypothesis.logprobs is not None
        texts = [self._text([token]) for token in hypothesis.tokens]
        end = max((index + 1 for index, text in enumerate(texts) if any(map(str.isalnum, text))), default=len(texts))
        start = max((index for index, text in enumerate(texts[:end]) if text[0] == " "), default=0)
        if start and math.exp(sum(hypothesis.logprobs[start:end])) < _SURE_OF_A_LAST_WORD:
            end = start
        return Hypothesis(hypothesis.tokens[:end], hypothesis.logprobs[:end], hypothesis.ended)

    def _final(self, utterance: _Utterance) -> Iterable[Found]:
        whisper, alone, options = self._whisper, utterance.alone, self._options_in(utterance.language)
        decoding = PassageDecoding(whisper, replace(self.request, language=utterance.language), options, 0)
        hypothesis = self._generated(utterance, options)
        hard, can_do_better = whisper.settings.hard_speech, decoding.careful != options and hypothesis.tokens
        if hard and can_do_better and _is_below(hypothesis, hard.conversation_confidence):
            hypothesis = self._generated(utterance, decoding.careful)
        if alone.audio.clear_speech_s() < _A_WORD_S and (not hypothesis.tokens or _is_below(hypothesis, UNSURE)):
            text = self._text(hypothesis.tokens).strip()
            return [Notice(*alone.seconds(range(len(alone))), "invented", text)] * bool(text)
        has_failed = not hypothesis.tokens or _is_below(hypothesis, GUESSED) or fault_of(whisper, alone, hypothesis)
        if utterance.said and has_failed:
            hypothesis = self._generated(utterance.without_context(), options)
        return decoding.judged(alone, hypothesis, is_careful=True)

    def _language_of(self, passage: Passage) -> str:
        """On a copy, since only a final reading may move what is known of the language."""
        assert self._languages is not None
        self._tried = tracker = copy.copy(self._languages)
        if not tracker.has_begun:
            tracker.begin([passage])
        return tracker.parts(passage)[-1][1]

    def _generated(self, utterance: _Utterance, options: DecodingOptions) -> Hypothesis:
        """The utterance's own text and attention, as if only that had been heard."""
        alone, passage, said = utterance.alone, utterance.in_context, utterance.said
        asked, room = options, self._whisper.max_tokens - len(options.prompt) - len(said)
        limit = min(options.max_new_tokens, room, _SPARE_TOKENS + round(_TOKENS_PER_S * alone.audio.duration_s))
        options = replace(options, prompt=(*options.prompt, *said), max_new_tokens=limit, goes_on=bool(said))
        hypothesis = next(self._whisper.generate([passage.audio], replace(options, draft=self._draft)))
        if _repeats(hypothesis.tokens, said):  # it may have lost its place in the audio
            return self._generated(utterance.without_context(), asked)
        self._draft = hypothesis.tokens
        assert hypothesis.attention is not None
        heard = Attention(hypothesis.attention.queries, hypothesis.attention.keys[:, len(passage) - len(alone) :])
        hypothesis = replace(hypothesis, attention=heard)
        while said and hypothesis.tokens and not any(map(str.isalnum, text := self._text(hypothesis.tokens[:1]))):
            if text[0] in " \ufffd":
                break
            hypothesis = _without_first(hypothesis)  # punctuation for the last caption, which is final
        return hypothesis

    def _text(self, tokens: Sequence[int]) -> str:
        return self._whisper.vocabulary.text(tokens) or " "
