"""Speaker encoders through their passes and into a package, with tiny random models."""

import json

import numpy as np
import onnx_ir as ir
import pytest
import torch
from safetensors.torch import save_file
from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

import stt_workflows
from helpers import RATE, SPOKEN, build, write_json
from stt_families.building.onnx_builder import FLOAT, GraphBuilder
from stt_families.ge2e.building.checkpoint import mel_filters
from stt_families.ge2e.features import mel_power
from stt_families.wespeaker.features import filter_banks
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.building.runs.chain.running import Chain
from stt_workflows.building.workflow.loading import Step
from stt_workflows.building.workflow.registry import find_pass
from stt_workflows.loading.packages import load_model
from stt_workflows.model.manifest import CPU
from stt_workflows.plugin import Manifest, Model, Source, relative_difference

EXPORT = {"type": "OnnxConversion"}
CONVERT = {"type": "OpenVINOConversion"}
INT8 = {"type": "OpenVINOQuantization", "activations": False}


@pytest.fixture(scope="module")
def speech():
    return read_audio(SPOKEN)


def save_wespeaker(path, bins=80, rows="B"):
    g = GraphBuilder("toy", 17)
    weight = np.random.default_rng(0).normal(size=(bins, 16)).astype(np.float32)
    hidden = g.op("Relu", g.op("MatMul", g.input("feats", FLOAT, rows, "T", bins), weight))
    g.output("embs", g.op("ReduceMean", hidden, axes=[1], keepdims=0), rows, 16)
    path.parent.mkdir(exist_ok=True)
    ir.save(g.model(), path)
    return path


def test_wespeakers_features_are_kaldis(speech):
    filters = mel_filter_bank(257, 80, 20, 8000, RATE, mel_scale="kaldi", triangularize_in_mel_space=True)
    window = window_function(400, "hamming", periodic=False)
    kaldi = {"center": False, "preemphasis": 0.97, "remove_dc_offset": True, "mel_floor": 2.0**-23, "log_mel": "log"}
    expected = spectrogram(speech * 32768, window, 400, 160, 512, power=2, mel_filters=filters, **kaldi).T
    assert filter_banks(speech) == pytest.approx(expected - expected.mean(axis=0), abs=2e-3)


def test_ge2es_features_are_mel_power_at_one_loudness(speech):
    speech = np.resize(speech, 2 * RATE)
    levelled = speech * 10 ** (-24 / 20) / np.sqrt(np.mean(speech**2))
    options = {"power": 2, "pad_mode": "constant", "mel_filters": mel_filters(40)}
    expected = spectrogram(levelled, window_function(400, "hann"), 400, 160, **options).T
    assert relative_difference(expected, mel_power(speech / 50, mel_filters(40))) < 1e-4


def test_ge2e_gives_what_pytorchs_lstm_does_after_every_pass(tmp_path, speech):
    torch.manual_seed(0)
    layers = torch.nn.ModuleDict({"lstm": torch.nn.LSTM(40, 64, 2), "linear": torch.nn.Linear(64, 32)})
    save_file({name: 3 * each for name, each in layers.state_dict().items()}, tmp_path / "model.safetensors")
    source = Source(name="toy", sha256="")
    manifest = Manifest(family="ge2e", format="pytorch", settings={"layers": 2, "width": 64}, source=source)
    checkpoint = Model(tmp_path, manifest)
    clips = [np.resize(speech[start:], length) for start, length in ((0, 3000), (900, 30_000), (4000, 20_000))]
    expected = load_model(checkpoint, CPU, 1).embed(clips)
    entries = [EXPORT, CONVERT, INT8, {"type": "OpenVINOPinShapes", "sizes": {"rows": [2]}}]
    steps = [
        Step(each["type"], each["type"], find_pass(each)(**{k: v for k, v in each.items() if k != "type"}))
        for each in entries
    ]
    for stage in Chain(Cache(tmp_path / "cache"), {}, 1).run(checkpoint, steps):
        encoder = load_model(stage.model, CPU, 1)
        assert relative_difference(expected, encoder.embed(clips)) < stage.model.tolerance / 2
    assert encoder.placement.runtime.startswith("native kernels")


