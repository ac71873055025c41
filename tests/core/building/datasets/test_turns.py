"""Who spoke when, from RTTM files and manifests."""

import pytest

from helpers import silence, write_json, write_wav
from stt_workflows import InputError
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.datasets.turns import Turn
from stt_workflows.writers.finished_work import FinishedWork

RTTM = "SPEAKER call 1 0.50 1.00 <NA> <NA> ann <NA> <NA>\nSPEAKER call 1 2.00 1.50 <NA> <NA> bo <NA> <NA>\n"
TURNS = (Turn(0.5, 1.5, "ann"), Turn(2, 3.5, "bo"))


@pytest.fixture
def folder(tmp_path):
    write_wav(tmp_path / "audio/call.wav", silence(4))
    return tmp_path / "audio"


def loaded(path):
    return Dataset.load("d", DataSource(data_name=str(path)), "evaluation")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("call.rttm", RTTM),
        ("call.RTTM", "\ufeff;; a comment\r\n\r\n" + RTTM.replace("\n", "\r\n").replace(" ", "\t")),
        ("call.rttm", RTTM.replace(".", ",").replace("SPEAKER", "speaker")),
        ("call.rttm", RTTM.replace("call", "waveform")),
        ("call.rttm", "SPKR-INFO call 1 <NA> <NA> <NA> unknown ann <NA>\n" + RTTM.replace("<NA>\n", "\n")),
        ("all.rttm", RTTM.replace("call", "other").replace("ann", "cy") + RTTM),
        ("../rttm/call.rttm", RTTM),
    ],
)
def test_an_rttm_file_gives_the_turns(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode())
    assert loaded(folder).recordings[0].turns == TURNS


def test_a_recording_that_the_rttm_files_lack_is_named(folder):
    assert not any("RTTM" in each for each in loaded(folder).warnings())
    (folder / "all.rttm").write_text(RTTM.replace("call", "cal"))
    assert "the RTTM files have no turns for call.wav" in loaded(folder).warnings()[0]


def test_a_name_may_hold_a_space(folder):
    (folder / "call.rttm").write_text(RTTM.replace("ann", "Speaker 1").replace("bo", "Speaker 2"))
    assert [each.speaker for each in loaded(folder).recordings[0].turns] == ["Speaker 1", "Speaker 2"]


@pytest.mark.parametrize("line", ["SPEAKER call 1 soon 1 <NA> <NA> a", "SPEAKER call 1 1 -1 <NA> <NA> a", "0.5 1.5 a"])
def test_a_wrong_line_is_named(folder, line):
    (folder / "call.rttm").write_text(RTTM + line)
    with pytest.raises(InputError, match=r"call\.rttm, line 3: it should read SPEAKER"):
        loaded(folder)


def test_our_own_labels_count_only_once_someone_has_changed_them(folder):
    (folder / "call.rttm").write_text(RTTM)
    FinishedWork(folder, "").record(folder / "call.wav", "hash", "call.rttm")
    assert not loaded(folder).has_turns
    assert "still as a model wrote them" in loaded(folder).warnings()[0]
    (folder / "call.rttm").write_text(RTTM.replace("bo", "cy"))
    assert loaded(folder).has_turns


@pytest.mark.parametrize(
    "fields",
    [
        {"segments": [{"start": 2, "end": 3.5, "speaker": "bo"}, {"Start": "0.5", "End": 1.5, "Speaker": "ann"}]},
        {"turns": [[0.5, 1.5, "ann"], [2, 3.5, "bo"]]},
        {"rttm_filepath": "../labels.txt"},
    ],
)
def test_a_manifest_gives_the_turns(folder, fields):
    (folder.parent / "labels.txt").write_text(RTTM)
    assert loaded(write_json(folder / "m.jsonl", {"audio": "call.wav"} | fields)).recordings[0].turns == TURNS


def test_a_part_of_a_file_has_its_part_of_the_turns(folder):
    segments = [{"start": t.start_s, "end": t.end_s, "speaker": t.speaker, "text": "hello"} for t in TURNS]
    manifest = write_json(folder / "m.jsonl", {"audio": "call.wav", "offset": 1, "duration": 3, "segments": segments})
    assert loaded(manifest).recordings[0].turns == (Turn(0, 0.5, "ann"), Turn(1, 2.5, "bo", "hello"))


def test_segments_without_speakers_are_no_turns_and_a_wrong_one_is_named(folder):
    row = {"audio": "call.wav", "segments": [{"start": 0, "end": 1, "text": "hello"}]}
    assert not loaded(write_json(folder / "m.jsonl", row)).has_turns
    row["segments"].insert(0, {"start": 0, "end": 1, "speaker": "ann"})
    with pytest.raises(InputError, match='line 1, item 2 of "segments"'):
        loaded(write_json(folder / "m.jsonl", row))


def test_our_labels_in_a_corrected_transcript_are_no_words(folder):
    (folder / "call.txt").write_text("Speaker A: Hello.\nSpeaker B: The speaker is loud.\n")
    assert loaded(folder).recordings[0].reference == "Hello. The speaker is loud."
