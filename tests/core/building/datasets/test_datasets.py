import json

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from helpers import RATE, silence, write_wav
from stt_workflows import InputError
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource

EXPECTED = [(1, 'She said "yes", twice'), (2, "Grüße")]  # seconds, reference


@pytest.fixture
def folder(tmp_path):
    for name, seconds in (("a", 1), ("b", 2)):
        write_wav(tmp_path / f"clips/{name}.wav", silence(seconds))
    return tmp_path


def load(path, **source):
    return Dataset.load("d", DataSource(data_name=str(path), **source), "evaluation")


def content(path, **source):
    return [(sum(map(len, each.blocks())) / RATE, each.reference) for each in load(path, **source).recordings]


CSV = 'audio,text\nclips/a.wav,"She said ""yes"", twice"\nclips/b.wav,Grüße\n'
JSON_LINES = (
    '{"audio_filepath": "clips/a.wav", "text": "She said \\"yes\\", twice"}\n{"audio_filepath": "clips/b.wav", '
    '"text": "Grüße"}'
)
LISTS = {
    "clean.csv": CSV,
    "excel.csv": "\ufeff" + CSV.replace("\n", "\r\n").replace("clips/", "clips\\"),
    "semicolons.csv": 'sep=;\nAudio File;Text;;\nclips/a.wav;"She said ""yes"", twice";;\n;;;\nclips/b.wav;Grüße;;\n',
    "title.csv": "My recordings, March\n\n" + CSV.replace("audio,text", "PATH, Transcript"),
    "test.tsv": 'client_id\tpath\tsentence\nx\ta.wav\tShe said "yes", twice\ny\tb.wav\tGrüße\n',
    "excel.tsv": 'path\ttext\nclips/a.wav\t"She said ""yes"", twice"\nclips/b.wav\tGrüße\n',
    "times.csv": 'file,start,end,Transcript (EN)\nclips/b.wav,0.5,1.5,"She said ""yes"", twice"\nclips/b.wav,,,Grüße\n',
    "nemo.jsonl": JSON_LINES,
    "notepad.jsonl": "\ufeff\r\n" + JSON_LINES.replace("\n", "\r\n\r\n").replace("clips/", "clips\\\\"),
    "list.json": "[" + JSON_LINES.replace("\n", ",") + "]",
}


@pytest.mark.parametrize("name", LISTS)
def test_a_list_reads_the_same_however_it_was_saved(folder, name):
    (folder / name).write_bytes(LISTS[name].encode())
    assert content(folder / name) == EXPECTED


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.csv": CSV.replace("audio", "file_name")},
        {"validated.tsv": LISTS["test.tsv"]},
        {"clips/a.txt": EXPECTED[0][1], "clips/b.txt": "\ufeffGrüße\r\n"},
        {"clips/1-2.trans.txt": f"a {EXPECTED[0][1]}\nb Grüße\n"},
        {"wav.scp": "u clips/a.wav\nv clips/b.wav\n", "text": f"v Grüße\nu {EXPECTED[0][1]}\n"},
        {"wav.scp": "r clips/b.wav\n", "segments": "u r 0.5 1.5\nv r 0 -1\n", "text": f"u {EXPECTED[0][1]}\nv Grüße\n"},
    ],
    ids=["audio folder", "Common Voice", "text beside", "LibriSpeech", "Kaldi", "Kaldi segments"],
)
def test_a_folders_layout_is_recognised(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    assert content(folder) == EXPECTED


@pytest.mark.slow
def test_parquet_with_embedded_audio_is_read_from_disk_and_through_the_datasets_library(folder):
    audio = [{"bytes": path.read_bytes(), "path": path.name} for path in sorted((folder / "clips").iterdir())]
    (folder / "set/data").mkdir(parents=True)
    table = pyarrow.table({"audio": audio, "sentence": [text for _, text in EXPECTED]})
    pyarrow.parquet.write_table(table, folder / "set/data/test-00000-of-00001.parquet")
    assert content(folder / "set") == content(f"hf:{folder / 'set'}") == EXPECTED


def test_columns_can_be_named_and_offsets_cut(folder):
    (folder / "a.jsonl").write_text(json.dumps({"clip": "clips/b.wav", "said": "x", "offset": 0.5, "duration": 1}))
    assert content(folder / "a.jsonl", audio_col="clip", text_col="said") == [(1, "x")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("wav.scp", "u my-decoder a.flac |", "line 1: this is a command"),
        ("a.csv", "audio,text\nclips/a.wav,yes, twice", "line 2: 3 cells under 2 headings"),
        ("a.csv", 'audio,text\nclips/a.wav,"open\nclips/b.wav,x', "line 2.*quotation marks"),
        ("a.csv", "clips/a.wav,hello", "no header row"),
        ("a.csv", "audio,text\nclips/gone.wav,x", "line 2.*gone.wav"),
        ("a.jsonl", '{"audio": "clips\\a.wav"}', "line 1.*in paths"),
    ],
)
def test_a_fault_names_its_line_and_cause(folder, name, text, cause):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        load(folder / name)


def test_a_seeded_limit_is_a_repeatable_sample():
    first, again, other = (
        [each.name for each in load("builtin:sample", max_samples=3, seed=seed).recordings] for seed in (1, 1, 2)
    )
    assert first == again != other


def test_hashes_follow_the_references_and_the_audio_apart(folder):
    (folder / "a.csv").write_text(CSV, "utf-8")
    before = load(folder / "a.csv")
    (folder / "a.csv").write_text(CSV.replace("twice", "thrice"), "utf-8")
    edited = load(folder / "a.csv")
    assert edited.references_sha256() != before.references_sha256()
    assert edited.audio_sha256() == before.audio_sha256()
    write_wav(folder / "clips/a.wav", np.full(RATE, 0.1))
    assert load(folder / "a.csv").overlap(before) == 1


def test_a_tsv_takes_both_quoted_cells_and_bare_quotation_marks(folder):
    texts = ['"one\ttwo"', '"one\ntwo"', '"It opens', 'and closes"']
    (folder / "a.tsv").write_text("path\ttext\n" + "".join(f"a.wav\t{text}\n" for text in texts))
    assert [text for _, text in content(folder / "a.tsv")] == ["one\ttwo", "one\ntwo", '"It opens', 'and closes"']


def test_a_limit_takes_from_every_pooled_set(folder):
    for name in "ab":
        (folder / f"{name}.csv").write_text("audio,text\n" + "".join(f"clips/a.wav,{name}{n}\n" for n in range(9)))
    source = DataSource(data_name=(str(folder / "a.csv"), str(folder / "b.csv")), max_samples=5)
    assert [each.reference for each in Dataset.load("d", source, "evaluation").recordings] == "a0 a1 a2 b0 b1".split()


def test_a_recording_is_taken_out_of_its_parquet_file_before_a_worker_gets_it(folder):
    table = pyarrow.table({"audio": [(folder / "clips/a.wav").read_bytes()] * 4, "condition": list("aabb")})
    pyarrow.parquet.write_table(table, folder / "a.parquet")
    dataset = load(folder / "a.parquet")
    assert dataset.recordings[0].unpacked().audio == (folder / "clips/a.wav").read_bytes()
    assert (dataset.group_by, dataset.recordings[3].columns) == (("condition",), {"condition": "b"})
