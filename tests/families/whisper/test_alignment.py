"""Words are placed where they were heard."""

import numpy as np
import pytest
from scipy.ndimage import median_filter

from stt_families.whisper.alignment import align, median_filtered
from stt_families.whisper.phrase_times import phrase_starts
from stt_families.whisper.search.hypothesis import Attention
from stt_families.whisper.word_times import word_spans
from stt_families.whisper.words import DecodedWord
from stt_workflows.plugin import Chunk


def test_words_stay_in_place_when_the_step_before_them_attends_to_speech_that_the_text_left_out():
    scores = np.zeros((6, 600), np.float32)  # a step before, four tokens, and a step after
    scores[0, 100:] = 3
    for step in range(1, 6):
        scores[step, 20 * step - 10 : 20 * step + 10] = 8
    alignment = align(Attention(scores[None], np.eye(600, dtype=np.float32)[None]), range(4))
    assert alignment.starts == [10, 30, 50, 70, 90]


def spans_of(attended):
    """`attended` gives each word the positions that it attends to. The speech is at 0.2, 4.6 and 10 s."""
    voice = np.zeros(600, np.float32)
    voice[10:60] = voice[230:450] = voice[500:560] = 1
    chunk = Chunk(np.zeros(600 * 320, np.float32), 0, *[range(600 * 320)] * 2, detected=voice)
    scores = np.zeros((len(attended) + 2, 600), np.float32)
    scores[0, :10] = scores[-1, 570:] = 8
    for row, ranges in zip(scores[1:], attended.values(), strict=False):
        for positions in ranges:
            row[positions] = 8
    weights = np.where(scores > 0, 1 / (scores > 0).sum(axis=1, keepdims=True), 1e-6)
    words = [DecodedWord(text, (index,), (index,)) for index, text in enumerate(attended)]
    spans = word_spans(words, Attention(np.log(weights)[None], np.eye(600)[None]), chunk, 0.02)
    return dict(zip(attended, spans, strict=True))


@pytest.mark.parametrize(
    ("word", "also_attends", "is_moved"),
    [(" Rostov", [], True), (" Well,", [range(500, 510)], True), (" Well,", [], False), (" No.", [], False)],
)
def test_a_sentences_first_word_does_not_stay_on_speech_that_was_skipped(word, also_attends, is_moved):
    spans = spans_of({" Yes.": [range(20, 50)], word: [range(234, 250), *also_attends], " was": [range(525, 545)]})
    assert spans[" Yes."].end < 1.3
    assert 9.8 < spans[word].start < spans[word].end <= spans[" was"].start if is_moved else spans[word].end < 5.6


def test_phrases_are_timed_by_another_reading_whose_words_differ():
    def reading(text, timestamps):
        return [DecodedWord(word, (), (), timestamps.get(word)) for word in text.split()]

    stamped = reading("We went. It was so cold. Then home", {"We": 0.4, "It": 2.0, "Then": 5.5})
    assert phrase_starts(reading("We went, it was cold. Then home", {}), stamped) == {0: 0, 2: 2.0, 5: 5.5}


@pytest.mark.parametrize("length", [1, 3, 50])
def test_the_median_filter_is_scipys(length):
    rows = np.random.default_rng(0).standard_normal((20, length), np.float32)
    assert np.array_equal(median_filtered(rows), median_filter(rows, (1, 7), mode="nearest"))


def test_a_last_word_that_gets_no_time_stays_with_its_sentence():
    spans = spans_of(
        {" I": [slice(10, 30)], " will": [slice(30, 60)], " too.": [slice(231, 232)], " Oh": [slice(230, 260)]}
    )
    assert spans[" too."].end < 1.8
