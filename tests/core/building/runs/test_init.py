import json
import shutil

import pytest

from helpers import TINY, write_json
from stt_workflows.building.workflow.loading import load_workflow


@pytest.mark.parametrize("model", ["openai/whisper-small", "facebook/wav2vec2-base-960h", "acme/dictation"])
@pytest.mark.parametrize("device", ["npu", "cpu", "gpu"])
def test_without_a_network_it_guesses_says_so_and_overwrites_nothing(cli, hub_answers, model, device):
    hub_answers(None)
    outcome = cli("init", "--model", model, "--device", device)
    assert (outcome.status, "is unchecked" in outcome.err) == (0, True)
    spec = load_workflow("workflow.json").spec
    assert (spec.input_model.model_path, spec.system.accelerators[0].device) == (model, device)
    assert cli("init").status == 2


@pytest.mark.parametrize(("status", "expected"), [(401, 2), (404, 2), (403, 0), (503, 1)])
def test_a_model_that_the_hub_does_not_have_is_refused(cli, hub_answers, tmp_path, status, expected):
    hub_answers(status)
    assert cli("init", "--model", "openai/whisper-bsae").status == expected
    assert (tmp_path / "workflow.json").exists() == (expected == 0)


def test_a_folder_is_known_by_its_config_and_the_file_names_no_place_on_this_machine(cli, tmp_path, random_parakeet):
    shutil.copytree(random_parakeet, tmp_path / "project/whisper-ish")
    assert cli("init", "project/w.json", "--model", "project/whisper-ish", "--device", "cpu").status == 0
    moved = (tmp_path / "project").rename(tmp_path / "moved")
    text = (moved / "w.json").read_text("utf-8")
    assert "Parakeet for a CPU" in text
    assert tmp_path.name not in text
    workflow = load_workflow(moved / "w.json")
    assert workflow.spec.input_model.model_path == str(moved / "whisper-ish")
    assert "properties" in json.loads((moved / workflow.spec.schema_file).read_text("utf-8"))


def test_the_vendor_chooses_among_workflows_for_one_device(cli, tmp_path, random_whisper, random_parakeet):
    assert cli("init", "--model", random_whisper, "--vendor", "qualcomm").status == 0
    assert "QnnCompile" in (tmp_path / "workflow.json").read_text("utf-8")
    refused = cli("init", "other.json", "--model", random_parakeet, "--vendor", "qualcomm")
    assert (refused.status, "no workflow for Qualcomm's NPU" in refused.err) == (2, True)


def test_a_model_that_cannot_be_built_is_refused_at_once(cli, tmp_path, random_whisper):
    (tmp_path / "whisper-like").mkdir()
    write_json(tmp_path / "whisper-like/config.json", {"model_type": "moonshine"})
    assert '"moonshine", which is not supported' in cli("init", "--model", "whisper-like").err
    assert '"moonshine", which is not supported' in cli("validate", "whisper_cpu.json", "--model", "whisper-like").err
    shutil.copytree(random_whisper, tmp_path / "bare", ignore=shutil.ignore_patterns("*.safetensors"))
    assert "Add the weights" in cli("init", "--model", "bare").err
    assert not (tmp_path / "workflow.json").exists()


@pytest.mark.slow
def test_a_model_on_the_hub_is_looked_at(cli):
    assert cli("init", "--model", TINY).err.count("unchecked") == 0
    assert '"gpt2", which is not supported' in cli("init", "other.json", "--model", "distilbert/distilgpt2").err
