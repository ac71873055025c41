"""Export, folding, quantisation and pinning keep Whisper's results."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import transformers

import stt_workflows
from helpers import TINY, build, pinned, wer
from random_models import save_whisper
from stt_workflows.data.audio import read_audio
from stt_workflows.data.segmentation import Chunk
from stt_workflows.model.checkpoint import Checkpoint
from stt_workflows.model.folder import Model
from stt_workflows.runtime.backends.openvino import read_graph

QUANTISE = {"type": "OpenVINOQuantization", "data_config": "sample", "subset_size": 2}


def test_in_f32_and_unfolded_the_static_model_gives_transformers_tokens(tmp_path, clips):
    _, package = build(tmp_path, TINY, "OnnxConversion", "OpenVINOConversion", "OpenVINOIoUpdate")
    family = stt_workflows.load(package).family
    reference = transformers.WhisperForConditionalGeneration.from_pretrained(TINY)
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(TINY)
    for clip, beams in zip(clips, (1, 1, 3), strict=False):
        samples = read_audio(clip.audio)
        features = extractor(samples, sampling_rate=16_000, return_tensors="pt").input_features
        expected = reference.generate(features, language="en", num_beams=beams)[0].tolist()
        decoding = family.decoding(stt_workflows.runtime.family.Request("en", "transcribe", beams=beams))
        whole = range(len(samples))
        assert list(family.engine.decode([Chunk(samples, 0, whole, whole)], decoding)[0].tokens) == expected


def test_128_mel_bins_and_fewer_decoder_layers_pass_through_the_chain(tmp_path, clips):
    checkpoint = save_whisper(tmp_path / "checkpoint", num_mel_bins=128, encoder_layers=3, decoder_layers=2)
    report, package = build(
        tmp_path, checkpoint, "OnnxConversion", "OpenVINOConversion", "FoldPadding", QUANTISE, pinned(positions=[384])
    )
    assert report.passes[0].notes["difference_from_input"] < 1e-4
    assert Model.open(package).graphs("encoder")[0].inputs["features"].shape == (1, 128, 768)
    assert stt_workflows.load(package).transcribe(clips[1].audio, language="en").duration == pytest.approx(2, abs=0.1)


def test_an_english_only_model_passes_through_the_chain(tmp_path, clips):
    try:
        checkpoint = Checkpoint.find(f"{TINY}.en", revision="87c7102498dcde7456f24cfd30239ca606ed9063")
        checkpoint.weight_files()
    except stt_workflows.InputError as error:  # a mirror of the Hub may hold only the multilingual models
        pytest.skip(f"needs whisper-tiny.en: {error}")
    weights_only = {"type": "OpenVINOQuantization", "activations": False}
    _, package = build(
        tmp_path,
        checkpoint.folder,
        "OnnxConversion",
        "OpenVINOConversion",
        "FoldPadding",
        weights_only,
        pinned(positions=[384]),
    )
    model = stt_workflows.load(package)
    assert wer(clips[1].reference, model.transcribe(clips[1].audio).text) == 0
    with pytest.raises(stt_workflows.InputError, match='no language "de"'):
        model.transcribe(clips[1].audio, language="de")


def test_every_graph_is_static_and_the_weights_are_stored_once(npu_run):
    model = Model.open(npu_run / "model")
    assert not any(read_graph(model, graph).is_dynamic() for graph in model.manifest.graphs)
    assert {graph.weights for graph in model.manifest.graphs} == {"weights.bin"}
    assert model.path("weights.bin").stat().st_size < 1.25 * 37.8e6  # whisper-tiny's parameters


def test_the_report_says_what_ran_where(npu_run):
    report = json.loads((npu_run / "report.json").read_text("utf-8"))
    baseline, delivered = report["results"]
    assert (baseline["model"], delivered["delivered"], delivered["synthetic"]) == ("input", True, True)
    assert delivered["wer"] <= baseline["wer"] + 0.06
    assert int(report["passes"][-1]["notes"]["largest_activation"].split()[0]) < np.finfo(np.float16).max
    if delivered["device"] != "npu":
        assert "It runs on the CPU, its fallback" in (npu_run / "report.md").read_text("utf-8")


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
    from stt_workflows.runtime.backends import openvino

    monkeypatch.setenv("STT_WORKFLOWS_NPU_ON_CPU", "1")
    monkeypatch.setattr(openvino, "_NPU_ON_CPU_PROPERTIES", {"NO_SUCH_PROPERTY": "1"})
    model = stt_workflows.load(npu_run / "model")
    assert wer(clips[1].reference, model.transcribe(clips[1].audio).text) == 0
    assert "did not compile for the NPU" in model.fallback_reason


def test_quantisation_steered_by_wer_keeps_its_promise(tmp_path, clips):
    steered = QUANTISE | {"type": "OpenVINOQuantizationWithAccuracy", "subset_size": 4, "max_drop": 0.1}
    report, package = build(tmp_path, TINY, "OnnxConversion", "OpenVINOConversion", "FoldPadding", steered)
    first, *_, last = report.passes[-1].notes["wer_of_each_trial"]
    assert last <= first + 0.1
    assert report.passes[-1].notes["quantised_activations"] > 0
    assert wer(clips[1].reference, stt_workflows.load(package).transcribe(clips[1].audio).text) == 0


def test_intels_compiler_accepts_the_graphs(tmp_path, random_whisper, shared, monkeypatch):
    monkeypatch.setenv("STT_WORKFLOWS_NPU_PYTHON", str(shared / "npu/npu-python"))
    passes = [
        "OnnxConversion",
        "OpenVINOConversion",
        "FoldPadding",
        QUANTISE,
        pinned(positions=[256], tokens=[1]),
        "OpenVINONpuCompile",
    ]
    report, _ = build(tmp_path, random_whisper, *passes)
    assert [(each.ok, each.estimated_ms > 0) for each in report.npu_compilation] == [(True, True)] * 3
