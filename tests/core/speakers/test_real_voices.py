"""The default encoder in the shipped workflows, on conversations that are joined from the sample's voices."""

import json
import re

import numpy as np
import openai
import pytest
from openai.types.audio import TranscriptionDiarized, TranscriptionTextSegmentEvent
from playwright.sync_api import expect

import stt_workflows
from helpers import RATE, TINY, silence, unzipped, write_json, write_wav
from serving import KEY, ask, serving
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.report.records import Report

TWO_VOICES = (5, 16, 10, 21, 20, 11)  # indices of the sample's clips
THREE_VOICES = (7, 23, 25, 12, 28, 20)


def write_conversation(path, clips, indices):
    """Returns its row of a manifest."""
    parts = []
    segments = []
    for clip in (clips[index] for index in indices):
        start_s = sum(map(len, parts)) / RATE
        parts += [read_audio(clip.audio), silence(0.3)]
        end_s = start_s + len(parts[-2]) / RATE
        segments.append({"start": start_s, "end": end_s, "speaker": clip.speaker, "text": clip.reference})
    write_wav(path, np.concatenate(parts))
    return {"audio": path, "text": " ".join(each["text"] for each in segments), "language": "en", "segments": segments}


def turns_of(speakers):
    return re.sub(r"(.)\1+", r"\1", "".join(speakers))


@pytest.fixture
def call(tmp_path, clips):
    return write_conversation(tmp_path / "call.wav", clips, TWO_VOICES)["audio"]


@pytest.fixture(scope="module")
def server(cpu_package):
    with serving(cpu_package) as running:
        yield running


def test_the_command_says_who_said_what(cli, cpu_package, call):
    lines = cli("transcribe", cpu_package, call, "--speakers", "auto").out.splitlines()
    assert [line[:11] for line in lines] == ["Speaker A: ", "Speaker B: "] * 3
    assert " ".join(line[11:] for line in lines).split() == cli("transcribe", cpu_package, call).out.split()
    rttm = cli("transcribe", cpu_package, call, "--format", "rttm").out.splitlines()
    assert turns_of(line.split()[7] for line in rttm) == "ABABAB"
    assert "Apache License" in (cpu_package / "licences/speakers-apache-2.0.txt").read_text("utf-8")


def test_a_pinned_encoder_labels_alike(npu_run, static_model, call):
    assert "static" in json.loads((npu_run / "model/speakers/model.json").read_text("utf-8"))["traits"]
    assert turns_of(each.speaker for each in static_model.transcribe(call, speakers="auto").segments) == "ABABAB"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["whisper-openvino", "whisper-genai", "whisper-onnx-end-to-end", "ctc-onnx"])
def test_a_package_of_the_first_release_gets_the_default_encoder(tmp_path, name, clips):
    model = stt_workflows.load(unzipped(name, tmp_path))
    labelled = model.transcribe(clips[1].audio, speakers="auto")
    assert labelled.text == model.transcribe(clips[1].audio).text
    assert {each.speaker for each in labelled.segments} == {"A"}


def test_a_run_measures_the_labels_before_and_after_int8(cli, cpu_package, clips, tmp_path):
    rows = [
        write_conversation(tmp_path / f"{len(each)}{each[0]}.wav", clips, each) for each in (TWO_VOICES, THREE_VOICES)
    ]
    rows[0]["segments"][0]["speaker"] = "piper-john"  # so its 21 words are wrong
    data = write_json(tmp_path / "calls.json", rows)
    quick = ["--set", "passes.quantize.subset_size=16"]
    outcome = cli("run", "whisper_cpu.json", "--model", TINY, "--data", data, "--max-wrong-speaker", "0.05", *quick)
    assert "before its passes" in outcome.out
    report = Report.read(tmp_path / "out")
    package = next(each for each in report.results if each.delivered)
    assert [each.labels.speakers_found for each in package.utterances] == [2, 3]
    assert [each.labels.wrong_words for each in package.utterances] == pytest.approx([21, 0], abs=1)
    assert package.speakers.cpwer > package.wer + 0.1
    assert package.speakers_of_original.wrong_speaker == pytest.approx(package.speakers.wrong_speaker, abs=0.01)
    assert next(each for each in report.goals if each.figure == "wrong_speaker").on_track is False

    cli("evaluate", cpu_package, "--data", data, "--speakers", "2", "--redact", "--output-dir", "scores")
    (package,) = Report.read(tmp_path / "scores").results
    assert package.speakers.speaker_count_error == 0.5
    assert "piper" not in (tmp_path / "scores/report.json").read_text("utf-8")


def test_openais_client_parses_diarized_json_whole_and_streamed(server, call):
    audio = call.read_bytes()
    reply = ask(server, audio, response_format="diarized_json", chunking_strategy="auto")
    assert isinstance(reply, TranscriptionDiarized)
    TranscriptionDiarized.model_validate(reply.model_dump())
    assert turns_of(each.speaker for each in reply.segments) == "ABABAB"
    assert reply.text == ask(server, audio).text
    events = list(ask(server, audio, response_format="diarized_json", stream=True))
    streamed = [each for each in events if isinstance(each, TranscriptionTextSegmentEvent)]
    assert [each.model_dump() for each in streamed] == [each.model_dump() for each in reply.segments]
    assert events[-1].text == reply.text
    one = ask(server, audio, response_format="text", extra_body={"speakers": "1"})
    assert set(re.findall(r"Speaker \w: ", one)) == {"Speaker A: "}


@pytest.mark.parametrize(
    ("form", "fields", "message"),
    [
        ("json", {"speakers": "2"}, "no place for speakers"),
        ("diarized_json", {"speakers": "many"}, "or their number"),
        ("diarized_json", {"known_speaker_names": ["Ann"]}, "does not recognise known speakers"),
    ],
)
def test_the_server_refuses_what_it_cannot_honour(server, call, form, fields, message):
    with pytest.raises(openai.BadRequestError, match=message):
        ask(server, call.read_bytes(), response_format=form, extra_body=fields)


def test_the_page_shows_and_saves_turns(browser, server, call):
    page = browser.new_page()
    page.goto(f"http://{server.rest}/")
    page.fill("#key", KEY)
    page.press("#key", "Enter")
    page.select_option("#speakers", "auto")
    page.set_input_files("#file", call)
    expect(page.locator("article .speaker")).to_have_text(["Speaker A", "Speaker B"] * 3, timeout=60_000)
    with page.expect_download() as download:
        page.locator(".save[value=txt]").click()
    assert download.value.path().read_text("utf-8").startswith("Speaker A: The doctor")


def test_real_calls_and_one_reader(shared, cpu_package):
    model = stt_workflows.load(cpu_package)
    for name, count in (("wild/audio/hvb-01cefd6f.opus", 2), ("longform/audio/1255-138279.flac", 1)):
        segments = model.transcribe(shared / "speech" / name, speakers="auto", language="en").segments
        assert len({each.speaker for each in segments}) == count