@pytest.mark.parametrize(
    ("rows", "passes"), [("B", [EXPORT, CONVERT, {"type": "OpenVINOPinShapes"}]), (1, [])], ids=["pinned", "as it is"]
)
def test_a_package_carries_a_users_own_encoder_with_its_licence(tmp_path, random_parakeet, cli, rows, passes):
    own = {"model_path": save_wespeaker(tmp_path / "own/voices.onnx", rows=rows), "licence": "mit", "separation": 0.5}
    own["passes"] = {f"p{number}": each for number, each in enumerate(passes)}
    _, package = build(tmp_path, random_parakeet, EXPORT, speaker_model=own)
    assert "The weights come from voices.onnx" in (package / "NOTICE.md").read_text("utf-8")
    assert "Permission is hereby granted" in (package / "licences/speakers-mit.txt").read_text("utf-8")
    assert ("openvino" in (package / "requirements.txt").read_text("utf-8")) == bool(passes)
    model = stt_workflows.load(package)
    assert model.speaker_encoder().thresholds.separation == 0.5
    labelled = model.transcribe(SPOKEN, speakers="auto")
    assert labelled.segments[0].speaker == "A"
    assert labelled.text == model.transcribe(SPOKEN).text

    manifest = json.loads((package / "speakers/model.json").read_text("utf-8"))
    graph = package / "speakers" / manifest["graphs"][0]["file"]
    graph.write_bytes(graph.read_bytes()[::-1])
    for command in (["verify", package], ["transcribe", package, SPOKEN, "--speakers", "auto"]):
        outcome = cli(*command)
        assert (outcome.status, f"{graph.name}: damaged" in outcome.err) == (2, True)


def test_a_package_for_a_gpu_needs_no_second_onnx_runtime_for_its_encoder(tmp_path, random_parakeet):
    gpu = {"device": "gpu", "execution_providers": ["CUDAExecutionProvider"]}
    own = {"model_path": save_wespeaker(tmp_path / "own/voices.onnx")}
    _, package = build(tmp_path, random_parakeet, EXPORT, speaker_model=own, systems={"s": {"accelerators": [gpu]}})
    lines = (package / "requirements.txt").read_text("utf-8").splitlines()
    assert [line[:15] for line in lines if line.startswith("onnxruntime")] == ["onnxruntime-gpu"]


def test_an_encoder_on_the_hub_is_taken_with_its_cards_licence(tmp_path, random_parakeet, monkeypatch):
    snapshot = save_wespeaker(tmp_path / "0123abc/model.onnx").parent
    (snapshot / "README.md").write_text("---\nlicense: cc-by-4.0\n---\n")
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: snapshot)
    _, package = build(tmp_path, random_parakeet, EXPORT, speaker_model={"model_path": "some/voices"})
    assert "huggingface.co/some/voices/tree/0123abc" in (package / "NOTICE.md").read_text("utf-8")
    assert (package / "licences/speakers-cc-by-4.0.txt").is_file()


def test_without_a_network_the_package_is_built_and_says_what_it_lacks(tmp_path, random_parakeet):
    keys = {"speaker_model": {"model_path": "resemblyzer"}, "cache_dir": "cache"}
    report, package = build(tmp_path, random_parakeet, EXPORT, **keys)
    assert any("the package has no speaker encoder" in each for each in report.warnings)
    assert not (package / "speakers").exists()


@pytest.mark.parametrize(
    ("speaker_model", "message"),
    [
        ({"model_path": "resemblizer"}, 'Did you mean "resemblyzer"'),
        ({"model_path": "resemblyzer", "revision": "main"}, "speaker_model.revision"),
        ({"model_path": "absent.onnx"}, "does not exist"),
        ({"model_path": "own/wide.onnx"}, "no speaker encoder in WeSpeaker's layout"),
        ({"model_path": "own/"}, "name one of the files"),
        ({"model_path": "own/", "file": "voices.onnx", "passes": {"a": CONVERT}, "separation": 0}, "separation"),
        ({"model_path": "own/voices.onnx", "passes": {"a": {"type": "FoldPadding"}}}, "$.speaker_model.passes.a"),
        ({"model_path": "a", "passes": {"a": EXPORT, "b": INT8}}, "$.speaker_model.passes.b: it takes an OpenVINO"),
        ({"model_path": "a", "passes": {"a": INT8 | {"data_config": "d"}}}, "is not calibrated"),
        ({"model_path": "a", "passes": {"a": CONVERT | {"optional": True}}}, "cannot be searched"),
    ],
)
def test_a_mistake_is_found_before_the_long_work(tmp_path, cli, speaker_model, message):
    save_wespeaker(tmp_path / "own/voices.onnx")
    save_wespeaker(tmp_path / "own/wide.onnx", bins=128)
    workflow = {"input_model": {"model_path": "a/b"}, "passes": {"a": EXPORT}, "evaluator": None}
    outcome = cli("run", write_json(tmp_path / "w.json", workflow | {"speaker_model": speaker_model}))
    assert outcome.status == 2
    assert message in outcome.err
