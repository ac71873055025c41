"""Pinning any graph, and `inspect`."""

import json

import numpy as np
import pytest
import torch

import stt_workflows
from helpers import build, pinned, write_json
from random_models import Crnn, export


def assert_matches(runner, model, batch, width):
    image = np.random.default_rng(batch).normal(size=(batch, 1, 8, width)).astype(np.float32)
    with torch.no_grad():
        assert runner.run(image)["logits"] == pytest.approx(model(torch.from_numpy(image)).numpy(), abs=1e-4)


@pytest.mark.parametrize("recurrent", [torch.nn.LSTM, torch.nn.GRU])
def test_a_crnn_exported_at_batch_1_runs_any_batch(tmp_path, recurrent):
    model = Crnn(recurrent)
    path = export(model, torch.zeros(1, 1, 8, 20), tmp_path / "crnn.onnx", "image")
    runner = stt_workflows.load(build(tmp_path, path, "OpenVINOConversion", pinned(batch=[1, 2, 4]))[1])
    for batch in range(1, 10):
        assert_matches(runner, model, batch, 20)


def test_a_batch_first_network_is_repaired_too(tmp_path):
    class BatchFirst(Crnn):
        def forward(self, image):
            return super().forward(image).transpose(0, 1)

    path = export(model := BatchFirst(), torch.zeros(1, 1, 8, 20), tmp_path / "crnn.onnx", "image")
    assert_matches(stt_workflows.load(build(tmp_path, path, "OpenVINOConversion", pinned(batch=[2]))[1]), model, 3, 20)


def test_a_bidirectional_layer_does_not_read_the_padding(tmp_path):
    path = export(model := Crnn(), torch.zeros(1, 1, 8, 20), tmp_path / "crnn.onnx", "image", {3: "width"})
    agreement = {
        "name": "same",
        "type": "agreement",
        "sub_types": [{"name": "difference_from_input", "goal": {"type": "threshold", "value": 1e-4}}],
    }
    report, package = build(
        tmp_path,
        path,
        "OpenVINOConversion",
        pinned(batch=[1, 2], width=[16, 40]),
        evaluators={"e": {"metrics": [agreement]}},
    )
    assert [goal.verdict for goal in report.goals] == ["met"]
    assert report.results[-1].latency_ms["avg"] > 0
    runner = stt_workflows.load(package)
    for width in (6, 16, 23, 38):
        assert_matches(runner, model, 3, width)
    with pytest.raises(stt_workflows.InputError, match="width is 100, and the largest that is pinned is 40"):
        runner.run(np.zeros((1, 1, 8, 100)))
    with pytest.raises(stt_workflows.InputError, match="It should be"):
        runner.run(np.zeros((1, 9)))


@pytest.fixture
def normalising(tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv1d(2, 3, 1), torch.nn.InstanceNorm1d(3))
    return export(model, torch.zeros(1, 2, 30), tmp_path / "norm.onnx", "x", {2: "time"})


def test_padding_that_cannot_be_hidden_is_measured_and_then_refused_unless_it_is_allowed(tmp_path, normalising):
    report, package = build(tmp_path, normalising, "OpenVINOConversion", pinned(time=[50]))
    assert report.passes[-1].notes["difference_when_padded"] > 0.01
    assert "Padding is not harmless" in report.warnings[0]
    assert stt_workflows.load(package).run(np.ones((1, 2, 50)))["logits"].shape == (1, 3, 50)
    with pytest.raises(stt_workflows.InputError, match="takes only 50"):
        stt_workflows.load(package).run(np.ones((1, 2, 40)))
    build(tmp_path, normalising, "OpenVINOConversion", pinned(time=[50]) | {"allow_inexact_padding": True})
    assert stt_workflows.load(package).run(np.ones((1, 2, 40)))["logits"].shape == (1, 3, 40)


def test_inspect_ends_with_a_workflow_that_fixes_the_model(cli, tmp_path, normalising):
    told = cli("inspect", normalising, "--device", "npu").out
    assert 'dynamic: "time", from the input x[2]' in told
    write_json(tmp_path / "fix.json", json.loads(told[told.index("\n{") :]))
    assert cli("run", "fix.json").status == 0
    assert "Every shape is static" in cli("inspect", "out/model", "--device", "cpu").out


@pytest.mark.parametrize(
    ("shape", "kind", "is_whisper"),
    [
        ((80, 3000), None, True),
        ((7, 160), None, False),
        ((80, 3000), "speech_to_text", False),
        ((8, 9), "whisper", True),
    ],
)
def test_inspect_calls_only_a_whisper_a_whisper(cli, tmp_path, shape, kind, is_whisper):
    options = {"input_names": ["input_features"], "dynamic_axes": {"input_features": {0: "batch"}}, "dynamo": False}
    torch.onnx.export(torch.nn.ReLU(), torch.zeros(1, *shape), tmp_path / "encoder.onnx", **options)
    if kind:
        write_json(tmp_path / "config.json", {"model_type": kind})
    assert ("This is Whisper" in cli("inspect", "encoder.onnx", "--device", "cpu").out) == is_whisper


def test_validate_knows_the_dimensions_of_a_graph_file(cli, tmp_path, normalising):
    passes = {"convert": {"type": "OpenVINOConversion"}, "pin": pinned(tme=[8])}
    write_json(tmp_path / "w.json", {"input_model": {"model_path": normalising}, "passes": passes})
    assert 'no dimension "tme" to pin. Did you mean "time"?' in cli("validate", "w.json").err
