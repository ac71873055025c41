import json
import os
import subprocess
import sys

import onnx_ir as ir
import pytest

from helpers import ROOT, build, needs_extensions, write_json


@pytest.mark.slow
def test_olives_calibrated_pass_runs_on_the_graphs_named(tmp_path, random_whisper):
    step = {"type": "OnnxStaticQuantization", "data_config": "few", "graphs": ["encoder"]}
    few = [{"name": "few", "load_dataset_config": {"max_samples": 1}}]
    _, package = build(tmp_path, random_whisper, "OnnxConversion", "FoldPadding", step, data_configs=few)
    quantised = [
        any("Quantize" in node.op_type for node in ir.load(package / f"{role}.onnx").graph)
        for role in ("encoder", "decoder")
    ]
    assert quantised == [True, False]


@pytest.mark.slow
def test_the_options_of_olives_passes_are_checked_up_front(cli):
    assert 'Did you mean "bits"?' in cli("validate", "whisper_onnx_int8.json", "--set", "passes.quantize.bitz=4").err


@pytest.mark.slow
@needs_extensions
def test_olive_run_uses_our_two_passes(tmp_path, random_whisper):
    config = subprocess.run([sys.executable, "-m", "stt_passes.olive.package_config"], capture_output=True, check=True)
    (tmp_path / "package_config.json").write_bytes(config.stdout)
    workflow = json.loads((ROOT / "docs/examples/olive_run.json").read_text("utf-8"))
    workflow["input_model"]["model_path"] = random_whisper
    command = [sys.executable, "-m", "olive", "run", "--config", write_json(tmp_path / "w.json", workflow)]
    subprocess.run(
        [*command, "--package-config", "package_config.json"], cwd=tmp_path, env=os.environ | {"CI": "true"}, check=True
    )
    (made,) = (tmp_path / "olive-out").rglob("*.onnx")
    assert (ir.load(made).graph.inputs[0].name, ir.load(made).graph.outputs[0].name) == ("audio_stream", "text")
