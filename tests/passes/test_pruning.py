"""Pruning, with tiny random models. Their calibration speech is the sample's, under another name."""

import json

import numpy as np
import onnx_ir as ir
import pytest
import torch

import stt_workflows
from helpers import RATE, build, whole, write_wav
from stt_passes.pruning.encoder_pruner import neurons_to_keep
from stt_passes.pruning.networks import feed_forward_networks
from stt_passes.pruning.surgeon import Statistics
from stt_passes.pruning.torch_graph import TorchGraph
from stt_passes.pruning.variations import varied
from stt_workflows import InputError
from stt_workflows.audio.reading import read_audio
from stt_workflows.plugin import Model, read_onnx, relative_difference

PRUNE = {"type": "OnnxPruning", "data_config": "own", "strength": 0.25, "min_minutes": 0.3, "max_positions": 6000}
INT8 = ("OpenVINOConversion", {"type": "OpenVINOQuantization", "activations": False})


def calibration(folder, clips, languages):
    folder.mkdir(parents=True, exist_ok=True)
    rows = [{"audio_filepath": str(clip.audio), "language": each} for clip, each in zip(clips, languages, strict=False)]
    (folder / "own.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return {"data_configs": [{"name": "own", "load_dataset_config": {"data_name": str(folder / "own.jsonl")}}]}


@pytest.fixture(scope="module", params=["parakeet", "whisper"])
def checkpoint(request):
    return request.getfixturevalue(f"random_{request.param}")


@pytest.fixture(scope="module")
def exported(once, checkpoint):
    return once(f"{checkpoint.name}-unpruned", lambda folder: build(folder, checkpoint, "OnnxConversion")) / "out/model"


@pytest.fixture(scope="module")
def pruned(once, checkpoint, clips):
    def make(folder):
        build(folder, checkpoint, "OnnxConversion", PRUNE, **calibration(folder, clips, ["en"] * 8))

    return once(f"{checkpoint.name}-pruned", make) / "out/model"


def encoder_of(package):
    model = Model.open(package)
    return read_onnx(model, model.graphs(model.family.audio_role)[0])


def encoded(graph, feeds):
    runner = TorchGraph(graph)
    values = runner.start(feeds)
    runner.run([[values]], 0, len(runner.nodes))
    return values[graph.outputs[0]].numpy()


@pytest.fixture
def feeds(exported, clips):
    return stt_workflows.load(exported).audio_feeds(whole(read_audio(clips[20].audio)[: 2 * RATE]))


def test_pytorch_runs_the_encoder_as_onnx_runtime_does(exported, feeds):
    import onnxruntime

    model = Model.open(exported)
    session = onnxruntime.InferenceSession(model.path(model.graphs(model.family.audio_role)[0].file))
    assert relative_difference(session.run(None, feeds)[0], encoded(encoder_of(exported).graph, feeds)) < 0.03


def test_the_share_of_neurons_goes(exported, pruned):
    before, after = (feed_forward_networks(encoder_of(each).graph) for each in (exported, pruned))
    assert len(before) == len(after) >= 2
    assert sum(each.neurons for each in after) == pytest.approx(0.75 * sum(each.neurons for each in before), rel=0.03)


def test_it_is_nearer_the_original_than_dropping_the_smallest_neurons(exported, pruned, feeds):
    graph = encoder_of(exported).graph
    expected = encoded(graph, feeds)
    for network in feed_forward_networks(graph):
        weights = torch.tensor(network.contract.weights.const_value.numpy())
        largest = weights.norm(dim=1).argsort()[network.neurons // 4 :]
        network.keep(largest, weights[largest])
    found = encoded(encoder_of(pruned).graph, feeds)
    assert relative_difference(expected, found) < 0.8 * relative_difference(expected, encoded(graph, feeds))


def test_the_package_refuses_the_languages_that_it_was_not_fitted_on(pruned, clips):
    model = stt_workflows.load(pruned)
    assert list(model.model.family.languages(model.model)) == ["en"]
    with pytest.raises(InputError, match='no language "ru"'):
        model.transcribe(clips[0].audio, language="ru")


def test_the_kernels_run_it_and_a_language_with_little_speech_is_left_out(random_parakeet, clips, tmp_path, caplog):
    data = calibration(tmp_path, clips, ["en"] + ["ru"] * 8)
    build(tmp_path, random_parakeet, "OnnxConversion", PRUNE, *INT8, **data)
    model = stt_workflows.load(tmp_path / "out/model")
    model.transcribe(clips[0].audio)
    assert model.settings.languages == ("ru",)
    assert model.placement.runtime.startswith("native kernels")
    assert 'will not know "en"' in caplog.text


def test_a_language_that_would_hardly_be_fitted_is_not_listed(random_parakeet, clips, tmp_path):
    hasty = PRUNE | {"max_positions": 1}
    with pytest.raises(InputError, match="max_positions leaves room for only"):
        build(tmp_path, random_parakeet, "OnnxConversion", hasty, **calibration(tmp_path, clips, ["en", "ru"] * 8))


def test_it_is_not_measured_on_a_language_that_it_has_lost(random_parakeet, clips, tmp_path):
    (own,) = calibration(tmp_path, clips, ["ru"] * 8)["data_configs"]
    metric = {"name": "accuracy", "type": "accuracy", "data_config": "sample", "sub_types": [{"name": "wer"}]}
    keys = {"data_configs": [own, {"name": "sample"}], "evaluators": {"speech": {"metrics": [metric]}}}
    with pytest.raises(InputError, match="has speech in en, and the passes have left the model only ru"):
        build(tmp_path, random_parakeet, "OnnxConversion", PRUNE, evaluator="speech", **keys)


def test_speech_whose_language_cannot_be_told_is_refused(random_parakeet, clips, tmp_path):
    with pytest.raises(InputError, match="give each recording's language"):
        build(tmp_path, random_parakeet, "OnnxConversion", PRUNE, **calibration(tmp_path, clips, [None] * 8))


def test_the_shipped_workflow_refuses_synthetic_speech_before_any_download(tmp_path):
    with pytest.raises(InputError, match=r"synthetic sample.*--calibration"):
        stt_workflows.run("parakeet_pruned.json", output_dir=tmp_path)


def test_copies_of_one_recording_are_not_more_speech(clips, tmp_path):
    (tmp_path / "calls").mkdir()
    for copy in range(6):
        write_wav(tmp_path / f"calls/{copy}.wav", read_audio(clips[-1].audio)[: 114 * RATE])
    with pytest.raises(InputError, match=r"needs 10 minutes of speech, and there are only 1\.9"):
        stt_workflows.run("parakeet_pruned.json", calibration=tmp_path / "calls", output_dir=tmp_path / "out")


def test_silence_is_not_speech(random_parakeet, tmp_path, clips):
    write_wav(tmp_path / "quiet.wav", np.zeros(60 * RATE, np.float32))
    quiet = [type(clips[0])("quiet", "", tmp_path / "quiet.wav")]
    with pytest.raises(InputError, match=r'0\.0 minutes of "en"'):
        build(tmp_path, random_parakeet, "OnnxConversion", PRUNE, **calibration(tmp_path, quiet, ["en"]))


def test_a_neuron_that_repeats_another_goes_first_and_is_not_missed():
    generator = torch.Generator().manual_seed(0)
    activations = torch.randn(2000, 8, generator=generator)
    activations[:, 5] = 2 * activations[:, 1]
    weights = 2 * torch.randn(8, 3, generator=generator).sign()
    weights[[1, 5]] = 3  # by their size, these two would stay
    statistics = Statistics(weights)
    statistics.add(activations)
    fit = statistics.best_fit(7, torch.eye(3))
    assert len({1, 5} & set(fit.neurons.tolist())) == 1
    assert (
        relative_difference((activations @ weights).numpy(), (activations[:, fit.neurons] @ fit.weights).numpy()) < 0.03
    )


def test_the_sensitive_network_keeps_its_neurons_and_none_loses_all():
    cheap, dear = torch.arange(1024.0), 1e6 + torch.arange(1024.0)
    assert neurons_to_keep([cheap, dear], 0.25) == [512, 1024]
    assert neurons_to_keep([cheap, dear], 0.75) == [64, 448]


def test_a_gated_product_is_not_taken_for_a_feed_forward_network():
    def product(x, name):
        return ir.node("MatMul", [x, ir.val(name, const_value=ir.tensor(np.eye(4, dtype=np.float32)))])

    x = ir.val("x")
    value, gate = product(x, "value"), product(x, "gate")
    gated = ir.node("Mul", [value.outputs[0], gate.outputs[0]])
    contract = product(gated.outputs[0], "contract")
    added = ir.node("Add", [x, contract.outputs[0]])
    assert feed_forward_networks(ir.Graph([x], added.outputs, nodes=[value, gate, gated, contract, added])) == []


@pytest.mark.parametrize("length", [1, 300, 3 * RATE])
def test_varied_speech_is_finite_at_any_length(length):
    random = np.random.default_rng(0)
    for speech in (np.zeros(length, np.float32), random.standard_normal(length, np.float32)):
        for _ in range(20):
            samples = varied(speech, speech, random)
            assert samples.dtype == np.float32 and len(samples) > 0 and np.isfinite(samples).all()
