"""The folder for OpenVINO GenAI and OpenVINO Model Server."""

import json

import openvino_genai
import pytest

import stt_workflows
from helpers import TINY, wer
from stt_workflows.data.audio import read_audio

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


def test_the_servers_files_are_there(package):
    assert 'input_side_packet: "STT_NODE_RESOURCES:s2t_servable"' in (package / "graph.pbtxt").read_text()
    assert json.loads((package / "ovms_config.json").read_text())["mediapipe_config_list"][0]["name"] == "whisper"
    assert "apache-2.0" in (package / "README.md").read_text("utf-8")


def test_inspect_names_the_dynamic_inputs_of_optimums_export(package, cli, tmp_path):
    for path in package.glob("openvino_*coder_model.*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    told = cli("inspect", ".", "--device", "npu").out
    assert all(
        name in told for name in ("input_features[0]", "input_ids[1]", "encoder_hidden_states[1]", "OpenVINOPinShapes")
    )
