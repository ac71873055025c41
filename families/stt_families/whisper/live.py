"""Whisper on live utterances. It hears the last ones again, is given their text, and goes on from there."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stt_families.whisper.decoding import PassageDecoding
from stt_families.whisper.doubts import GUESSED, UNSURE, fault_of, is_invented, may_be_a_crowd
from stt_families.whisper.hypothesis import Attention, DecodingOptions, Hypothesis
from stt_families.whisper.languages import LanguageTracker
from stt_families.whisper.passage import Passage
from stt_families.whisper.recogniser import WhisperRecogniser
from stt_workflows.plugin import RATE, Chunk, LiveDecoder, Notice, Reading, Request, Segment

_TOKENS_PER_S, _SPARE_TOKENS = 16, 12  # far above any speech, so that a loop costs little
_MOST_IN_AN_UPDATE = 4 * RATE  # with its context
_AN_ECHO = 4  # tokens in a row
_CLEAR_VOICE, _A_WORD = 0.8, 8  # fewer frames of it may be a breath or a knock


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


class LiveWhisper(LiveDecoder):
    most_with_context = 12 * RATE

    def __init__(self, whisper: WhisperRecogniser, request: Request) -> None:
        super().__init__(whisper, request := replace(request, timestamps=False))
        self._whisper, self._options_in = whisper, whisper.decoding_options(request)
        self._languages = self._tried = None if request.language else LanguageTracker(whisper, request.languages)
        self._draft: tuple[int, ...] = ()

    def read(self, chunk: Chunk, may_be_final: bool) -> Reading:
        context, alone = self.context(chunk, None if may_be_final else _MOST_IN_AN_UPDATE), Passage.of([chunk])
        passage = Passage.of([*(each.chunk for each in context), chunk])
        language = self.request.language or self._language_of(passage)
        options = self._options_in(language)
        said = [token.id for each in context for token in each.tokens]
        is_same = all(segment.language == language for each in context for segment in each.segments)
        if not is_same or len(options.prompt) + len(said) > self._whisper.max_tokens * 3 // 4:
            passage, said = alone, []
        decoding = PassageDecoding(self._whisper, replace(self.request, language=language), options, 0)
        if not may_be_final:
            hypothesis = self._after(said, passage, alone, quick := replace(options, beams=1, keywords=None))
            if said and not hypothesis.tokens:
                hypothesis = self._after([], alone, alone, quick)
            return Reading(chunk, self._provisional(alone, hypothesis, language))
        hypothesis = self._after(said, passage, alone, options)
        hard = self._whisper.settings.hard_speech
        if (
            hard
            and decoding.careful != options
            and hypothesis.tokens
            and _is_below(hypothesis, hard.conversation_confidence)
        ):
            hypothesis = self._after(said, passage, alone, decoding.careful)
        is_faint = np.count_nonzero(chunk.voice > _CLEAR_VOICE) < _A_WORD
        if is_faint and (not hypothesis.tokens or _is_below(hypothesis, UNSURE)):
            text = self._text(hypothesis.tokens).strip()
            return Reading(chunk, (), [Notice(*alone.seconds(range(len(alone))), "invented", text)] * bool(text))
        if said and (
            not hypothesis.tokens or _is_below(hypothesis, GUESSED) or fault_of(self._whisper, alone, hypothesis)
        ):
            hypothesis = self._after([], alone, alone, options)
        return Reading.of(chunk, decoding.judged(alone, hypothesis, is_careful=True))

    def settle(self, reading: Reading) -> None:
        super().settle(reading)
        self._draft = ()
        if reading.segments:
            self._languages = self._tried

    def _language_of(self, passage: Passage) -> str:
        """On a copy, since only a final reading may move what is known of the language."""
        assert self._languages is not None
        self._tried = tracker = copy.copy(self._languages)
        if not tracker.has_begun:
            tracker.begin([passage])
        return tracker.parts(passage)[-1][1]

    def _after(self, said: Sequence[int], passage: Passage, alone: Passage, options: DecodingOptions) -> Hypothesis:
        """The text of `alone`, which is the end of `passage`, as if only that had been heard."""
        asked, room = options, self._whisper.max_tokens - len(options.prompt) - len(said)
        limit = min(options.max_new_tokens, room, _SPARE_TOKENS + round(_TOKENS_PER_S * alone.audio.duration_s))
        options = replace(options, prompt=(*options.prompt, *said), max_new_tokens=limit, goes_on=bool(said))
        hypothesis = next(self._whisper.generate([passage.audio], replace(options, draft=self._draft)))
        if _repeats(hypothesis.tokens, said):  # it may have lost its place in the audio
            return self._after([], alone, alone, asked)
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

    def _provisional(self, alone: Passage, hypothesis: Hypothesis, language: str) -> list[Segment]:
        """Without the full stop or the dots that Whisper puts where the audio breaks off."""
        whisper, least = self._whisper, UNSURE if may_be_a_crowd(alone) else GUESSED
        if fault_of(whisper, alone, hypothesis) or _is_below(hypothesis, least):
            return []
        text = whisper.vocabulary.text(hypothesis.tokens).strip().rstrip(".-\u2026\u3002\ufffd")
        if not text or is_invented(whisper, alone, hypothesis, None):
            return []
        return [Segment(*alone.seconds(range(len(alone))), text, hypothesis.confidence, language=language)]
