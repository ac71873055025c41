import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import RATE, SPOKEN, silence
from sounds import hum
from stt_workflows.audio.reading import read_audio
from stt_workflows.cutting.segmenter import Segmenter
from stt_workflows.model.manifest import Segmentation
from stt_workflows.transcript.notices import Notices

TIME = np.arange(60 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))
TALK = np.resize(read_audio(SPOKEN)[RATE // 4 :], len(TIME))  # a phrase, again and again


def split(samples, window=30 * RATE, overlap=0, block=RATE, notices=None, **keys):
    segmenter = Segmenter(window, Segmentation(**keys), overlap, notices)
    chunks = [chunk for start in range(0, len(samples), block) for chunk in segmenter.feed(samples[start:][:block])]
    return chunks + segmenter.finish()


@settings(max_examples=25)
@given(
    stretches=st.lists(st.tuples(st.floats(0, 8), st.floats(0.3, 40)), min_size=1, max_size=4),
    window_s=st.sampled_from([2, 7.5, 30]),
    overlaps=st.booleans(),
    skip_silence=st.booleans(),
    block=st.integers(4000, 200_000),
)
def test_each_sample_of_speech_is_kept_exactly_once_and_every_chunk_fits(
    stretches, window_s, overlaps, skip_silence, block
):
    samples = np.concatenate(
        [part for pause, talk in stretches for part in (silence(pause), TALK[: round(talk * RATE)])]
    )
    window = round(window_s * RATE)
    chunks = split(samples, window, overlaps * window // 8, block, skip_silence=skip_silence)
    kept = np.zeros(len(samples), int)
    for chunk in chunks:
        kept[chunk.kept.start : chunk.kept.stop] += 1
        assert len(chunk.samples) <= window
        assert chunk.start <= chunk.kept.start < chunk.kept.stop <= chunk.start + len(chunk.samples)
    assert kept.max() == 1
    assert kept[np.abs(samples) > 0.05 if skip_silence else slice(None)].all()


@pytest.mark.parametrize("overlap", [0, RATE])
def test_the_cuts_do_not_depend_on_how_the_samples_arrive(clips, overlap):
    speech = read_audio(clips[-1].audio, duration_s=40)
    samples = np.concatenate([silence(50), speech, silence(4), speech])
    small, large = (split(samples, 10 * RATE, overlap, block) for block in (317, len(samples)))
    assert [(each.start, each.kept, each.speech) for each in small] == [
        (each.start, each.kept, each.speech) for each in large
    ]
    for chunk in small:
        assert np.array_equal(chunk.samples, samples[chunk.start :][: len(chunk.samples)])


def test_cuts_fall_in_pauses(clips):
    parts = [np.concatenate([read_audio(each.audio), silence(0.6)]) for each in clips[:14]]
    samples = np.concatenate(parts)
    chunks = split(samples, max_segment_s=15)
    assert len(chunks) > 3
    for chunk in chunks[1:]:
        assert np.abs(samples[chunk.start - 800 : chunk.start + 800]).max() < 0.02


@pytest.mark.parametrize("seconds", [29.9, 30.0, 30.1])
def test_a_recording_is_cut_only_when_it_exceeds_the_window(seconds):
    chunks = split(TALK[: round(seconds * RATE)])
    assert len(chunks) == 1 + (seconds > 30)
    assert all(one.kept.stop == other.kept.start for one, other in itertools.pairwise(chunks))


@pytest.mark.parametrize(
    "sound",
    [
        0 * TIME,
        0.003 * NOISE,
        0.2 * NOISE,
        0.3 * np.sin(2 * np.pi * 440 * TIME),
        0.2 * np.sin(2 * np.pi * 350 * TIME) + 0.2 * np.sin(2 * np.pi * 440 * TIME),
    ],
    ids=["silence", "faint noise", "loud noise", "a tone", "a dial tone"],
)
def test_steady_sound_is_skipped_alone_and_after_speech(sound, clips):
    speech = read_audio(clips[0].audio)
    assert split(sound.astype(np.float32)) == []
    assert split(np.concatenate([speech, sound], dtype=np.float32))[-1].kept.stop < len(speech) + 3 * RATE


def test_quiet_speech_between_loud_speech_is_kept(clips):
    loud, quiet = read_audio(clips[0].audio), read_audio(clips[1].audio) / 300
    chunks = split(np.concatenate([loud, silence(5), quiet, silence(5), loud]))
    assert len(chunks) == 3
    assert len(chunks[1].kept) >= len(quiet)


@pytest.mark.parametrize("disturbance", [0.005 + 0 * TIME, 0.02 * np.sin(2 * np.pi * 50 * TIME)], ids=["offset", "hum"])
def test_quiet_speech_under_an_offset_or_hum_is_kept(clips, disturbance):
    speech = read_audio(clips[0].audio) / 30
    (chunk,) = split((speech + disturbance[: len(speech)]).astype(np.float32))
    assert len(chunk.kept) == len(speech)


def test_sound_between_speech_is_skipped_and_noted_but_silence_is_not_noted(clips):
    speech, notices = read_audio(clips[1].audio), Notices()
    chunks = split(np.concatenate([speech, hum(10 * RATE), speech, silence(10), speech]), notices=notices)
    assert [round(chunk.speech.start / RATE) for chunk in chunks] == [0, 12, 24]
    (notice,) = notices.in_order()
    assert notice.kind == "not_speech"
    assert 2 < notice.start < 3 < 11 < notice.end < 12


def test_one_wild_sample_neither_sets_the_level_nor_reaches_the_model(clips):
    speech = read_audio(clips[0].audio)
    spiked = speech.copy()
    spiked[RATE] = 1e4
    (chunk,) = split(spiked)
    assert np.array_equal(np.delete(chunk.samples, RATE), np.delete(speech, RATE))
    assert chunk.samples[RATE] <= 2
