"""Subsets, splits and the layouts of other toolkits. No option is accepted and then has no effect."""

import json

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from helpers import RATE, silence, write_wav
from stt_workflows import InputError
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.transcript.languages import language_code


def load(path, **source):
    return Dataset.load("d", DataSource(data_name=str(path), **source), "evaluation")


def texts(path, **source):
    return [each.reference for each in load(path, **source).recordings]


def heard(path, **source):
    """Each recording's seconds, level and reference."""
    samples = [(np.concatenate(list(each.blocks())), each.reference) for each in load(path, **source).recordings]
    return [(round(len(x) / RATE, 2), round(float(np.median(x)), 1), text) for x, text in samples]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def parquet(path, wav, *references, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    audio = [{"bytes": wav.read_bytes(), "path": "a.wav"}] * len(references)
    pyarrow.parquet.write_table(pyarrow.table({"audio": audio, "text": references, **columns}), path)


@pytest.fixture
def wav(tmp_path):
    return write_wav(tmp_path / "a.wav", silence(0.2))


@pytest.fixture
def call(tmp_path):
    """Four seconds at 8 kHz, with a level of 0.2 on the first channel and 0.6 on the second."""
    return write_wav(tmp_path / "call.wav", np.tile([0.2, 0.6], (32_000, 1)), rate=8000)


CARD = """---
configs:
- config_name: de
  data_files:
  - {split: test.clean, path: de/test.clean-*}
  - {split: test.other, path: [de/test.other-*]}
- config_name: all
  data_files: [{split: test.clean, path: "*/test.clean-*"}]
- config_name: fr
  data_files: [{split: test.clean, path: fr/test.clean-*}]
---
"""
REQUESTS = [("de", "test.clean"), ("de", "test.other[1:]+test.clean[:34%]"), ("all", "test.clean[-4:]"), ("fr", None)]


@pytest.fixture
def repository(tmp_path, wav):
    for language, split in (("de", "test.clean"), ("de", "test.other"), ("fr", "test.clean")):
        path = tmp_path / f"repo/{language}/{split}-00000-of-00001.parquet"
        parquet(path, wav, *(f"{language} {split} {number}" for number in range(3)))
    return write(tmp_path / "repo", {"README.md": CARD})


@pytest.mark.slow
def test_subset_and_split_mean_what_they_mean_in_datasets(repository, tmp_path):
    import datasets

    for subset, split in REQUESTS:
        expected = datasets.load_dataset(str(repository), subset, split=split or "test.clean", cache_dir=tmp_path / "c")
        assert texts(repository, subset=subset, split=split) == list(expected["text"])
        assert texts(f"hf:{repository}", subset=subset, split=split or "test.clean") == list(expected["text"])


@pytest.mark.parametrize("has_card", [True, False])
def test_a_repository_gives_one_subsets_split_and_names_its_files(repository, has_card):
    if not has_card:
        (repository / "README.md").unlink()
    dataset = load(repository, subset="de", split="test.other[:2]")
    assert [each.reference for each in dataset.recordings] == ["de test.other 0", "de test.other 1"]
    assert dataset.files == ("repo/de/test.other-00000-of-00001.parquet",)
    for options, message in [
        ({}, "several subsets.*de"),
        ({"subset": "de"}, "several splits.*test.clean, test.other"),
        ({"subset": "it"}, 'no subset "it"'),
        ({"subset": "de", "split": "test"}, 'no split "test"'),
        ({"subset": "de", "split": "test[1]"}, "cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            load(repository, **options)


def test_a_manifests_own_columns_are_its_subsets_and_splits(tmp_path, wav):
    write(tmp_path, {"m.csv": "audio,text,Split,subset\na.wav,1,dev,x\na.wav,2,test,x\na.wav,3,dev,y\n"})
    assert texts(tmp_path / "m.csv", split="validation") == ["1", "3"]
    assert texts(tmp_path / "m.csv", split="dev", subset="y") == ["3"]


@pytest.mark.slow
def test_save_to_disk_and_class_labels_are_read_as_datasets_writes_them(tmp_path, wav):
    import datasets

    def part(text):
        rows = {"audio": [{"bytes": wav.read_bytes(), "path": "a.wav"}] * 2, "text": [text] * 2, "language": [1, 0]}
        return datasets.Dataset.from_dict(rows).cast_column("language", datasets.ClassLabel(names=["en", "de"]))

    datasets.DatasetDict(train=part("train"), test=part("test")).save_to_disk(tmp_path / "saved")
    part("test").to_parquet(tmp_path / "hub/test.parquet")
    for path in (tmp_path / "saved", tmp_path / "saved/test", tmp_path / "hub", f"hf:{tmp_path / 'hub'}"):
        assert [(each.reference, each.language) for each in load(path).recordings] == [("test", "de"), ("test", "en")]
    assert heard(tmp_path / "saved", split="train") == [(0.2, 0, "train")] * 2


def test_languages_are_understood_as_the_big_corpora_store_them_and_can_be_overridden(tmp_path, wav):
    tags = [
        "Mandarin Chinese",
        "Cantonese Chinese",
        "cmn_hans_cn",
        "nb_no",
        "deu",
        "Filipino",
        "English (India)",
        "jv_id",
    ]
    assert list(map(language_code, tags)) == "zh yue zh no de tl en jw".split()
    write(
        tmp_path, {"all.csv": "audio,language\na.wav,7\na.wav,de\n", "some.csv": "audio,language\na.wav,\na.wav,fr\n"}
    )
    assert [each.language for each in load(tmp_path / "all.csv", language="de").recordings] == ["de", "de"]
    assert "states: 7" in load(tmp_path / "all.csv", language="de").warnings()[0]
    assert [each.language for each in load(tmp_path / "some.csv", language="de").recordings] == ["de", "fr"]


@pytest.mark.parametrize(
    ("entry", "segment", "level"),
    [
        ("call.wav", "", 0.4),
        ("call.wav", " 1", 0.6),
        ("call.wav", " 0", 0.2),
        ("flac -c -d -s call.wav |", " 1", 0.6),
        ("/kaldi/tools/sph2pipe_v2.5/sph2pipe -f wav -p -c 2 call.wav |", "", 0.6),
        ('sox "call.wav" -r 16000 -t wav - remix 1 |', "", 0.2),
        ("ffmpeg -i call.wav -f wav -ar 16000 -ac 1 - |", "", 0.4),
    ],
)
def test_kaldis_channels_and_plain_conversions_are_read(tmp_path, call, entry, segment, level):
    write(tmp_path, {"wav.scp": f"r {entry}\n", "segments": f"u r 1 2.5{segment}\n", "text": "u yes\n"})
    assert heard(tmp_path) == [(1.5, level, "yes")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav.scp": "r sox call.wav -t wav - speed 0.9 |"}, "more than convert"),
        ({"wav.scp": "r cat call.wav | sox - -t wav - |"}, "more than convert"),
        ({"wav.scp": "r ffmpeg -ss 3 -i call.wav -f wav - |"}, "more than convert"),
        (
            {"wav.scp": "r call.wav", "segments": "u r 0 1 2"},
            "segments, line 1: it names channel 3, and the audio has 2",
        ),
        ({"call.stm": "other 1 ann 0 1 hello"}, 'line 1: no audio file is called "other"'),
        ({"call.stm": "call 1 ann hello"}, "line 1: it should read"),
        ({"call.srt": "Just words."}, "no line of times"),
        ({"call.en.srt": "", "call.de.srt": ""}, "could be its reference"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, call, files, message):
    with pytest.raises(InputError, match=message):
        load(write(tmp_path, files))


SRT = "1\n00:00:00,000 --> 00:00:01,000\n<i>Room</i>\n42\n\n2\n00:00:01,000 --> 00:00:02,000\n{\\an8}R&D is 3 < 4\n"
VTT = "WEBVTT\n\nNOTE not said\nat all\n\nfirst\n00:00.000 --> 00:01.000 line:0\n<v Ann>Room 42\n"
VTT += "\n00:01.000 --> 00:02.000\n"
WHOLE = [(4, 0.4, "Room 42 R&D is 3 < 4")]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"call.srt": SRT}, WHOLE),
        ({"call.en.SRT": "\ufeff" + SRT.replace("\n\n", "\n").replace("\n", "\r\n")}, WHOLE),
        ({"call.vtt": VTT + "R&amp;D <00:01.500>is 3 &lt; 4\n"}, WHOLE),
        (
            {
                "stm/all.stm": ";; a call\ncall A ann 0 1 <o,f0,female> <unk> hi\ncall B bob 1 3.5 yes\ncall B - 3.5 4 "
                "ignore_time_segment_in_scoring\n"
            },
            [(1, 0.2, "<unk> hi"), (2.5, 0.6, "yes")],
        ),
        (
            {"test.csv": "ID,duration,wav,start,stop,wrd\nu,1.5,$data_root/call.wav,8000,20000,yes\n"},
            [(1.5, 0.4, "yes")],
        ),
        ({"test.csv": "duration;wav;start;stop;wrd\n1,5;call.wav;8.000;20.000;yes\n"}, [(1.5, 0.4, "yes")]),
        (
            {"test.csv": "ID,wav,start,stop,wrd\nu,call.wav,1,3,yes\nv,call.wav,0,0,all\n"},
            [(2, 0.4, "yes"), (4, 0.4, "all")],
        ),
        (
            {"manifest.json": '{"u": {"wav": {"file": "{root}/call.wav", "start": 0, "stop": 4000}, "wrd": "yes"}}'},
            [(0.5, 0.4, "yes")],
        ),
        (
            {"manifest.json": '{"audio_filepath": "call.wav", "text_filepath": "t/a.txt"}', "t/a.txt": "yes\n"},
            [(4, 0.4, "yes")],
        ),
    ],
    ids=["srt", "srt as saved", "vtt", "stm", "SpeechBrain", "thousands", "seconds", "SpeechBrain JSON", "NeMo"],
)
def test_other_toolkits_references_are_read_and_their_files_named(tmp_path, call, files, expected):
    assert heard(write(tmp_path, files)) == expected
    assert set(load(tmp_path).files) == {f"{tmp_path.name}/{name}" for name in [*files, "call.wav"]}


