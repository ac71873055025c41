"""Notices a decoding that went wrong, and decodes that chunk again in halves."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from stt_families.whisper.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.segments import SegmentBuilder
from stt_workflows.plugin import RATE, Chunk, Decoder, Segment

if TYPE_CHECKING:
    from stt_families.whisper.recogniser import WhisperRecogniser

# The thresholds of the Whisper paper, section 4.5.
_COMPRESSION_THRESHOLD = 2.4
_LOGPROB_THRESHOLD = -1.0
_NO_SPEECH_THRESHOLD = 0.6

_FASTEST_WORDS_PER_S = 8  # beyond any speaker; a loop of a few turns does not show in the compression
_LOW_CONFIDENCE_LOGPROB = -1.3
_MAX_SPLITS = 3
_SHORTEST_TO_SPLIT_S = 3.0
_LONG_ENOUGH_TO_SKIP_S = 8.0
_SPARSE_TOKENS_PER_S = 1.8  # for each second of detected speech; ordinary speech has 3 or more
_UNDECODED_SPEECH_S = 1.0
_REPEATS_OF_A_LOOP = 3


@dataclass(frozen=True)
class RetryingDecoder(Decoder):
    whisper: "WhisperRecogniser"
    options: DecodingOptions
    builder: SegmentBuilder

    def feed(self, chunks: Sequence[Chunk]) -> Iterator[Segment | None]:
        hypotheses = self.whisper.generate(chunks, self.options)
        for index, chunk in enumerate(chunks):
            if index:
                yield None
            yield from self._accept_or_retry(chunk, next(hypotheses), splits=0)

    def _retry(self, chunk: Chunk, splits: int) -> Iterator[Segment | None]:
        yield None
        yield from self._accept_or_retry(chunk, next(self.whisper.generate([chunk], self.options)), splits)

    def _accept_or_retry(self, chunk: Chunk, hypothesis: Hypothesis, splits: int) -> Iterator[Segment | None]:
        fault = self._fault(chunk, hypothesis)
        if self._is_not_speech(chunk, hypothesis, fault):
            return
        can_split = splits < _MAX_SPLITS and chunk.duration_s >= _SHORTEST_TO_SPLIT_S
        if fault is None and (tail := self._undecoded_tail(chunk, hypothesis)):
            yield from self.builder.build(chunk, self._closed_part(hypothesis))
            yield from self._retry(tail, splits)
        elif can_split and (fault or self._skipped_speech(chunk, hypothesis)):
            for half in chunk.halves():
                yield from self._retry(half, splits + 1)
        elif fault:
            yield from self.builder.build(chunk, hypothesis if hypothesis.ended else _without_loop(hypothesis), fault)
        else:
            is_unsure = hypothesis.logprobs and np.mean(hypothesis.logprobs) < _LOW_CONFIDENCE_LOGPROB
            yield from self.builder.build(chunk, hypothesis, "low_confidence" if is_unsure else None)

    def _fault(self, chunk: Chunk, hypothesis: Hypothesis) -> str | None:
        text = self.whisper.vocabulary.text(hypothesis.tokens).encode()
        is_too_much = len(text.split()) > _FASTEST_WORDS_PER_S * max(1, chunk.duration_s)
        if is_too_much or len(text) > _COMPRESSION_THRESHOLD * len(zlib.compress(text)):
            return "loop"
        return None if hypothesis.ended else "token_limit"

    def _is_not_speech(self, chunk: Chunk, hypothesis: Hypothesis, fault: str | None) -> bool:
        no_speech = self.whisper.settings.tokens.no_speech
        if no_speech is None or not hypothesis.logprobs:
            return False
        doubtful = fault is not None or np.mean(hypothesis.logprobs) < _LOGPROB_THRESHOLD
        return bool(doubtful and self.whisper.first_token_probabilities(chunk)[no_speech] > _NO_SPEECH_THRESHOLD)

    def _skipped_speech(self, chunk: Chunk, hypothesis: Hypothesis) -> bool:
        """Whisper sometimes passes over whole sentences of a long window, and says nothing of it."""
        count = len(hypothesis.tokens)
        if chunk.duration_s < _LONG_ENOUGH_TO_SKIP_S or count >= _SPARSE_TOKENS_PER_S * chunk.duration_s:
            return False
        return count < _SPARSE_TOKENS_PER_S * chunk.speech_s()

    def _undecoded_tail(self, chunk: Chunk, hypothesis: Hypothesis) -> Chunk | None:
        """With timestamps, Whisper may stop before the last sentence and expect another window from there."""
        settings, tokens = self.whisper.settings, self._closed_part(hypothesis).tokens
        if not self.options.timestamps or len(tokens) < 3 or hypothesis.tokens[-1] < settings.first_timestamp:
            return None
        decoded = (tokens[-1] - settings.first_timestamp) * settings.samples_per_position
        if not RATE <= decoded < len(chunk.samples) - _UNDECODED_SPEECH_S * RATE / 2:
            return None
        rest = chunk.part(decoded, len(chunk.samples))
        promised_more = len(tokens) < len(hypothesis.tokens)
        return rest if rest.speech_s() > (0 if promised_more else _UNDECODED_SPEECH_S) else None

    def _closed_part(self, hypothesis: Hypothesis) -> Hypothesis:
        """Without a last timestamp that opens a segment and is followed by nothing."""
        tokens = hypothesis.tokens
        if len(tokens) > 1 and min(tokens[-2:]) >= self.whisper.settings.first_timestamp:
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
