"""Some recordings with transcripts and the rest without, and the transcripts of other systems."""

import shutil

import pytest

from helpers import SPOKEN, silence, unzipped, write_json, write_wav
from made_up import SENTENCE, WRONG, report_of, results_of, toy_model
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.other_systems import transcripts_of_others
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.evaluation.evaluating import Bench
from stt_workflows.building.evaluation.external import external_result, with_changes_from_others
from stt_workflows.building.evaluation.messages import Measurement, ModelOnDevice, ProcessStats, TimedTranscript
from stt_workflows.building.evaluation.transcript_cache import TranscriptCache
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.verdict import verdict
from stt_workflows.errors import InputError
from stt_workflows.model.manifest import CPU


def load(path):
    return Dataset.load("d", DataSource(data_name=str(path)), "evaluation")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def test_a_blank_is_no_reference_beside_speech_and_an_empty_one_beside_silence(tmp_path, clips):
    shutil.copy(clips[0].audio, tmp_path / "talk.opus")
    write_wav(tmp_path / "quiet.wav", silence(3))
    rows = "audio,text\ntalk.opus,hello\ntalk.opus,\ntalk.opus\nquiet.wav,\ntalk.opus,[no speech]\n"
    dataset = load(write(tmp_path, {"d.csv": rows}) / "d.csv")
    assert [each.reference for each in dataset.recordings] == ["hello", None, None, "", "[no speech]"]
    assert "talk.opus and 1 more is empty, though there is speech" in dataset.warnings()[0]


def test_drafts_that_nobody_has_changed_are_not_the_truth(cli, tmp_path):
    unzipped("whisper-openvino-dynamic", tmp_path / "package")
    (tmp_path / "calls").mkdir()
    for name in "abc":
        shutil.copy(SPOKEN, tmp_path / f"calls/{name}.wav")
    assert cli("transcribe", "package", "calls", "--output-dir", "calls").status == 0
    write(
        tmp_path, {"calls/b.txt": "restored", "calls/c.txt": "\ufeff" + (tmp_path / "calls/c.txt").read_text().strip()}
    )
    outcome = cli("evaluate", "package", "--data", "calls", "--output-dir", "out")
    (result,) = Report.read(tmp_path / "out").results
    assert ([each.reference for each in result.utterances], result.wer) == ([None, "restored", None], 1)
    assert "a.wav and 1 more is still as a model wrote it" in outcome.err


def test_a_long_draft_is_known_by_its_text_wherever_it_was_pasted(tmp_path):
    draft = " ".join([SENTENCE] * 3)
    rows = [{"audio": SPOKEN, "text": text} for text in (draft, draft + ".", SENTENCE)]
    heard = [TimedTranscript(hypothesis=text, language="en", duration_s=1) for text in (draft, draft, SENTENCE)]
    stats = ProcessStats(device="cpu", runtime="", fallback_reason=None, load_s=1, peak_rss_mib=1)
    warnings = []
    bench = Bench(
        lambda *_: [Measurement(transcripts=heard, stats=stats)],
        TranscriptCache(tmp_path),
        lambda *_: None,
        warnings.append,
    )
    (result,) = bench.evaluate(
        [ModelOnDevice("package", toy_model(), CPU)], load(write_json(tmp_path / "d.json", rows))
    )
    assert ([each.reference is None for each in result.utterances], len(warnings)) == ([True, False, False], 1)


@pytest.fixture
def calls(tmp_path):
    for number, name in enumerate(["may/Call 1.wav", "june/Call 1.wav", "june/v1.2.wav"], 1):
        write_wav(tmp_path / "calls" / name, silence(number / 10))
    return load(tmp_path / "calls")


CUE = "1\n00:00:00,000 --> 00:00:01,000\n"
THEIRS = {
    "text": {"june/Call 1.txt": "a", "june/v1.2.txt": "b", "may/Call 1.txt": "c", "may/Call 1.srt": CUE + "x"},
    "other names": {
        "JUNE/call 1.WAV.TXT": "\ufeffa\n",
        "v1.2.en.srt": CUE + "b",
        "x/may/Call 1.vtt": "WEBVTT\n\n" + CUE + "c",
    },
    "a table": {"t.csv": "File;Transcript\nC:\\calls\\may\\Call 1.mp3;c\njune/Call 1.wav;a\nv1.2.wav;b\nother.wav;x\n"},
}


@pytest.mark.parametrize("form", THEIRS)
def test_another_systems_transcripts_are_found_by_the_recordings_names(tmp_path, calls, form):
    folder = write(tmp_path / "theirs", THEIRS[form])
    texts = transcripts_of_others({"today": str(folder / "t.csv" if form == "a table" else folder)}, [calls])["today"]
    assert [texts[each] for each in calls.audio_hashes] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"june/Call 1.txt": "", "may/Call 1.txt": ""}, "no transcript of june/v1.2.wav, like 1 of the 3"),
        ({"Call 1.txt": "", "v1.2.txt": ""}, "one transcript fits both june/Call 1.wav and may/Call 1.wav"),
        ({"a/Call 1.txt": "", "b/Call 1.txt": ""}, "two transcripts could be that of june/call 1"),
        ({"notes.txt": ""}, "no transcript in it is named like a recording"),
    ],
)
def test_transcripts_that_are_missing_or_ambiguous_are_refused(tmp_path, calls, files, message):
    with pytest.raises(InputError, match=message):
        transcripts_of_others({"today": str(write(tmp_path / "theirs", files))}, [calls])


def test_another_system_is_a_row_with_a_paired_interval(cli, tmp_path):
    unzipped("whisper-openvino-dynamic", tmp_path / "package")
    for number in range(12):
        write(tmp_path, {f"calls/{number}.txt": "stored", f"theirs/{number}.txt": "quite another text"})
        shutil.copy(SPOKEN, tmp_path / f"calls/{number}.wav")
    outcome = cli("evaluate", "package", "--data", "calls", "--against", "cloud=theirs", "--output-dir", "out")
    package, other = Report.read(tmp_path / "out").results
    assert (other.model, other.wer, other.rtfx, package.wer_vs_others["cloud"].delta) == ("cloud", 3, None, -3)
    assert 'The package is more accurate than "cloud": -300.00 (' in outcome.out
    assert "cannot name a row" in cli("evaluate", "package", "--data", "calls", "--against", "Input=theirs").err


def test_a_system_that_is_the_referee_is_not_compared():
    said = [SENTENCE] * 5
    results = results_of(said, [WRONG] * 5, referee=said, hashes=tuple("abcde"))
    dataset = Dataset("d", (), tuple("abcde"))
    others = [
        external_result(name, dict.fromkeys("abcde", text), dataset, results)
        for name, text in (("twin", SENTENCE), ("x", WRONG))
    ]
    package = with_changes_from_others(results[1], others)
    assert list(package.wer_vs_others) == ["x"]
    assert 'with "twin" takes another --referee' in verdict(report_of([results[0], package, *others]))