INDEX = "file_name,text\ntrain/a.wav,learnt\ntest/a.wav,unseen\n"


def card(*lines):
    return {"README.md": "\n".join(["---", "configs:", *lines, "---", ""])}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"metadata.csv": INDEX}, {"split": "test"}),
        ({"metadata.csv": INDEX}, {"subset": "test"}),
        ({"test.csv": "audio,text\ntest/a.wav,unseen"}, {"split": "test"}),
        (
            {"test_manifest.json": '{"audio": "test/a.wav", "text": "unseen"}', "train_manifest.json": ""},
            {"split": "test"},
        ),
        ({"manifest.csv": "audio,text,split\ntest/a.wav,unseen,Test\ntest/a.wav,x,train"}, {"split": "test"}),
        (
            {"data/test-clean/wav.scp": "u ../../test/a.wav", "data/test-clean/text": "u unseen"},
            {"split": "test.clean"},
        ),
        ({"metadata.csv": INDEX} | card("- data_files: [{split: test, path: [test/*, metadata.csv]}]"), {}),
        (
            {"metadata.csv": INDEX, "test/._x.csv": "?"} | card("- {config_name: no, data_files: {test: test/**}}"),
            {"subset": "no"},
        ),
        ({"test/a.txt": "unseen"} | card("- {config_name: x, data_dir: test, default: true}", "- config_name: y"), {}),
        (
            {
                "refs.csv": "audio,text\ntest/a.wav,unseen",
                "test/a.srt": "00:01,0 --> 00:02,0\nguess",
                "state.json": "[]",
            },
            {},
        ),
        ({"all.stm": ";;", "test/b.stm": "a 1 s 0 0.1 { unseen / other }"}, {"split": "test"}),
        (
            {"test/a.vtt": "00:00.0 --> 00:01.0\n \nun<00:00:00.5><c>seen</c>\n\n00:01.0 --> 00:02.0\nunseen\n"},
            {"split": "test"},
        ),
    ],
)
def test_only_the_part_that_is_asked_for_is_read_with_its_own_references(tmp_path, files, options):
    for part in ("train", "test"):
        write_wav(tmp_path / f"set/{part}/a.wav", silence(0.2))
    assert texts(write(tmp_path / "set", files), **options) == ["unseen"]


