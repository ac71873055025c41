"""How a recording is cut with sherpa-onnx's speech detector."""

import functools
import itertools

import numpy as np
import pytest

from helpers import RATE, silence
from stt_families.sherpa.building.detector_graph import detector_graph
from stt_families.sherpa.cutter import Detectors, SherpaCutter
from stt_workflows.audio.reading import read_audio
from stt_workflows.plugin import save_onnx

LONGEST = 8 * RATE


@pytest.fixture(scope="module")
def new_cutter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    file = folder / save_onnx(detector_graph(), folder, "detector", one_file=True).file
    detectors = functools.cache(lambda longest: Detectors(file, longest))
    return lambda longest=LONGEST: SherpaCutter(detectors(longest), longest, longest_pause=2 * RATE)


@pytest.mark.parametrize("seed", range(4))
def test_all_speech_is_in_one_piece_or_another_however_the_samples_arrive(new_cutter, clips, seed):
    random = np.random.default_rng(seed)
    parts = []
    for index in random.choice(len(clips) - 1, 6):
        parts += [silence(random.choice([0, 0.3, 1.9, 3.2, 12])), read_audio(clips[index].audio)]
    samples = np.concatenate(parts)
    longest = random.choice([2 * RATE, LONGEST])
    chunks = list(new_cutter(longest).chunks(np.split(samples, np.sort(random.integers(len(samples), size=200)))))

    assert [chunk.kept for chunk in chunks] == [chunk.kept for chunk in new_cutter(longest).chunks([samples])]
    assert all(first.kept.stop <= second.start for first, second in itertools.pairwise(chunks))
    left_out = samples.copy()
    for chunk in chunks:
        assert 0 < len(chunk.samples) <= longest
        assert np.array_equal(chunk.samples, samples[chunk.start : chunk.kept.stop])
        left_out[chunk.start : chunk.kept.stop] = 0
    assert np.abs(left_out).max() < 0.02


def test_a_short_clip_stays_whole_and_silence_gives_nothing(new_cutter, clips):
    clip = np.concatenate([silence(3), read_audio(clips[1].audio)[: 2 * RATE]])
    assert [chunk.kept for chunk in new_cutter().chunks([clip])] == [range(len(clip))]
    for seconds in (0, 0.01, 3, 30):
        assert list(new_cutter().chunks([silence(seconds)])) == []


def test_a_piece_is_given_during_the_long_pause_after_it(new_cutter, clips):
    cutter = new_cutter()
    assert cutter.feed(np.concatenate([read_audio(clips[1].audio), silence(10)]))
    assert cutter.finish() == []
