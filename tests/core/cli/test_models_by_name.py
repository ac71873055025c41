"""`transcribe` with a checkpoint in place of a package, and with no model at all."""

import shutil
import socket

import numpy as np
import pytest

import stt_workflows
from helpers import TINY, wer, write_wav
from stt_workflows import InputError
from stt_workflows.audio.reading import read_audio
from stt_workflows.cli.building import default_model
from stt_workflows.cli.model_argument import split_names
from stt_workflows.hearing.request import Request

PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
TURBO = "openai/whisper-large-v3-turbo"
SMALL = "openai/whisper-small"
BASE = "openai/whisper-base"


@pytest.fixture
def choose(monkeypatch, clips):
    """With a machine of that memory, and a detector that gives each recording these probabilities."""

    def call(heard=({"en": 1},), memory_gib=16, names=None, **options):
        monkeypatch.setattr(default_model, "usable_memory_gib", lambda: memory_gib)
        monkeypatch.setattr(default_model, "_detector", lambda *_: None)
        monkeypatch.setattr(default_model, "_detected", lambda *_: list(heard))
        return default_model.choose_model(names or [str(clips[0].audio)], None, Request.of(options), None)

    return call


@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        ({"language": "German"}, PARAKEET),
        ({"language": "ja"}, TURBO),
        ({"language": "zh-TW", "memory_gib": 7.6}, SMALL),
        ({"language": "en", "memory_gib": 7.6}, PARAKEET),
        ({"language": "en", "memory_gib": 3.7}, BASE),
        ({"language": "en", "memory_gib": 1}, BASE),
        ({"language": "de", "task": "translate"}, SMALL),
        ({"language": "de", "prompt": "Guten Tag."}, TURBO),
        ({"language": "en,de"}, TURBO),
        ({"heard": [{"de": 0.5, "nl": 0.4, "ja": 0.1}]}, PARAKEET),
        ({"heard": [{"en": 0.5, "ja": 0.5}]}, TURBO),
        ({"heard": [{"en": 1}, {"ja": 1}]}, TURBO),
        ({"heard": []}, BASE),
        ({"names": ["-"]}, TURBO),
    ],
    ids=str,
)
def test_the_default_suits_the_language_the_options_and_the_memory(choose, situation, expected):
    assert choose(**situation) == expected


def test_the_choice_is_explained(choose, caplog):
    caplog.set_level("INFO", "stt_workflows")
    choose(heard=[{"ja": 1}, {"de": 1}, {"ja": 1}], memory_gib=8)
    assert f"For Japanese and German, the model is {SMALL}" in caplog.text
    assert f"{TURBO} is more accurate, but this machine's 8 GiB" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.wav"], "no such recording or package"),
        (["modle", "a.wav"], "no such recording or package"),
        (["calls/missing.wav", "a.wav"], "no such recording or package"),
        (["empty/model", "a.wav"], "no such recording or package"),
        (["empty"], "holds no audio"),
        (["text.wav"], "text.wav"),
        (["a.wav", "--language", "xx"], 'knows the language "xx"'),
        (["a.wav", "a.wav", "text.wav", "--format", "srt"], "Add --output-dir"),
        ([BASE], "Name the recordings"),
        (["damaged", "a.wav"], "no model.json"),
    ],
)
def test_a_mistake_is_refused_before_the_hub_is_asked(cli, tmp_path, clips, arguments, message):
    """In a quick test, asking the Hub is a failure."""
    write_wav(tmp_path / "a.wav", read_audio(clips[0].audio))
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "empty").mkdir()
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged/encoder.xml").touch()
    outcome = cli("transcribe", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_folder_of_recordings_is_no_model_whatever_else_it_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls/2024").mkdir(parents=True)
    for name in ("config.json", "notes.xml"):
        (tmp_path / "calls/2024" / name).write_text("{}")
    write_wav(tmp_path / "calls/2024/a.wav", np.zeros(160, np.float32))
    assert split_names("calls/2024", ["b.wav"]) == (None, ["calls/2024", "b.wav"])
    assert split_names(BASE, ["b.wav"]) == (BASE, ["b.wav"])


def test_a_checkpoints_folder_is_built_once_and_again_when_it_changes(cli, random_parakeet, tmp_path, clips):
    folder = shutil.copytree(random_parakeet, tmp_path / "my fine-tune")
    (folder / "note.txt").write_text(str(tmp_path))  # so that no other test has built it
    first = cli("transcribe", folder.name, "--language", "en", clips[0].audio)
    second = cli("transcribe", folder.name, clips[0].audio, "--language", "en")
    assert first.out == second.out != ""
    assert "Building a package" in first.err
    assert "Building" not in second.err
    assert second.err.splitlines()[-1].startswith("  stt-workflows run parakeet_cpu.json --model ")
    assert stt_workflows.load(folder).transcribe(clips[0].audio, language="en").text.split() == first.out.split()
    assert cli("verify", folder).status == 0
    (folder / "note.txt").write_text("trained further")
    assert "Building a package" in cli("transcribe", folder, clips[0].audio).err


def test_a_path_object_is_never_a_name_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="not a model folder"):
        stt_workflows.load(type(tmp_path)(BASE))


@pytest.mark.slow
def test_a_name_on_the_hub_gives_text_and_then_needs_no_network(cli, clips, monkeypatch):
    first = cli("transcribe", TINY, clips[1].audio)
    assert wer(clips[1].reference, first.out) == 0
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the network was used"))
    assert cli("transcribe", TINY, clips[1].audio).out == first.out
    assert stt_workflows.load(TINY).transcribe(clips[1].audio).text == first.out.strip()


@pytest.mark.slow
def test_the_language_is_detected_in_real_speech(cpu_package, shared):
    files = [str(sorted((shared / "speech/multilingual" / code).iterdir())[0]) for code in ("de", "ja")]
    spoken = default_model._detected(files, None, stt_workflows.load(cpu_package))
    assert [max(each, key=each.get) for each in spoken] == ["de", "ja"]
