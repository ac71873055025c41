import os
import subprocess
import sys

import pytest

import stt_workflows
from helpers import wer


def test_an_absent_device_without_a_fallback_is_a_row_marked_unavailable(cli, npu_run, manifest):
    if "gpu: OpenVINO" in cli("devices").out:
        pytest.skip("this machine has a GPU")
    outcome = cli("evaluate", npu_run / "model", "--data", manifest, "--limit", 1, "--device", "gpu", "--device", "cpu")
    assert outcome.status == 0
    assert "gpu: unavailable" in outcome.out


@pytest.mark.parametrize(
    "environment",
    [{"ONEDNN_MAX_CPU_ISA": "AVX2"}, {"STT_WORKFLOWS_NPU_ON_CPU": "1"}],
    ids=["without VNNI", "through the NPU plugin"],
)
def test_int8_stays_right(npu_run, clips, environment):
    command = [sys.executable, "-m", "stt_workflows", "transcribe", npu_run / "model", clips[1].audio]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    assert wer(clips[1].reference, done.stdout) == 0
    assert "STT_WORKFLOWS_NPU_ON_CPU" not in environment or "fallback" not in done.stderr


def test_a_graph_that_fails_to_compile_for_the_npu_falls_back_and_says_why(npu_run, clips, monkeypatch):
    from stt_backends.openvino import backend

    monkeypatch.setenv("STT_WORKFLOWS_NPU_ON_CPU", "1")
    monkeypatch.setattr(backend, "_NPU_ON_CPU_PROPERTIES", {"NO_SUCH_PROPERTY": "1"})
    model = stt_workflows.load(npu_run / "model")
    assert wer(clips[1].reference, model.transcribe(clips[1].audio).text) == 0
    assert "did not compile for the NPU" in model.fallback_reason


def test_a_dynamic_model_on_an_npu_is_explained(cpu_package):
    with pytest.raises(stt_workflows.InputError, match=r'only static shapes.*"positions".*OpenVINOPinShapes'):
        stt_workflows.load(cpu_package, device="npu")
