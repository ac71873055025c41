"""A finished Whisper package on recordings of every kind."""

import dataclasses
import json

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import stt_workflows
from helpers import RATE, silence, wer, write_wav
from references import whisper_text
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.evaluation.spelling.normalisers import normaliser_for


def test_a_then_b_then_a_gives_as_text_twice(static_model, clips):
    first, second, again = (static_model.transcribe(clips[index].audio) for index in (0, 1, 0))
    assert first == again
    assert (first.language, wer(clips[1].reference, second.text)) == ("en", 0)


@pytest.mark.parametrize("timestamps", [False, True])
def test_two_minutes_lose_no_stretch_of_words(cpu_package, clips, timestamps):
    transcript = stt_workflows.load(cpu_package).transcribe(clips[-1].audio, timestamps=timestamps)
    split = normaliser_for("en", "").split
    parts = Levenshtein.opcodes(split(clips[-1].reference), split(transcript.text))
    assert wer(clips[-1].reference, transcript.text) < 0.1
    assert max(part.src_end - part.src_start for part in parts if part.tag != "equal") < 6
    times = [time for segment in transcript.segments for time in (segment.start, segment.end)]
    assert times == sorted(times)


def test_a_batch_gives_the_text_of_its_segments_one_by_one(cpu_package, clips, monkeypatch):
    samples = read_audio(clips[-1].audio, duration_s=45)
    samples = np.concatenate([np.pad(part, (0, 3 * RATE)) for part in np.split(samples, 3)])  # three segments
    model, texts, batches = stt_workflows.load(cpu_package), {}, []
    # It would take the first segments one by one, until it knows that the speech is easy.
    model.thresholds = dataclasses.replace(model.thresholds, hard_recording_confidence=None)
    generate = model.generate
    monkeypatch.setattr(
        model, "generate", lambda chunks, options: batches.append(len(chunks)) or generate(chunks, options)
    )
    for model.batch_size in (1, 3):
        batches.clear()
        texts[model.batch_size] = model.transcribe(samples, language="en").text
        assert max(batches) == model.batch_size
    text = texts[3]
    assert text == texts[1]
    assert wer(" ".join(clips[-1].reference.split()[: len(text.split())]), text) < 0.15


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
    samples = np.concatenate([read_audio(clips[0].audio), silence(12), read_audio(clips[1].audio)])
    expected, decode, lengths = model.transcribe(samples).segments[-1], model.generate, []

    def looping_at_first(chunks, decoding):
        lengths.extend(chunk.duration_s for chunk in chunks if chunk.start < 5 * RATE)
        return (
            dataclasses.replace(each, tokens=each.tokens[:2] * 99, logprobs=(-0.1,) * 198, ended=False)
            if chunk.start < 5 * RATE
            else each
            for chunk, each in zip(chunks, decode(chunks, decoding), strict=True)
        )

    monkeypatch.setattr(model, "generate", looping_at_first)
    *looped, neighbour = model.transcribe(samples).segments
    assert len(lengths) >= 3
    assert {(segment.flag, len(segment.text) < 30) for segment in looped} == {("loop", True)}
    assert neighbour == expected


def test_segments_are_yielded_before_the_recording_has_been_read(static_model, clips):
    transcription = static_model.stream(clips[-1].audio, language="en")
    words = next(iter(transcription)).text.split()
    assert wer(" ".join(clips[-1].reference.split()[: len(words)]), " ".join(words)) < 0.15
    assert transcription.seconds_read < 60


def test_real_recordings_in_every_format(static_model, shared):
    rows = [json.loads(line) for line in (shared / "speech/formats/manifest.jsonl").read_text("utf-8").splitlines()]
    heard = [static_model.transcribe(shared / "speech/formats" / row["audio_filepath"]) for row in rows]
    assert [each.language for each in heard] == [row["language"] for row in rows]
    rates = [wer(row["text"], each.text) for row, each in zip(rows, heard, strict=True)]
    assert max(rates) < 0.8  # whisper-tiny itself gets half of one short sentence wrong
    assert np.median(rates) < 0.3


def test_a_silent_opening_does_not_mislead_detection_and_translation_gives_english(static_model, shared):
    speech = read_audio(shared / "speech/formats/mls-es.opus")
    samples = np.concatenate([silence(40), speech])
    transcript = static_model.transcribe(samples, task="translate")
    assert transcript.language == "es"
    assert wer(whisper_text(speech, language="es", task="translate"), transcript.text) < 0.5
