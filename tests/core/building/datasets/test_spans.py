"""A row that names a part of a file is scored on that part, or refused."""

import zipfile

import pytest

from helpers import RATE, silence, write_wav
from stt_workflows import InputError
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource


def parts(tmp_path, header, *rows, length_s=9):
    write_wav(tmp_path / "a.wav", silence(length_s))
    lines = [f"audio;text;{header}", *(f"a.wav;words {number};{row}" for number, row in enumerate(rows))]
    (tmp_path / "list.csv").write_text("\n".join(lines), "utf-8")
    recordings = Dataset.load("d", DataSource(data_name=str(tmp_path / "list.csv")), "evaluation").recordings
    return [(each.offset_s, sum(map(len, each.blocks())) / RATE) for each in recordings]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("begin_time;end_time", "2;3.5"),
        ("begin;end", "2;3,5"),
        ("start_s;end_s", "2;3.5"),
        ("Start (s);End (s)", "2;3.5"),
        ("startTime;endTime", "0:02;00:00:03,500"),
        ("start_ms;end_ms", "2000;3500"),
        ("Start [ms];Duration [ms]", "2,000;1,500"),
        ("start_ms;duration", "2000;1.5"),
        ("offset;end", "2;3.5"),
        ("segment_start;segment_end;start_date", "2;3.5;20260101"),
    ],
)
def test_times_are_understood_under_their_usual_names(tmp_path, header, row):
    assert parts(tmp_path, header, row) == [(2, 1.5)]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("start_frame;end_frame", ["200;350"]),
        ("start;end_sample", ["2;56000"]),
        ("end", ["3.5"]),
        ("von;bis", ["0;2", "2;3.5"]),
    ],
)
def test_times_that_are_not_understood_are_refused_by_name(tmp_path, header, rows):
    with pytest.raises(InputError, match=rf"list.csv, line \d.*'{header.split(';')[-1]}'.*\"start\" and \"end\""):
        parts(tmp_path, header, *rows)


def test_a_calls_date_and_numbers_are_no_times(tmp_path):
    row = "2026-01-01 09:00;1767258000;5550100;5550101"
    assert parts(tmp_path, "call_start;call_end;from;to", row) == [(0, 9)]


def test_a_clip_that_is_cut_already_is_not_cut_again(tmp_path):
    assert parts(tmp_path, "begin_time;end_time", "1;4", length_s=3) == [(0, 3)]


@pytest.mark.slow
def test_a_hub_repository_of_plain_audio_files_is_read_through_its_addresses(tmp_path):
    """In an archive, a local file gets an address as one on the Hub does."""
    (tmp_path / "repo").mkdir()
    with zipfile.ZipFile(tmp_path / "repo/audio.zip", "w") as archive:
        for folder, length_s in (("monday", 1), ("tuesday", 2)):
            archive.write(write_wav(tmp_path / "a.wav", silence(length_s)), f"{folder}/a.wav")
    recordings = Dataset.load("d", DataSource(data_name=f"hf:{tmp_path / 'repo'}"), "evaluation").recordings
    assert [(each.reference, sum(map(len, each.blocks())) / RATE) for each in recordings] == [(None, 1), (None, 2)]


@pytest.mark.slow
def test_a_hub_repository_of_audio_files_takes_its_references_from_its_metadata(tmp_path):
    write_wav(tmp_path / "repo/a.wav", silence(1))
    (tmp_path / "repo/metadata.csv").write_text("file_name,transcription\na.wav,hello\n")
    (recording,) = Dataset.load("d", DataSource(data_name=f"hf:{tmp_path / 'repo'}"), "evaluation").recordings
    assert (recording.reference, sum(map(len, recording.blocks()))) == ("hello", RATE)