def test_a_folder_further_up_does_not_make_a_list_the_split_and_pooled_splits_are_named(tmp_path):
    for part in ("train", "test"):
        write_wav(tmp_path / f"eval/{part}/a.wav", silence(0.2))
    write(tmp_path / "eval", {"train.csv": "audio,text\ntrain/a.wav,x", "all.csv": INDEX})
    with pytest.raises(InputError, match='no split "test"'):
        load(tmp_path / "eval/train.csv", split="test")
    assert "test and train are pooled" in load(tmp_path / "eval/all.csv").warnings()[0]


@pytest.mark.parametrize(
    ("names", "split"),
    [
        (["corpus_test-00000-of-00001", "corpus_train-00000-of-00001"], None),
        (["test_clean", "test_other"], "test_clean"),
    ],
)
def test_parquet_files_are_told_apart_by_their_names(tmp_path, wav, names, split):
    for name in [*names, "../speakers"]:
        parquet(tmp_path / f"set/data/{name}.parquet", wav, name)
    assert texts(tmp_path / "set", split=split) == names[:1]


ROWS = [{"audio": "a.wav", "text": text, "language": "en"} for text in "abcd"]
LAYOUTS = {
    "JSON Lines": {"manifest.jsonl": "\n".join(map(json.dumps, ROWS))},
    "table": {"metadata.csv": "audio,text\n" + "".join(f"a.wav,{text}\n" for text in "abcd")},
    "Common Voice": {"test.tsv": "path\tsentence\n" + "".join(f"a.wav\t{text}\n" for text in "abcd")},
    "LibriSpeech": {"1.trans.txt": "a x\nb y\nc z\n"},
    "Kaldi": {"wav.scp": "u a.wav\nv b.wav\nw c.wav\n", "text": "u x\nv y\nw z\n"},
    "text beside": {f"{name}.txt": name for name in "abc"},
    "subtitles beside": {f"{name}.srt": f"1\n00:00:00,000 --> 00:00:01,000\n{name}" for name in "abc"},
    "STM": {"all.stm": "a 1 s 0 0.1 x\nb 1 s 0 0.1 y\nc 1 s 0 0.1 z\n"},
    "Parquet": {},
    "sample": {},
}
OPTIONS = {"split": "dev", "subset": "de", "group_by": ["room"], "language": "de", "max_samples": 1, "seed": 1}
OPTIONS |= dict.fromkeys(("audio_col", "text_col", "language_col", "speaker_col"), "other") | {"function": "read"}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_option_changes_the_data_or_is_named_as_idle(tmp_path, wav, layout):
    not_of_the_layout = {"data_name", "user_script", "columns_are_optional", "normaliser"}
    assert set(OPTIONS) == set(DataSource.model_fields) - not_of_the_layout
    folder = write(tmp_path / "set", LAYOUTS[layout])
    for name in "abc":
        write_wav(folder / f"{name}.wav", silence(0.2))
    if layout == "Parquet":
        parquet(folder / "rows.parquet", wav, *"abcd")
    path, base = ("builtin:sample", {"split": "calibration[:2]"}) if layout == "sample" else (folder, {})
    plain = load(path, **base)
    for option, value in OPTIONS.items():
        try:
            changed = load(path, **base | {option: value})
        except InputError as error:
            assert option in str(error) or str(value).strip("[']") in str(error)
        else:
            assert changed.recordings != plain.recordings or f"{option} has no effect" in changed.warnings()[0]
