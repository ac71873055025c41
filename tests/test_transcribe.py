"""A finished Whisper package on recordings of every kind."""

import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import srt

import stt_workflows
from helpers import RATE, silence, wer, write_wav
from stt_workflows.data.audio import read_audio
from stt_workflows.evaluation.scoring import align, normaliser_for


def test_a_then_b_then_a_gives_as_text_twice(static_model, clips):
    first, second, again = (static_model.transcribe(clips[index].audio) for index in (0, 1, 0))
    assert first == again
    assert (first.language, wer(clips[1].reference, second.text)) == ("en", 0)


@pytest.mark.parametrize("timestamps", [False, True])
def test_two_minutes_lose_no_stretch_of_words(cpu_package, clips, timestamps):
    transcript = stt_workflows.load(cpu_package).transcribe(clips[-1].audio, timestamps=timestamps)
    split = normaliser_for("en", "").split
    parts = align(split(clips[-1].reference), split(transcript.text)).alignments[0]
    assert wer(clips[-1].reference, transcript.text) < 0.1
    assert max(part.ref_end_idx - part.ref_start_idx for part in parts if part.type != "equal") < 6
    times = [time for segment in transcript.segments for time in (segment.start, segment.end)]
    assert times == sorted(times)


def test_a_batch_gives_the_text_of_its_segments_one_by_one(cpu_package, clips):
    samples = read_audio(clips[-1].audio, duration_s=45)
    batched, single = stt_workflows.load(cpu_package), stt_workflows.load(cpu_package)
    single.family.model = single.family.model.changed(batch_size=1)
    assert batched.transcribe(samples).text == single.transcribe(samples).text


def test_a_phrase_spoken_twice_across_a_cut_appears_twice(static_model, clips):
    phrase = read_audio(clips[1].audio)
    transcript = static_model.transcribe(np.concatenate([silence(25), phrase, silence(3), phrase]))
    assert transcript.text.lower().count("where did you leave") == 2
    assert [segment.start for segment in transcript.segments] == pytest.approx([25, 30], abs=0.5)


def test_quiet_speech_is_heard_and_nothing_is_invented(static_model, clips, tmp_path):
    assert wer(clips[1].reference, static_model.transcribe(read_audio(clips[1].audio) / 100).text) == 0
    for audio in (silence(60), silence(0.01), write_wav(tmp_path / "empty.wav", silence(0))):
        assert static_model.transcribe(audio).text == ""


def test_word_times_follow_the_speech(static_model, clips):
    samples = np.concatenate([silence(1.5), read_audio(clips[1].audio)])
    (segment,) = static_model.transcribe(samples, word_times=True).segments
    assert " ".join(word.text for word in segment.words) == segment.text
    assert segment.words[0].start == pytest.approx(1.5, abs=0.3)
    assert all(word.start < word.end <= len(samples) / RATE for word in segment.words)
    assert 0.3 < segment.confidence <= 1


def test_a_prompt_sets_the_spelling_on_a_static_model(static_model, clips):
    assert "Bakkery" not in static_model.transcribe(clips[0].audio).text
    assert "Bakkery" in static_model.transcribe(clips[0].audio, prompt="The Bakkery is a shop. Go to the Bakkery.").text


def test_a_token_limit_beyond_the_model_is_clamped_and_a_small_one_is_flagged(cli, npu_run, clips):
    assert "is clamped" in cli("transcribe", npu_run / "model", clips[1].audio, "--max-new-tokens", 9999).err
    assert "suspect (token_limit)" in cli("transcribe", npu_run / "model", clips[1].audio, "--max-new-tokens", 2).err


def test_a_loop_is_split_then_flagged_and_its_neighbour_is_untouched(cpu_package, clips, monkeypatch):
    model = stt_workflows.load(cpu_package)
    samples = np.concatenate([read_audio(clips[0].audio), silence(3), read_audio(clips[1].audio)])
    expected, decode, lengths = model.transcribe(samples).segments[-1], model.family.engine.decode, []

    def looping_at_first(chunks, decoding):
        lengths.extend(chunk.duration_s for chunk in chunks if chunk.start < 5 * RATE)
        return [
            dataclasses.replace(each, tokens=each.tokens[:2] * 99, logprobs=(-0.1,) * 198, ended=False)
            if chunk.start < 5 * RATE
            else each
            for chunk, each in zip(chunks, decode(chunks, decoding), strict=True)
        ]

    monkeypatch.setattr(model.family.engine, "decode", looping_at_first)
    *looped, neighbour = model.transcribe(samples).segments
    assert len(lengths) >= 3
    assert {(segment.flag, len(segment.text) < 30) for segment in looped} == {("loop", True)}
    assert neighbour == expected


