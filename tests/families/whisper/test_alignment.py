"""Words are placed where they were heard."""

import numpy as np
import pytest
from scipy.ndimage import median_filter

from stt_families.whisper.alignment import align, median_filtered
from stt_families.whisper.gaps import gaps_between
from stt_families.whisper.hypothesis import Attention
from stt_families.whisper.passage import POSITION, Passage
from stt_families.whisper.words import DecodedWord, Phrase
from stt_workflows.plugin import Chunk


def test_words_stay_in_place_when_the_step_before_them_attends_to_speech_that_the_text_left_out():
    scores = np.zeros((6, 600), np.float32)  # a step before, four tokens, and a step after
    scores[0, 100:] = 3
    for step in range(1, 6):
        scores[step, 20 * step - 10 : 20 * step + 10] = 8
    alignment = align(Attention(scores[None], np.eye(600, dtype=np.float32)[None]), range(4))
    assert alignment.starts == [10, 30, 50, 70, 90]


def test_a_word_that_attends_all_over_a_skipped_sentence_comes_after_it():
    voice = np.zeros(600, np.float32)
    voice[10:60] = voice[230:450] = voice[500:560] = 1
    chunk = Chunk(np.zeros(600 * POSITION, np.float32), 0, *[range(600 * POSITION)] * 2, detected=voice)
    heard = {" Yes.": range(20, 50), " Rostov": range(234, 375), " was": range(532, 545)}
    words = [DecodedWord(text, (-0.1,) * 3, Phrase(), heard=span) for text, span in heard.items()]
    (gap,) = gaps_between(words, Passage.of([chunk]))
    assert gap.after == 1
    assert 60 <= gap.span.start <= 230 < 450 <= gap.span.stop <= 505


@pytest.mark.parametrize("length", [1, 3, 50])
def test_the_median_filter_is_scipys(length):
    rows = np.random.default_rng(0).standard_normal((20, length), np.float32)
    assert np.array_equal(median_filtered(rows), median_filter(rows, (1, 7), mode="nearest"))
