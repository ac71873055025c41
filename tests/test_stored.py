"""What an earlier release wrote must open whole in this one. Never rewrite the files under stored/."""

import json

import numpy as np
import pytest

import stt_workflows
from helpers import SPOKEN, STORED, unzipped
from stt_workflows.building.report.records import Report

FORMAT_1 = STORED / "format-1"
RELEASE_0_1 = STORED / "0.1.0"
RUN_REPORTS = ["format-1", "format-1/search", "format-1/evaluate", "0.1.0/run", "0.1.0/search", "0.1.0/live"]
# The models are toys, and these are transformers' texts: Whisper was taught one word, and the others are random.
WHISPERS = "openvino openvino-dynamic onnx onnx-graphs onnx-end-to-end genai".split()
TEXTS = {f"whisper-{kind}": "stored" for kind in WHISPERS}
TEXTS |= dict.fromkeys(("ctc-openvino", "ctc-onnx"), "SXCXFXWXLKMSXCKXSXSXSOXXMSXSM KMXSXZXSSWC")
TEXTS["ctc-foreign"] = "YQYQYQZYQYQYSYQYQYQYQYQYQYQYQYQYQYQZY"


def holds(whole, part):
    """`whole` may have gained keys since, at any depth."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def stored_json(path):
    return json.loads(path.read_text("utf-8"))


@pytest.mark.parametrize("name", TEXTS)
def test_a_stored_package_loses_nothing_and_still_transcribes(name, tmp_path):
    loaded = stt_workflows.load(unzipped(name, tmp_path))
    assert loaded.transcribe(SPOKEN, language="en").text == TEXTS[name]
    assert holds(loaded.model.manifest.model_dump(mode="json"), stored_json(tmp_path / "model.json"))


@pytest.mark.parametrize(
    ("name", "text"),
    [("whisper-cpu", "stored"), ("ctc-onnx", TEXTS["ctc-onnx"]), ("parakeet-openvino", "nnnnk.жsans..s")],
)
def test_a_stored_package_with_hashes_loses_nothing_and_still_transcribes(name, text, tmp_path):
    loaded = stt_workflows.load(unzipped(name, tmp_path, release="0.1.0"))
    assert loaded.transcribe(SPOKEN).text == text
    assert holds(loaded.model.manifest.model_dump(mode="json"), stored_json(tmp_path / "model.json"))


def test_a_stored_plain_graph_still_gives_pytorchs_outputs(tmp_path):
    expected = np.load(FORMAT_1 / "graph-openvino.npz")
    found = stt_workflows.load(unzipped("graph-openvino", tmp_path)).run(expected["image"])
    assert found["logits"] == pytest.approx(expected["logits"], abs=1e-5)


@pytest.mark.parametrize("name", ["workflow.json", "search/best_workflow.json"])
@pytest.mark.parametrize("release", [FORMAT_1, RELEASE_0_1], ids=lambda folder: folder.name)
def test_a_stored_workflow_is_valid_and_keeps_every_value(release, name, cli, tmp_path):
    stored = stored_json(release / name)
    options = ["--print", "--model", "openai/whisper-base"]
    for config in stored.get("data_configs", ()):
        source = config.get("load_dataset_config", {})
        if source.get("data_name", "").startswith("/"):  # a folder of the machine that stored it
            source["data_name"] = str(tmp_path)
            options += ["--set", f"data_configs.{config['name']}.load_dataset_config.data_name={tmp_path.as_posix()}"]
    outcome = cli("validate", release / name, *options)
    assert (outcome.status, outcome.err) == (0, "")
    stored["input_model"]["model_path"] = "openai/whisper-base"  # the search's was a folder
    assert holds(json.loads(outcome.out), stored)


@pytest.mark.parametrize("name", [*RUN_REPORTS, "format-1/graph"])
def test_a_stored_report_loses_nothing(name):
    assert holds(json.loads(Report.read(STORED / name).model_dump_json()), stored_json(STORED / name / "report.json"))


@pytest.mark.parametrize("name", RUN_REPORTS)
def test_a_stored_report_can_be_compared(name, cli):
    assert cli("compare", STORED / name, STORED / name).status == 0
