"""Pinning in ONNX, for every family, and fp16 arithmetic."""

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import pytest
import torch
import transformers

import stt_workflows
from helpers import RATE, SPOKEN, build, onnx_pinned, pinned, whole
from random_models import Crnn, export, save_ctc, save_whisper
from references import ctc_logits, whisper_logits
from stt_families.building.onnx_builder import FLOAT
from stt_families.building.onnx_layers import Layers
from stt_passes.calibration import recorded_feeds
from stt_passes.onnx import fp16_graphs
from stt_passes.onnx.int8_graphs import quantise
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.runs.chain.input_model import open_checkpoint
from stt_workflows.loading.packages import load_model
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU
from stt_workflows.plugin import PassContext, find_backend, read_onnx, relative_difference

TOKENS = [257, 258, 261, 265, 70, 71]


def static_only(package):
    """Loaded so that the static graphs themselves run, as on an NPU. Every value in them must have a fixed shape."""
    model = Model.open(package)
    for graph in model.manifest.graphs:
        assert all(value.shape.is_static() for node in read_onnx(model, graph).graph for value in node.outputs)
    model.changed(graphs=tuple(graph.changed(unpinned=None) for graph in model.manifest.graphs)).save_manifest()
    return stt_workflows.load(package)


def test_whisper_is_pinned_with_its_weights_stored_once_and_one_session_a_role_on_the_cpu(tmp_path, random_whisper):
    _, package = build(tmp_path, random_whisper, "OnnxConversion", "FoldPadding", onnx_pinned(positions=[256, 1500]))
    model, speech = stt_workflows.load(package), read_audio(SPOKEN)
    for samples in (speech, np.resize(speech, 29 * RATE)):
        model.forced_logits(whole(samples), TOKENS)
    assert (len(model.placement.compiled), len(set(model.placement.compiled.values()))) == (7, 3)
    assert (package / "weights.bin").stat().st_size < 1.6 * (random_whisper / "model.safetensors").stat().st_size
    found = static_only(package).forced_logits(whole(samples), TOKENS)
    assert relative_difference(whisper_logits(random_whisper, samples, TOKENS), found) < 1e-3


@pytest.mark.parametrize(("kind", "large"), [("wav2vec2", False), pytest.param("wavlm", True, marks=pytest.mark.slow)])
def test_a_ctc_model_is_pinned(tmp_path, clips, kind, large):
    reference, speech = save_ctc(tmp_path / "checkpoint", kind, large), read_audio(clips[0].audio)[:20_000]
    _, package = build(tmp_path, tmp_path / "checkpoint", "OnnxConversion", "OnnxFitFp16", onnx_pinned(seconds=[1, 2]))
    assert relative_difference(ctc_logits(reference, speech), static_only(package).logits(whole(speech))) < 1e-3


@pytest.mark.slow
def test_parakeet_is_pinned(tmp_path, random_parakeet):
    report, package = build(tmp_path, random_parakeet, "OnnxConversion", "OnnxFitFp16", onnx_pinned(seconds=[3]))
    expected = load_model(open_checkpoint(str(random_parakeet)), CPU, 1).probe()
    assert relative_difference(expected, static_only(package).probe()) < 1e-3
    assert report.passes[1].notes["difference_in_fp16"] > 0


@pytest.mark.slow
def test_a_plain_graph_is_pinned_and_a_baked_size_is_refused(tmp_path):
    network = torch.nn.Sequential(torch.nn.Conv1d(2, 3, 4, stride=2), torch.nn.ReLU())
    path = export(network, torch.zeros(1, 2, 20), tmp_path / "net.onnx", "x", {0: "batch", 2: "length"})
    report, package = build(tmp_path, path, onnx_pinned(batch=[1, 2], length=[16, 40]))
    given = np.random.default_rng(0).normal(size=(3, 2, 27)).astype(np.float32)
    expected = network(torch.from_numpy(given)).detach().numpy()
    assert (static_only(package).run(given)["logits"], report.warnings) == (pytest.approx(expected, abs=1e-5), [])
    path = export(Crnn(), torch.zeros(1, 1, 8, 20), tmp_path / "crnn.onnx", "image", {3: "width"})
    with pytest.raises(stt_workflows.InputError, match=r"fixed image at .*OpenVINOPinShapes repairs"):
        build(tmp_path, path, onnx_pinned(batch=[2], width=[20]))
    report, _ = build(tmp_path, path, onnx_pinned(width=[20]))
    assert "Padding is not harmless" in report.warnings[0]


@pytest.fixture(scope="module")
def loud_whisper(tmp_path_factory):
    """One channel of its encoder's residual stream holds 800, as whisper-small's does."""
    folder = save_whisper(tmp_path_factory.mktemp("loud"))
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    model.model.encoder.layers[0].fc2.bias.data[3] = 800
    model.save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_a_variance_beyond_fp16_is_found_and_then_kept_in_range(tmp_path, loud_whisper):
    static = ("OpenVINOConversion", "FoldPadding", {"type": "OpenVINOQuantization", "activations": False})
    static += (pinned(positions=[256], tokens=[1]), "OpenVINONpuCompile")
    with pytest.raises(stt_workflows.WorkError, match=r"squares a value of 77.*OnnxFitFp16"):
        build(tmp_path, loud_whisper, "OnnxConversion", *static)
    report, package = build(tmp_path, loud_whisper, "OnnxConversion", "OnnxFitFp16", *static)
    assert not any("fp16" in each for each in report.warnings)
    assert (len(report.passes[1].notes["rescaled_for_fp16"]), report.passes[1].notes["difference_in_fp16"] < 0.01) == (
        3,
        True,
    )
    model, speech = stt_workflows.load(package), read_audio(SPOKEN)
    found = model.forced_logits(whole(speech), TOKENS)
    assert relative_difference(whisper_logits(loud_whisper, speech, TOKENS), found) < 0.05
    assert ("native" in model.placement.runtime) == bool(find_backend("openvino.cpu").devices("cpu"))


