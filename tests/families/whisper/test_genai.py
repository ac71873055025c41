"""The folder for OpenVINO GenAI and OpenVINO Model Server."""

import json
import re

import openvino_genai
import pytest

import stt_workflows
from helpers import TINY, wer
from stt_families.whisper.building.passes.model_server import OpenVINOModelServerPackaging
from stt_workflows.audio.reading import read_audio
from stt_workflows.plugin import Model, run_passes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    out = tmp_path_factory.mktemp("ovms")
    stt_workflows.run("whisper_ovms.json", model=TINY, output_dir=out, settings={"evaluator": None})
    return out / "model"


def test_genai_loads_the_package_unchanged_and_our_runtime_agrees(package, clips):
    text = openvino_genai.WhisperPipeline(package, "CPU").generate(read_audio(clips[1].audio)).texts[0]
    transcript = stt_workflows.load(package).transcribe(clips[1].audio, timestamps=True)
    assert wer(clips[1].reference, text) == wer(clips[1].reference, transcript.text) == 0
    assert transcript.language == "en"


def test_the_servers_files_lead_to_the_model_and_carry_the_options(package, tmp_path):
    options = {"model_name": "calls", "target_device": "NPU", "word_times": True, "streaming": True}
    served = run_passes(Model.open(package), [OpenVINOModelServerPackaging(**options)], tmp_path / "served").folder
    (entry,) = json.loads((served / "ovms_config.json").read_text())["mediapipe_config_list"]
    graph = (served / entry["base_path"] / "graph.pbtxt").read_text()
    fields = dict(re.findall(r'(\w+): "?([^"\s]+)', graph))
    assert (entry["name"], fields["name"], fields["target_device"]) == ("calls", "calls", "NPU")
    assert (fields["enable_word_timestamps"], fields["back_edge"]) == ("true", "true")
    assert graph.count("{") == graph.count("}")
    openvino_genai.WhisperPipeline(served / entry["base_path"] / fields["models_path"], "CPU")
    plain = run_passes(Model.open(package), [OpenVINOModelServerPackaging()], tmp_path / "plain").folder
    assert not re.search("LOOPBACK|timestamps", (plain / "graph.pbtxt").read_text())  # older servers refuse those


def test_inspect_names_the_dynamic_inputs_of_optimums_export(package, cli, tmp_path):
    for path in package.glob("openvino_*coder_model.*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    told = cli("inspect", ".", "--device", "npu").out
    assert all(
        name in told for name in ("input_features[0]", "input_ids[1]", "encoder_hidden_states[1]", "OpenVINOPinShapes")
    )
