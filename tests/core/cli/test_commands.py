import subprocess
import sys

import pytest

from stt_workflows.workflow.loading import load_workflow


def test_help_and_validate_import_no_heavy_library():
    script = """
import sys
from stt_workflows.cli.main import main
main(["validate", "whisper_npu.json"])
main(["validate", "whisper_qnn.json", "--set", "emulation=null"])
heavy = set("torch transformers openvino onnxruntime nncf numpy olive scipy".split())
sys.exit(", ".join(heavy & set(sys.modules)) or 0)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("model", ["openai/whisper-small", "facebook/wav2vec2-base-960h"])
@pytest.mark.parametrize("device", ["npu", "cpu", "gpu"])
def test_init_writes_a_valid_workflow_and_overwrites_nothing(cli, model, device):
    assert cli("init", "--model", model, "--device", device).status == 0
    spec = load_workflow("workflow.json").spec
    assert (spec.input_model.model_path, spec.system.accelerators[0].device) == (model, device)
    assert cli("init").status == 2


def test_passes_and_devices_are_listed(cli):
    assert "FoldPadding" in cli("passes").out
    assert "`margin` (default `50`)" in cli("passes", "foldpadding").out
    assert "cpu: OpenVINO" in cli("devices").out
