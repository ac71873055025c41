"""Tells text that a model has made up over sound that is not speech, such as music, a crowd or a breath."""

import numpy as np

from stt_workflows.audio.samples import RATE
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.speech_detector import FRAME, SURE_SPEECH
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.hearing.thresholds import Thresholds

_LEVEL_STEP = 3 * FRAME  # samples


def is_hallucination(confidence: float | None, chunk: Chunk, model: SpeechModel) -> bool:
    """Whether text of that confidence over this audio should be dropped."""
    thresholds = model.thresholds
    if confidence is None or confidence > thresholds.trusted_confidence:
        return False
    level_range_db = _level_range_db(chunk)
    clear_speech_s = chunk.speech_s(above=thresholds.clear_speech_probability)
    if clear_speech_s >= thresholds.one_voice_speech_s and level_range_db >= thresholds.one_voice_level_db:
        return False
    is_unclear = has_little_clear_speech(chunk, thresholds)
    is_even = level_range_db < thresholds.even_level_db
    if is_unclear and (is_even or confidence < thresholds.low_confidence):
        return True
    no_speech = model.no_speech_probability(chunk)
    if no_speech is None or no_speech <= thresholds.no_speech_probability:
        return False
    return is_unclear or no_speech > confidence


def has_little_clear_speech(chunk: Chunk, thresholds: Thresholds) -> bool:
    """Whether the detector is sure of next to none of the chunk's speech."""
    least_s = max(thresholds.word_speech_s, thresholds.least_clear_share * len(chunk.speech) / RATE)
    return chunk.speech_s(above=thresholds.clear_speech_probability) < least_s


def _level_range_db(chunk: Chunk) -> float:
    """How far the level falls between words, from the first speech to the last."""
    speech_frames = np.flatnonzero(chunk.voice > SURE_SPEECH)
    if not len(speech_frames):
        return 0
    speech = chunk.samples[speech_frames[0] * FRAME : (speech_frames[-1] + 1) * FRAME]
    without_rumble = np.diff(speech)
    step_count = len(without_rumble) // _LEVEL_STEP
    if not step_count:
        return 0
    power = without_rumble[: step_count * _LEVEL_STEP].reshape(step_count, _LEVEL_STEP).var(axis=1)
    weak_db, strong_db = np.percentile(10 * np.log10(power + 1e-12), [10, 90])
    return float(strong_db - weak_db)
