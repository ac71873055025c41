"""Notices a decoding that went wrong, and decodes that chunk again in smaller pieces."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stt_workflows.data.audio import RATE
from stt_workflows.data.segmentation import Chunk
from stt_workflows.runtime.whisper.engine import Decoding, Engine, Hypothesis

# The thresholds of the Whisper paper, section 4.5.
_LOOP_COMPRESSION = 2.4
_DOUBTFUL_LOGPROB = -1.0
_NO_SPEECH = 0.6

_FASTEST_WORDS_PER_S = 8  # beyond any speaker; a loop of a few turns does not show in the compression
_GUESSING_LOGPROB = -1.3
_MAX_SPLITS = 3
_SHORTEST_TO_SPLIT_S = 3.0
_LONG_ENOUGH_TO_SKIP_S = 8.0
_SPARSE_TOKENS_PER_S = 1.8  # for each second of detected speech; ordinary speech has 3 or more
_UNHEARD_SPEECH_S = 1.0
_REPEATS_OF_A_LOOP = 3


@dataclass(frozen=True)
class Piece:
    chunk: Chunk
    hypothesis: Hypothesis
    flag: str | None = None


@dataclass(frozen=True)
class RobustDecoder:
    engine: Engine
    decoding: Decoding
    text_of: Callable[[Sequence[int]], str]

    def decode(self, chunks: Sequence[Chunk]) -> list[Piece]:
        hypotheses = self.engine.decode(chunks, self.decoding)
        return [piece for pair in zip(chunks, hypotheses, strict=True) for piece in self._settle(*pair, splits=0)]

    def _again(self, chunk: Chunk, splits: int) -> Iterator[Piece]:
        return self._settle(chunk, self.engine.decode([chunk], self.decoding)[0], splits)

    def _settle(self, chunk: Chunk, hypothesis: Hypothesis, splits: int) -> Iterator[Piece]:
        fault = self._fault(chunk, hypothesis)
        if self._is_not_speech(chunk, hypothesis, fault):
            return
        can_split = splits < _MAX_SPLITS and chunk.duration_s >= _SHORTEST_TO_SPLIT_S
        if fault is None and (rest := self._unheard_rest(chunk, hypothesis)):
            yield Piece(chunk, self._closed_part(hypothesis))
            yield from self._again(rest, splits)
        elif can_split and (fault or self._skipped_speech(chunk, hypothesis)):
            for half in chunk.halves():
                yield from self._again(half, splits + 1)
        elif fault:
            yield Piece(chunk, hypothesis if hypothesis.ended else _without_loop(hypothesis), fault)
        else:
            is_guess = hypothesis.logprobs and np.mean(hypothesis.logprobs) < _GUESSING_LOGPROB
            yield Piece(chunk, hypothesis, "low_confidence" if is_guess else None)

    def _fault(self, chunk: Chunk, hypothesis: Hypothesis) -> str | None:
        text = self.text_of(hypothesis.tokens).encode()
        is_too_much = len(text.split()) > _FASTEST_WORDS_PER_S * max(1, chunk.duration_s)
        if is_too_much or len(text) > _LOOP_COMPRESSION * len(zlib.compress(text)):
            return "loop"
        return None if hypothesis.ended else "token_limit"

    def _is_not_speech(self, chunk: Chunk, hypothesis: Hypothesis, fault: str | None) -> bool:
        no_speech = self.engine.settings.tokens.no_speech
        if no_speech is None or not hypothesis.logprobs:
            return False
        doubtful = fault is not None or np.mean(hypothesis.logprobs) < _DOUBTFUL_LOGPROB
        return bool(doubtful and self.engine.first_token_probabilities(chunk)[no_speech] > _NO_SPEECH)

    def _skipped_speech(self, chunk: Chunk, hypothesis: Hypothesis) -> bool:
        """Whisper sometimes passes over whole sentences of a long window, and says nothing of it."""
        count = len(hypothesis.tokens)
        if chunk.duration_s < _LONG_ENOUGH_TO_SKIP_S or count >= _SPARSE_TOKENS_PER_S * chunk.duration_s:
            return False
        return count < _SPARSE_TOKENS_PER_S * chunk.speech_s()

    def _unheard_rest(self, chunk: Chunk, hypothesis: Hypothesis) -> Chunk | None:
        """With timestamps, Whisper may stop before the last sentence and expect another window from there."""
        settings, tokens = self.engine.settings, self._closed_part(hypothesis).tokens
        if not self.decoding.timestamps or len(tokens) < 3 or hypothesis.tokens[-1] < settings.first_timestamp:
            return None
        heard = (tokens[-1] - settings.first_timestamp) * settings.samples_per_position
        if not RATE <= heard < len(chunk.samples) - _UNHEARD_SPEECH_S * RATE / 2:
            return None
        rest = chunk.part(heard, len(chunk.samples))
        promised_more = len(tokens) < len(hypothesis.tokens)
        return rest if rest.speech_s() > (0 if promised_more else _UNHEARD_SPEECH_S) else None

    def _closed_part(self, hypothesis: Hypothesis) -> Hypothesis:
        """Without a last timestamp that opens a segment and is followed by nothing."""
        tokens = hypothesis.tokens
        if len(tokens) > 1 and min(tokens[-2:]) >= self.engine.settings.first_timestamp:
            return replace(hypothesis, tokens=tokens[:-1])
        return hypothesis


def _without_loop(hypothesis: Hypothesis) -> Hypothesis:
    """Keep one turn of a cycle that ran until the token limit."""
    tokens = hypothesis.tokens
    for period in range(1, len(tokens) // _REPEATS_OF_A_LOOP + 1):
        end = len(tokens)
        while end > period and tokens[end - 1] == tokens[end - 1 - period]:
            end -= 1
        if len(tokens) - end >= max((_REPEATS_OF_A_LOOP - 1) * period, len(tokens) // 3):
            return replace(hypothesis, tokens=tokens[:end])
    return hypothesis
