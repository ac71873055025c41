"""What a package, a report and the cache give away of the user's recordings."""

import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest

from helpers import STORED, TINY, contents, write_json
from made_up import SENTENCE, WRONG, report_of, results_of
from stt_workflows.building.evaluation.messages import TimedTranscript
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.writing import write_report
from stt_workflows.building.runs.chain.cache import Cache

NAMES = ["AcmeBank", "overdraft", "Zbigniew", "Quennell", "Ingeborg", "Thaddeus"]
WORDS = ["bakery", "ladder", "violins", "xylophone"]
SECRETS = re.compile("|".join(NAMES + WORDS).encode(), re.IGNORECASE)


def leaks(folder, secrets=SECRETS):
    """A tokenizer holds every common word, and a graph holds random bytes."""
    texts = {name: content for name, content in contents(folder).items() if not name.endswith((".bin", ".whl"))}
    texts.pop("assets/tokenizer.json", None)
    return {name: found[0] for name, content in texts.items() if (found := secrets.search(content))}


@pytest.fixture
def calls(tmp_path, clips, monkeypatch):
    """In the home folder, with absolute paths, and a reference that the model will seem to have dropped."""
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    (folder := tmp_path / "AcmeBank-calls").mkdir()
    rows = [
        {
            "audio": shutil.copy(clip.audio, folder / f"overdraft-{number}.opus"),
            "text": clip.reference + " xylophone" * 6,
            "speaker": NAMES[2 + number % 2],
            "agent": NAMES[4 + number // 2],
            "language": "en",
        }
        for number, clip in enumerate(clips[:4])
    ]
    return write_json(folder / "list.json", rows)


@pytest.mark.slow
def test_a_package_names_nothing_and_a_redacted_report_neither(cli, calls, tmp_path):
    workflow = {
        "input_model": {"model_path": TINY},
        "data_configs": [{"name": "AcmeBank", "load_dataset_config": {"data_name": calls}}],
        "evaluators": {"e": {"metrics": [{"name": "accuracy", "type": "accuracy", "data_config": "AcmeBank"}]}},
        "passes": {
            "export": {"type": "OnnxConversion"},
            "convert": {"type": "OpenVINOConversion"},
            "quantize": {"type": "OpenVINOQuantization", "activations": False, "data_config": "AcmeBank"},
        },
    }
    write_json(tmp_path / "AcmeBank.json", workflow)
    assert cli("run", "AcmeBank.json", "--output-dir", "open").status == 0
    assert leaks(tmp_path / "open/model") == {}
    assert "Error rate" in (tmp_path / "open/model/README.md").read_text("utf-8")
    assert leaks(tmp_path / "open", re.compile(re.escape(str(tmp_path)).encode())) == {}

    (tmp_path / "terms.txt").write_text("Zbigniew")
    assert cli("run", "AcmeBank.json", "--output-dir", "run", "--redact").status == 0
    options = ["--keywords", "terms.txt", "--prompt", "Quennell", "--live", "--redact", "--output-dir", "evaluated"]
    assert cli("evaluate", tmp_path / "open/model", "--data", calls, *options).status == 0
    shutil.rmtree(tmp_path / "run/model")
    assert leaks(tmp_path / "run") == leaks(tmp_path / "evaluated") == {}
    for pair in (("open", "run"), ("run", "open"), ("run", "run")):
        outcome = cli("compare", *pair, "--json", "-")
        row = json.loads(outcome.out)["rows"][-1]
        assert (outcome.status, row["recordings"], row["wer_change"]["delta"]) == (0, 4, 0)
    assert "redacted" in cli("reproduce", "run").err


@pytest.mark.slow
def test_a_report_that_says_home_is_reproduced(cli, calls, random_whisper, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    metrics = [{"name": "accuracy", "type": "accuracy"}]
    workflow = {"input_model": {"model_path": random_whisper}, "evaluators": {"e": {"metrics": metrics}}}
    write_json(tmp_path / "w.json", workflow | {"passes": {"export": {"type": "OnnxConversion"}}})
    cli("run", "w.json", "--data", calls, "--limit", 1)
    assert "~" in Report.read(tmp_path / "out").workflow["data_configs"][0]["load_dataset_config"]["data_name"]
    assert cli("reproduce", "out").status == 0


def test_compare_finds_a_worse_model_between_redacted_reports(cli, tmp_path):
    references = [SENTENCE] * 30
    for name, text in (("good", SENTENCE), ("bad", WRONG)):
        (tmp_path / name).mkdir()
        write_report(report_of(results_of(references, [text] * 30, references)), tmp_path / name, redact=True)
        assert leaks(tmp_path / name, re.compile(rb"nobody|d0\.wav|d\.csv")) == {}
    assert (cli("compare", "good", "good").status, cli("compare", "good", "bad").status) == (0, 3)
    assert "a redacted report holds no words" in cli("compare", "good", "good", "--max-disagreement", 0.1).out


@pytest.mark.parametrize("name", ["0.1.0/run", "0.1.0/search", "0.1.0/live", "format-1/search"])
def test_an_earlier_releases_report_is_compared_with_a_redacted_one(cli, tmp_path, name):
    write_report(Report.read(STORED / name), tmp_path, redact=True)
    assert leaks(tmp_path, re.compile(rb"/models|stored|\.wav")) == {}
    assert cli("compare", STORED / name, tmp_path).status == 0


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("/srv/Acme Bank/calls/a.wav: damaged, at 1/2.", "a.wav: damaged, at 1/2."),
        (r'It could not open "C:\Users\Zoe Quennell\a.xml".', 'It could not open "a.xml".'),
        ("See https://huggingface.co/openai/whisper-base.", "See https://huggingface.co/openai/whisper-base."),
    ],
)
def test_a_message_in_a_report_keeps_only_the_name_of_a_file(message, kept):
    assert write_report(Report.read(STORED / "format-1").changed(warnings=[message]), None).warnings == [kept]


def test_cached_transcripts_are_private_listed_and_cleared_without_the_models(cli, tmp_path):
    transcripts, said = Cache(tmp_path).transcripts, TimedTranscript(hypothesis="a", language=None, duration_s=1)
    for key in "abc":
        transcripts.write(key * 64, said)
    if sys.platform != "win32":
        assert {path.stat().st_mode & 0o077 for path in (transcripts.folder, *transcripts.files())} == {0}
    os.utime(transcripts.files()[0], (0, time.time() - 31 * 24 * 3600))
    assert "2 files of transcripts" in cli("cache", "list", "--cache-dir", tmp_path).out
    (entry := tmp_path / "passes" / ("0" * 24)).mkdir(parents=True)
    cli("cache", "clear", "--transcripts", "--cache-dir", tmp_path)
    assert (transcripts.files(), entry.exists()) == ([], True)
