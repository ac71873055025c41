"""Judges, as a recording goes on, whether its speech is hard enough to be worth more work."""

import math
from collections import deque
from collections.abc import Iterable

from stt_families.whisper.hypothesis import Hypothesis
from stt_families.whisper.passage import POSITION, SPEECH
from stt_families.whisper.settings import HardSpeech
from stt_workflows.plugin import RATE, Chunk

_RECENT_TOKENS, _TELLING_TOKENS = 300, 60
_RECENT, _TELLING = 120 * RATE, 20 * RATE
_SPEECH_IN_CONVERSATION = 0.7  # the most of the time that it takes up; reading aloud takes more


class Difficulty:
    def __init__(self, settings: HardSpeech) -> None:
        self._settings = settings
        self._logprobs: deque[float] = deque(maxlen=_RECENT_TOKENS)
        self._chunks: deque[tuple[range, int]] = deque()  # where the speech is, and how many samples of it

    def hear(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            self._chunks.append((chunk.speech, int((chunk.voice > SPEECH).sum()) * POSITION))
            while self._chunks[0][0].stop < chunk.speech.stop - _RECENT:
                self._chunks.popleft()

    def note(self, hypothesis: Hypothesis) -> None:
        self._logprobs.extend(hypothesis.logprobs or ())

    @property
    def is_hard(self) -> bool | None:
        """None until enough has been decoded to tell."""
        if len(self._logprobs) < _TELLING_TOKENS:
            return None
        confidence = math.exp(sum(self._logprobs) / len(self._logprobs))
        return confidence < max(self._settings.recording_confidence, self.unsure_below)

    @property
    def unsure_below(self) -> float:
        """The confidence under which one passage is decoded again."""
        length = self._chunks[-1][0].stop - self._chunks[0][0].start
        speech = sum(samples for _, samples in self._chunks)
        is_conversation = length >= _TELLING and speech < _SPEECH_IN_CONVERSATION * length
        return self._settings.conversation_confidence if is_conversation else self._settings.segment_confidence
