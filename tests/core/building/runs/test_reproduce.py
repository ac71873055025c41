import json
import re
import subprocess
import sys

import pytest

from helpers import SPOKEN, STORED, write_json, write_manifest
from spoiled import report_in


@pytest.mark.slow
def test_reproduce_rebuilds_the_same_bytes_and_names_edited_data(cli, tmp_path, random_whisper, clips):
    data = write_manifest(tmp_path / "d.jsonl", clips[1:2])
    quick = [
        "passes.quantize.subset_size=2",
        'passes.pin.sizes={"positions":[256]}',
        "evaluate_input_model=false",
        "evaluators.speech.metrics.accuracy.sub_types=[]",
    ]
    assert (
        cli(
            "run", "whisper_npu.json", "--model", random_whisper, "--data", data, *(f"--set={each}" for each in quick)
        ).status
        == 0
    )
    command = [sys.executable, "-m", "stt_workflows", "reproduce", "out", "--cache-dir", "empty"]
    again = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert again.returncode == 0, again.stdout
    assert not any(row["cached"] for row in report_in(tmp_path / "reproduced")["passes"])

    data.write_text(data.read_text().replace("ladder", "hammer"))
    edited = cli("reproduce", "out")
    assert edited.status == 3
    assert 'A possible cause: the data: the references of "evaluation"' in edited.out


@pytest.mark.slow
@pytest.mark.parametrize("release", ["format-1", "0.1.0/run"])
def test_an_earlier_releases_report_is_reproduced_and_what_was_done_otherwise_is_said(
    cli, tmp_path, random_whisper, release
):
    stored = json.loads((STORED / release / "report.json").read_text("utf-8"))
    stored["workflow"]["passes"] = {stored["passes"][0]["name"]: {"type": "OnnxConversion"}}
    stored["workflow"]["systems"]["local"]["accelerators"] = [{"device": "cpu"}]
    data = write_json(tmp_path / "d.json", [{"audio": SPOKEN, "text": "stored", "language": "en"}])
    outcome = cli("reproduce", write_json(tmp_path / "old.json", stored), "--model", random_whisper, "--data", data)
    assert outcome.status == 3  # it is another model
    assert 'the report used the normaliser "leaderboard", and this run "standard"' in outcome.out
    assert bool(re.search(r"transcripts of input .* not judged", outcome.out)) == (release == "format-1")
    assert ("Its input row was measured in another way" in outcome.out) == (release == "format-1")
