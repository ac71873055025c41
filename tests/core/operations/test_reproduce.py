import json
import re
import subprocess
import sys

import pytest

from helpers import STORED, write_json, write_manifest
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
def test_a_report_of_the_first_release_is_reproduced_and_its_input_row_is_not_judged(cli, tmp_path, random_whisper):
    stored = json.loads((STORED / "format-1/report.json").read_text("utf-8"))
    stored["workflow"]["passes"] = {stored["passes"][0]["name"]: {"type": "OnnxConversion"}}
    stored["workflow"]["systems"]["local"]["accelerators"] = [{"device": "cpu"}]
    outcome = cli("reproduce", write_json(tmp_path / "old.json", stored), "--model", random_whisper)
    assert outcome.status == 3  # it is another model
    assert re.search(r"transcripts of input .* not judged", outcome.out)
    assert "Its input row was measured in another way" in outcome.out
