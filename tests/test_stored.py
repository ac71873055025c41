"""What an earlier release wrote must open whole in this one. Never rewrite the files under stored/."""

import json
import zipfile
from pathlib import Path

import pytest

import stt_workflows
from stt_workflows.report.records import Report

STORED = Path(__file__).parent / "stored"
RELEASES = sorted(STORED.glob("format-*"))
# The models are toys: the Whisper was taught one word for speech.wav, and the CTC model has random weights.
SAID = {"whisper": "stored", "ctc": "SXCXFXWXLKMSXCKXSXSXSOXXMSXSM KMXSXZXSSWC"}

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def holds(whole, part):
    """`whole` may have gained keys since, at any depth."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@each_release
@pytest.mark.parametrize("name", ["whisper-openvino", "whisper-onnx", "ctc-openvino"])
def test_a_stored_package_still_transcribes(release, name, tmp_path):
    with zipfile.ZipFile(release / f"{name}.zip") as archive:
        archive.extractall(tmp_path)
    transcript = stt_workflows.load(tmp_path).transcribe(STORED / "speech.wav", language="en")
    assert transcript.text == SAID[name.split("-")[0]]


@each_release
def test_a_stored_workflow_is_valid_and_keeps_every_value(release, cli):
    outcome = cli("validate", release / "workflow.json", "--print")
    assert (outcome.status, outcome.err) == (0, "")
    assert holds(json.loads(outcome.out), json.loads((release / "workflow.json").read_text("utf-8")))


@each_release
def test_a_stored_report_loses_nothing_and_can_be_compared(release, cli):
    stored = json.loads((release / "report.json").read_text("utf-8"))
    assert holds(json.loads(Report.read(release).model_dump_json()), stored)
    assert cli("compare", release, release).status == 0
