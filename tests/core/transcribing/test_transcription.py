"""The path from samples to text works in short steps, and holds the model only while it computes."""

import dataclasses
import itertools

import numpy as np
import pytest

import stt_workflows
from helpers import RATE, SPOKEN, silence, unzipped
from stt_workflows.audio.reading import read_audio


@pytest.fixture
def whisper(tmp_path):
    return stt_workflows.load(unzipped("whisper-openvino-dynamic", tmp_path))


@pytest.mark.parametrize("name", ["whisper-openvino-dynamic", "ctc-onnx"])
def test_the_model_is_free_while_audio_is_awaited_and_while_the_caller_reads(tmp_path, name):
    model, locked = stt_workflows.load(unzipped(name, tmp_path)), []

    def source():
        for block in [read_audio(SPOKEN), silence(9)] * 12:
            locked.append(model.lock.locked())
            yield block

    starts = []
    for segment in model.stream_samples(source()):
        locked.append(model.lock.locked())
        starts.append(round(segment.start / 10.5))
    assert sorted(set(starts)) == list(range(12))
    assert not any(locked)


def test_endless_silence_is_read_a_minute_at_a_time(whisper):
    transcription = whisper.stream_samples(itertools.repeat(silence(1)))
    for minutes in (1, 2, 3):
        assert transcription.step() == []
        assert transcription.seconds_read == pytest.approx(60 * minutes, abs=5)


def test_a_short_clip_takes_one_step(whisper):
    transcription = whisper.stream(SPOKEN)
    assert ([segment.text for segment in transcription.step()], transcription.is_finished) == (["stored"], True)


def test_each_retry_is_a_step_of_its_own(whisper, monkeypatch):
    generate, runs = whisper.generate, []

    def never_ending(chunks, options):
        runs[-1] += 1
        return (dataclasses.replace(each, ended=False, logprobs=None) for each in generate(chunks, options))

    monkeypatch.setattr(whisper, "generate", never_ending)
    transcription = whisper.stream(np.tile(read_audio(SPOKEN), 3)[: 4 * RATE], language="en")
    while not transcription.is_finished:
        runs.append(0)
        transcription.step()
    assert runs == [1, 1]  # the whole, and then its halves as one batch
    assert {segment.flag for segment in transcription.finish().segments} == {"token_limit"}


def test_two_recordings_that_take_turns_each_get_their_own_result(whisper):
    speech = read_audio(SPOKEN)
    recordings = [np.concatenate([speech, silence(9)] * 6), np.concatenate([silence(7), speech] * 5)]
    alone = [whisper.transcribe(each, word_times=True) for each in recordings]
    together = [whisper.stream(each, word_times=True) for each in recordings]
    list(itertools.zip_longest(*together))
    assert [each.finish() for each in together] == alone
    assert [len(each.segments) for each in alone] == [6, 5]
