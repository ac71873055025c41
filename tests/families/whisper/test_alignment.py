"""Words are placed where they were heard."""

import numpy as np

from stt_families.whisper.alignment import align
from stt_families.whisper.hypothesis import Attention


def test_words_stay_in_place_when_the_step_before_them_attends_to_speech_that_the_text_left_out():
    scores = np.zeros((6, 600), np.float32)  # a step before, four tokens, and a step after
    scores[0, 100:] = 3
    for step in range(1, 6):
        scores[step, 20 * step - 10 : 20 * step + 10] = 8
    alignment = align(Attention(scores[None], np.eye(600, dtype=np.float32)[None]), range(4))
    assert alignment.starts == [10, 30, 50, 70, 90]