@pytest.mark.slow
def test_the_run_in_fp16_really_overflows_without_the_rescaling(tmp_path, loud_whisper, monkeypatch):
    monkeypatch.setattr(fp16_graphs, "_SAFE_DEVIATION", 1e9)
    with pytest.raises(stt_workflows.WorkError, match="in fp16 its logits move by"):
        build(tmp_path, loud_whisper, "OnnxConversion", "OnnxFitFp16", cache_dir="own")


@pytest.mark.slow
def test_a_decoders_rare_prompt_step_is_among_its_calibration_inputs(tmp_path, random_whisper):
    model = Model.open(build(tmp_path, random_whisper, "OnnxConversion")[1])
    data = Dataset.load("sample", DataSource(max_samples=2), "calibration")
    feeds = recorded_feeds(model, PassContext(tmp_path, data=data), 2)["decoder.onnx"]
    assert sorted(each["tokens"].shape[1] for each in feeds) == [1, 4]


def test_a_value_beyond_fp16_fails_with_its_node(tmp_path):
    text = """<ir_version: 10, opset_import: ["" : 18]>
        g (float[1, 64] x) => (float[1, 64] y) <float big = {1e6}> { [scaled] s = Mul(x, big)  y = Div(s, big) }"""
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "big.onnx")
    with pytest.raises(stt_workflows.WorkError, match=r"scaled reaches 9\d{5}, beyond fp16"):
        build(tmp_path, path, "OnnxFitFp16")


def one_layer(weights, bias=None):
    g = Layers("layer", 17, {})
    g.output("logits", g.affine(g.input("x", FLOAT, "rows", weights.shape[1]), "w", weights, bias), "rows", "classes")
    return g.model()


def quantised_output(model, with_one_scale, x):
    quantise(model, with_one_scale)
    return onnxruntime.InferenceSession(ir.to_proto(model).SerializeToString()).run(["logits"], {"x": x})[0]


@pytest.mark.parametrize("with_one_scale", [{"w.weight"}, set()], ids=["one scale", "blocks"])
def test_an_int8_layer_is_close_even_with_the_largest_values(with_one_scale):
    """Those would overflow on a processor without VNNI, if the weights had all 8 bits."""
    random = np.random.default_rng(0)
    weights = random.standard_normal((50, 200), np.float32)
    x = random.uniform(-1, 1, (9, 200)).astype(np.float32)
    bias = random.standard_normal(50, np.float32) * 10
    weights[0] = x[0] = 1
    model = one_layer(weights, bias)
    assert relative_difference(x @ weights.T + bias, quantised_output(model, with_one_scale, x)) < 0.02
    signed = [each.const_value.numpy() for each in model.graph.initializers.values() if each.dtype == ir.DataType.INT8]
    assert all(np.abs(each).max() <= 63 for each in signed)


def test_a_large_vocabularys_likeliest_tokens_get_the_scores_of_8_bits():
    random = np.random.default_rng(0)
    weights = random.standard_normal((2**14, 128), np.float32) + random.standard_normal(128, np.float32)
    x = random.standard_normal((20, 128), np.float32)
    expected = x @ weights.T
    error = np.abs(quantised_output(one_layer(weights), set(), x) - expected)
    of_the_best = np.take_along_axis(error, np.argsort(expected)[:, -3:], axis=1)
    assert of_the_best.max() < 0.5 < error.mean()


def test_only_a_layer_with_outliers_is_spared_the_single_scale(tmp_path):
    """One channel of a feed-forward network is huge, and the next layer takes no notice of it."""
    checkpoint = save_whisper(tmp_path / "outliers", encoder_ffn_dim=1024)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
    layer = model.model.encoder.layers[1]
    with torch.no_grad():
        layer.fc1.bias[0] = 1000
        layer.fc2.weight[:, 0] = 0
    model.save_pretrained(checkpoint)
    speech = read_audio(SPOKEN)
    expected = whisper_logits(checkpoint, speech, [257, 70])

    def outcome(name, **options):
        quantisation = {"type": "OnnxInt8Quantization", "data_config": "sample", "subset_size": 1} | options
        report, package = build(tmp_path / name, checkpoint, "OnnxConversion", quantisation)
        found = stt_workflows.load(package).forced_logits(whole(speech), [257, 70])
        return report.passes[-1].notes["layers_with_one_scale"], relative_difference(expected, found)

    layers, error = outcome("usual")
    all_layers, error_with_all = outcome("careless", largest_error=100)
    assert (layers, all_layers) == ("13 of 14", "14 of 14")
    assert error < 0.6 * error_with_all
