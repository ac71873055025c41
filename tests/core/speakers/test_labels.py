"""Speakers on the path from speech to words. The toy family's words are tones, and here each pitch is a voice."""

import io
import itertools
import json
import weakref

import numpy as np
import pytest
import srt
import webvtt

from helpers import RATE, silence, write_wav
from stt_families.ge2e.encoder import THRESHOLDS
from stt_workflows import InputError
from stt_workflows.speakers.embedder import Embedder
from stt_workflows.writers.formats import renderer_for
from tones import PITCHES, load_toy, mishear, tones

TURNS = ["red red red red", "blue blue blue", "red red red", "white white white white"]


class ByPitch(Embedder):
    thresholds = THRESHOLDS

    def embed(self, clips):
        waves = [np.exp(2j * np.pi * np.outer(list(PITCHES.values()), np.arange(len(c))) / RATE) @ c for c in clips]
        return np.abs(waves).astype(np.float32)


def talk(turns, pause_s=0.3):
    return np.concatenate([part for turn in turns for part in (tones(turn), silence(pause_s))])


@pytest.fixture
def model(tmp_path, monkeypatch):
    toy = load_toy(tmp_path / "toy", monkeypatch)
    toy.load_speaker_encoder = ByPitch
    return toy


@pytest.fixture
def transcript(model):
    return model.transcribe(talk(TURNS * 3), speakers="auto", timestamps=True)


def test_segments_end_at_turns_and_the_words_stay_the_same(model, transcript):
    assert [(each.speaker, each.text) for each in transcript.segments] == list(zip("ABAC", TURNS, strict=True)) * 3
    plain = model.transcribe(talk(TURNS * 3))
    assert plain.text == transcript.text
    assert {each.speaker for each in plain.segments} == {None}


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_long_recording_is_labelled_throughout_and_its_audio_is_let_go(model, batch_size):
    model.batch_size = batch_size
    held = []
    most_held = 0

    def watch(chunk, words, _):
        nonlocal most_held
        held.append(weakref.ref(chunk.samples))
        heard.clear()
        most_held = max(most_held, sum(each() is not None for each in held))
        return words

    heard = mishear(model, watch)
    segments = list(model.stream(talk(TURNS * 30, pause_s=2.5), speakers=3))
    assert "".join(each.speaker for each in segments) == "ABAC" * 30
    assert len(held) > 100
    assert most_held < 20


def test_every_format_names_the_speakers(transcript):
    written = {form: renderer_for(form, "my call.wav").whole(transcript) for form in ("txt", "json", "srt", "vtt")}
    lines = [f"Speaker {name}: {text}" for name, text in zip("ABAC", TURNS, strict=True)] * 3
    assert written["txt"].splitlines() == lines
    assert [each["speaker"] for each in json.loads(written["json"])["segments"]] == list("ABAC" * 3)
    cues = list(srt.parse(written["srt"]))
    assert [cue.content for cue in cues] == lines
    assert all(first.end <= second.start for first, second in itertools.pairwise(cues))
    captions = webvtt.from_buffer(io.StringIO(written["vtt"]))
    assert [f"Speaker {each.voice}: {each.text}" for each in captions] == lines


def test_the_fields_own_reader_takes_our_rttm(transcript):
    from meeteval.io import RTTM

    turns = RTTM.parse(renderer_for("rttm", "calls/my call.wav").whole(transcript))
    assert {each.filename for each in turns} == {"my_call"}
    assert "".join(each.speaker_id for each in turns) == "ABAC" * 3
    assert (float(turns[1].begin_time), float(turns[1].duration)) == pytest.approx((1.9, 1.0), abs=0.05)


def test_a_channel_is_a_speaker_and_needs_no_encoder(model, tmp_path):
    model.load_speaker_encoder = None
    left = np.concatenate([tones("red blue"), silence(2)])
    file = write_wav(tmp_path / "call.wav", np.stack([left, np.roll(left, 2 * RATE)], axis=1))
    for speakers in ("auto", 2):
        segments = model.transcribe(file, split_channels=True, speakers=speakers).segments
        assert [(each.speaker, each.channel) for each in segments] == [("A", 0), ("B", 1)]
    with pytest.raises(InputError, match="this recording has 2, not 3"):
        model.transcribe(file, split_channels=True, speakers=3)
    with pytest.raises(InputError, match="has no speaker encoder"):
        model.transcribe(file, speakers="auto")


def test_two_copies_of_one_microphone_are_not_two_speakers(model, tmp_path):
    file = write_wav(tmp_path / "call.wav", np.stack([talk(TURNS)] * 2, axis=1))
    with pytest.raises(InputError, match="Every channel holds the same speech"):
        model.transcribe(file, split_channels=True, speakers="auto")


def test_one_rttm_file_cannot_hold_two_recordings_of_one_name(cli, tmp_path):
    files = [write_wav(tmp_path / day / "call.wav", silence(1)) for day in ("monday", "tuesday")]
    outcome = cli("transcribe", *files, "--format", "rttm")
    assert (outcome.status, '2 recordings called "call"' in outcome.err) == (2, True)


def test_silence_has_no_speakers(model):
    assert model.transcribe(silence(3), speakers="auto").segments == ()


@pytest.mark.parametrize("speakers", [0, 27, -1, 2.5, True, False, "", "two", [2]])
def test_a_wrong_number_of_speakers_is_refused(model, speakers):
    with pytest.raises(InputError, match='Give "auto", or their number'):
        model.transcribe(silence(1), speakers=speakers)


def test_live_captions_refuse_speakers(model, cli):
    with pytest.raises(InputError, match="Live captions have no speakers"):
        model.listen([silence(1)], speakers="auto")
    outcome = cli("listen", "package", "--speakers", "2")
    assert (outcome.status, "Live captions have no speakers" in outcome.err) == (2, True)
