import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import RATE, SPOKEN, silence
from stt_workflows.audio.raw_audio import RawAudio
from stt_workflows.audio.reading import read_audio
from stt_workflows.cutting.endpointer import Endpointer
from stt_workflows.cutting.speech_detector import detect_speech

WORD = read_audio(SPOKEN)


def utterances(samples, block, window=30 * RATE):
    endpointer = Endpointer(window)
    blocks = (samples[start : start + block] for start in range(0, len(samples), block))
    return [*itertools.chain.from_iterable(map(endpointer.feed, blocks)), *endpointer.flush()]


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from([0, 0, 0.1, 0.4, 2]), min_size=1, max_size=9),
    st.integers(500, 9000),
    st.sampled_from([2, 30]),
)
def test_all_speech_is_kept_once_in_pieces_that_fit_whatever_the_blocks(pauses_s, block, window_s):
    samples = np.concatenate([part for pause_s in pauses_s for part in (WORD, silence(pause_s))])
    found = utterances(samples, block, window_s * RATE)
    assert [each.kept for each in found] == [each.kept for each in utterances(samples, len(samples), window_s * RATE)]
    assert all(len(each.samples) == len(each.kept) <= min(window_s, 11) * RATE for each in found)
    assert all(before.kept.stop <= after.start for before, after in itertools.pairwise(found))
    for frame in np.flatnonzero(detect_speech(samples)[:-3] > 0.6):
        assert any(int(frame) * 320 in each.kept for each in found)


def test_an_utterance_ends_soon_after_its_speech_and_silence_is_not_held():
    endpointer = Endpointer(30 * RATE)
    (utterance,) = endpointer.feed(np.concatenate([WORD, silence(0.7)]))
    assert len(utterance.speech) > RATE // 4
    for _ in range(30):
        assert not endpointer.feed(silence(1))
    assert len(endpointer._buffer._samples) < 2 * RATE


@pytest.mark.parametrize(("rate", "channels"), [(16_000, 1), (24_000, 1), (44_100, 2)])
def test_raw_audio_may_be_cut_anywhere(rate, channels):
    tone = np.sin(2 * np.pi * 440 * np.arange(rate) / rate).repeat(channels) / 2
    content, audio = (tone * 32768).astype("<i2").tobytes(), RawAudio("pcm_s16le", rate, channels)
    found = np.concatenate([audio.decode(content[start : start + 999]) for start in range(0, len(content), 999)])
    assert found[100:15_000] == pytest.approx(np.sin(2 * np.pi * 440 * np.arange(100, 15_000) / RATE) / 2, abs=0.01)


def test_speech_before_a_flush_opens_nothing_after_it():
    endpointer = Endpointer(30 * RATE)
    assert len(endpointer.feed(WORD[: len(WORD) * 2 // 3 + 7]) + endpointer.flush()) == 1
    assert endpointer.feed(silence(1)) + endpointer.flush() == []
