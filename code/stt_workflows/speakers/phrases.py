"""Cuts timed words into phrases, which are so short that each is most likely one speaker's."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from stt_workflows.audio.samples import Samples
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.cutting.speech_detector import FRAME
from stt_workflows.hearing.words import HeardWord, sentences_of, span_of
from stt_workflows.transcript.text import ends_clause

PAUSE_S = 0.3
_LONGEST_S = 2.0
_LEAST_FRAMES = 8
_VOICED = 0.3  # the detector's probability of speech

# A long phrase is cut near its middle. The cut may be so many seconds further from there:
_PULL_OF_A_PAUSE = 2.0  # for each second of pause
_PULL_OF_A_COMMA_S = 0.5


def phrases_of(words: Sequence[HeardWord]) -> Iterator[Sequence[HeardWord]]:
    for sentence in sentences_of(words):
        start = 0
        for index in range(1, len(sentence)):
            if _pause_before(sentence, index) >= PAUSE_S:
                yield from _shortened(sentence[start:index])
                start = index
        yield from _shortened(sentence[start:])


def speech_of(span: Span, chunk: Chunk) -> Samples:
    """Without its silent frames, which say nothing of the voice. A word's time may reach far into a pause."""
    wanted = chunk.frames(span)
    whole_frames = min(len(chunk.samples) // FRAME, len(chunk.voice))
    stop = min(max(wanted.stop + 1, _LEAST_FRAMES), whole_frames)
    start = max(0, min(wanted.start, stop - _LEAST_FRAMES))
    frames = chunk.samples[start * FRAME : stop * FRAME].reshape(-1, FRAME)
    is_voiced = chunk.voice[start:stop] > _VOICED
    if np.count_nonzero(is_voiced) >= _LEAST_FRAMES:
        frames = frames[is_voiced]
    speech = frames.ravel()
    return np.pad(speech, (0, max(0, _LEAST_FRAMES * FRAME - len(speech))))


def _shortened(words: Sequence[HeardWord]) -> Iterator[Sequence[HeardWord]]:
    span = span_of(words)
    parts = math.ceil(span.duration_s / _LONGEST_S)
    if parts <= 1 or len(words) == 1:
        yield words
        return
    even_cut_s = span.start + span.duration_s * (parts // 2) / parts

    def cost(index: int) -> float:
        pull_s = _PULL_OF_A_PAUSE * _pause_before(words, index)
        if ends_clause(words[index - 1].text):
            pull_s += _PULL_OF_A_COMMA_S
        return abs(words[index].span.start - even_cut_s) - pull_s

    cut = min(range(1, len(words)), key=cost)
    yield from _shortened(words[:cut])
    yield from _shortened(words[cut:])


def _pause_before(words: Sequence[HeardWord], index: int) -> float:
    return words[index].span.start - words[index - 1].span.end