def test_segments_are_yielded_before_the_recording_has_been_read(static_model, clips):
    transcription = static_model.stream(clips[-1].audio, language="en")
    assert next(iter(transcription)).text
    assert transcription.seconds_read < 60


def test_one_bad_file_does_not_stop_a_folder(cli, npu_run, clips, tmp_path):
    write_wav(tmp_path / "in/deep/b.WAV", read_audio(clips[1].audio))
    (tmp_path / "in/a.mp3").touch()
    outcome = cli("transcribe", npu_run / "model", "in", "--format", "srt", "--output-dir", "subtitles")
    assert outcome.status == 2
    assert "a.mp3: the file is empty" in outcome.err
    (cue,) = srt.parse((tmp_path / "subtitles/deep/b.srt").read_text("utf-8"))
    assert wer(clips[1].reference, cue.content) == 0


def test_channels_are_transcribed_apart(cli, npu_run, clips, tmp_path):
    phrase = read_audio(clips[1].audio)
    left, right = np.concatenate([silence(3), phrase]), np.concatenate([phrase, silence(3)])
    outcome = cli(
        "transcribe",
        npu_run / "model",
        write_wav(tmp_path / "call.wav", np.stack([left, right], 1)),
        "--split-channels",
        "--format",
        "json",
    )
    assert [segment["channel"] for segment in json.loads(outcome.out)["segments"]] == [1, 0]


def test_a_moved_package_reads_standard_input_with_its_own_runtime_and_no_torch(npu_run, clips, tmp_path):
    moved = shutil.copytree(npu_run / "model", tmp_path / "größe")
    (wheel,) = (moved / "runtime").iterdir()
    script = f"""
import sys
sys.path.insert(0, {str(wheel)!r})
sys.modules.update(dict.fromkeys("torch transformers nncf olive jsonschema scipy psutil rich filelock".split()))
import stt_workflows.cli.main as cli
assert ".whl" in cli.__file__
sys.exit(cli.main(["transcribe", ".", "-"]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=moved, input=clips[1].audio.read_bytes(), capture_output=True
    )
    assert wer(clips[1].reference, done.stdout.decode()) == 0, done.stderr


def test_a_damaged_package_is_named(cli, npu_run, clips, tmp_path):
    copy = shutil.copytree(npu_run / "model", tmp_path / "copy")
    (copy / "weights.bin").write_bytes(b"cut")
    assert "weights.bin: damaged" in cli("transcribe", copy, clips[1].audio).err
    (copy / "assets/tokenizer.json").unlink()
    outcome = cli("transcribe", copy, clips[1].audio)
    assert outcome.status == 2
    assert "tokenizer.json: this file of the model is missing" in outcome.err


def test_real_recordings_in_every_format(static_model, shared):
    rows = [json.loads(line) for line in (shared / "speech/formats/manifest.jsonl").read_text("utf-8").splitlines()]
    heard = [static_model.transcribe(shared / "speech/formats" / row["audio_filepath"]) for row in rows]
    assert [each.language for each in heard] == [row["language"] for row in rows]
    rates = [wer(row["text"], each.text) for row, each in zip(rows, heard, strict=True)]
    assert max(rates) < 0.8  # whisper-tiny itself gets half of one short sentence wrong
    assert np.median(rates) < 0.3


def test_a_silent_opening_does_not_mislead_detection_and_translation_gives_english(static_model, shared):
    samples = np.concatenate([silence(40), read_audio(shared / "speech/formats/mls-es.opus")])
    transcript = static_model.transcribe(samples, task="translate")
    assert transcript.language == "es"
    assert {"the", "and", "of"} & set(transcript.text.lower().split())
