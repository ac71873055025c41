"""Judges, as a recording goes on, whether its speech is hard enough to be worth more work."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from stt_workflows.audio.samples import RATE
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.hearing.words import HeardWord

_RECENT_TOKENS = 300
_LEAST_TOKENS_TO_JUDGE = 60
_RECENT_S = 120
_LEAST_TIME_TO_JUDGE_S = 20
_SPEECH_SHARE_IN_CONVERSATION = 0.7  # at most; reading aloud takes up more of the time


@dataclass(frozen=True)
class _Speech:
    """What is remembered of a chunk."""

    start_s: float
    end_s: float
    speech_s: float


class Difficulty:
    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        self._recent_logprobs: deque[float] = deque(maxlen=_RECENT_TOKENS)
        self._recent_speech: deque[_Speech] = deque()

    def record_chunk(self, chunk: Chunk) -> None:
        latest = _Speech(chunk.speech.start / RATE, chunk.speech.stop / RATE, chunk.speech_s())
        self._recent_speech.append(latest)
        while self._recent_speech[0].end_s < latest.end_s - _RECENT_S:
            self._recent_speech.popleft()

    def record_words(self, words: Iterable[HeardWord]) -> None:
        self._recent_logprobs.extend(token.logprob for word in words for token in word.tokens)

    @property
    def is_hard(self) -> bool:
        limit = self._thresholds.hard_recording_confidence
        if limit is None or len(self._recent_logprobs) < _LEAST_TOKENS_TO_JUDGE:
            return False
        confidence = math.exp(sum(self._recent_logprobs) / len(self._recent_logprobs))
        return confidence < max(limit, self.careful_below)

    @property
    def may_be_hard(self) -> bool:
        """Also true until enough has been heard to tell."""
        if self._thresholds.hard_recording_confidence is None:
            return False
        return len(self._recent_logprobs) < _LEAST_TOKENS_TO_JUDGE or self.is_hard

    @property
    def careful_below(self) -> float:
        """The confidence under which one piece is heard again, carefully."""
        if self._is_conversation:
            return self._thresholds.careful_confidence_in_conversation
        return self._thresholds.careful_confidence

    @property
    def _is_conversation(self) -> bool:
        length_s = self._recent_speech[-1].end_s - self._recent_speech[0].start_s
        speech_s = sum(each.speech_s for each in self._recent_speech)
        return length_s >= _LEAST_TIME_TO_JUDGE_S and speech_s < _SPEECH_SHARE_IN_CONVERSATION * length_s
