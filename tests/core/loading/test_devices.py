"""A package checks its device, and outlives its faults."""

import json
import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import stt_workflows
from helpers import ROOT, build, install_plug_in, pinned, unzipped, wer, write_manifest
from random_models import CTC_TOKENS, Crnn, export, save_ctc
from references import ctc_text
from stt_workflows import registry
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.evaluation.measuring import ModelProcess, measure
from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator

FAULTY = Accelerator(device="npu", fallback="cpu", backend="faulty")


@pytest.fixture
def fault(tmp_path, monkeypatch):
    """Installs the backend, for child processes too. Call it to name the fault."""
    entry = {"stt_workflows.backends": {"faulty": "faulty_backend:FaultyBackend"}}
    install_plug_in(ROOT / "tests/faulty", "faulty", entry, site := tmp_path / "site")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("STT_WORKFLOWS_CACHE_DIR", str(tmp_path / "cache"))
    registry._all_entry_points.cache_clear()
    registry.installed.cache_clear()
    yield lambda name: monkeypatch.setenv("FAULT", name)
    registry._all_entry_points.cache_clear()
    registry.installed.cache_clear()


def aimed(package, folder, accelerator=FAULTY):
    Model.open(shutil.copytree(package, folder)).changed(target=accelerator).save_manifest()
    return folder


def warnings_in(caplog):
    return [each.getMessage() for each in caplog.records if each.levelno >= logging.WARNING]


@pytest.fixture
def whisper(npu_run, tmp_path):
    return aimed(npu_run / "model", tmp_path / "whisper")


@pytest.fixture(scope="module")
def ctc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ctc")
    reference = save_ctc(folder / "checkpoint", "wav2vec2", False)
    passes = ("OnnxConversion", "OpenVINOConversion", pinned(seconds=[3, 4]))
    return reference, build(folder, folder / "checkpoint", *passes)[1]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("garbage", "scores differ from the CPU's"),
        ("garbage encoder", "scores differ from the CPU's"),
        ("forgetful", 'for "How far is it to the next village'),
        ("nan", "holds NaN"),
        ("crash", "DEVICE_LOST"),
    ],
)
def test_a_wrong_device_is_left_before_it_transcribes(whisper, fault, clips, caplog, name, reason):
    fault(name)
    model = stt_workflows.load(whisper)
    assert model.device == "cpu"
    assert wer(clips[1].reference, model.transcribe(clips[1].audio).text) == 0
    (warning,) = warnings_in(caplog)
    assert reason in warning
    assert warning == model.fallback_reason


@pytest.mark.parametrize(("name", "beams"), [("crash 100", 1), ("crash 101", 1), ("crash 100", 3), ("nan 100", 1)])
def test_a_fault_at_the_hundredth_call_costs_no_word(whisper, fault, clips, caplog, name, beams):
    fault(name)
    model = stt_workflows.load(whisper)
    assert model.device == "npu"
    texts = [model.transcribe(clips[1].audio, beams=beams).text for _ in range(5)]
    assert [wer(clips[1].reference, text) for text in texts] == [0] * 5
    assert (model.device, len(warnings_in(caplog))) == ("cpu", 1)


@pytest.mark.parametrize(("name", "note"), [("garbage", "wrong answer"), ("crash 100", "DEVICE_LOST")])
def test_no_timing_bears_the_name_of_a_device_that_was_left(cli, whisper, fault, clips, tmp_path, name, note):
    fault(name)
    data = write_manifest(tmp_path / "clips.jsonl", clips[1:7])
    outcome = cli("evaluate", whisper, "--data", data, "--output-dir", "scores")
    (row,) = json.loads((tmp_path / "scores/report.json").read_bytes())["results"]
    assert (outcome.status, row["device_requested"], row["device"], row["wer"] < 0.1) == (0, "npu", "cpu", True)
    assert (outcome.out + outcome.err).count(note) == 1
    (measured,) = measure([ModelOnDevice("package", Model.open(whisper), FAULTY)], clips[1:7], None)
    assert [each.device for each in measured.transcripts] == ["cpu"] * 6


@pytest.mark.parametrize("name", ["garbage", "crash 4", "nan 4"])
def test_any_family_falls_back_or_fails_without_a_fallback(ctc, fault, clips, tmp_path, caplog, name):
    (reference, package), speech = ctc, read_audio(clips[1].audio)
    fault(name)
    model = stt_workflows.load(aimed(package, tmp_path / "with"))
    assert {model.transcribe(speech).text for _ in range(4)} == {ctc_text(reference, CTC_TOKENS, speech)}
    assert (model.device, sum("NPU" in each for each in warnings_in(caplog))) == ("cpu", 1)
    with pytest.raises(stt_workflows.WorkError, match=r"The NPU (gives a wrong answer|failed while it ran)"):
        model = stt_workflows.load(aimed(package, tmp_path / "without", FAULTY.changed(fallback=None)))
        for _ in range(4):
            model.transcribe(speech)


@pytest.mark.slow
def test_a_plain_graph_is_checked_and_timed_on_one_device(fault, tmp_path, monkeypatch):
    ask = ModelProcess.ask

    def marked(process, work):
        return [replace(run, latency_ms=1e6) if run.device == "npu" else run for run in ask(process, work) or []]

    monkeypatch.setattr(ModelProcess, "ask", marked)
    path = export(Crnn(), torch.zeros(1, 1, 8, 20), tmp_path / "crnn.onnx", "image")
    keys = {
        "systems": {"s": {"accelerators": [FAULTY.model_dump()]}},
        "evaluators": {"e": {"metrics": [{"name": "time", "type": "latency"}]}},
    }
    fault("crash 6")
    report, package = build(tmp_path, path, "OpenVINOConversion", pinned(batch=[1]), **keys)
    assert (report.results[-1].device, report.results[-1].difference_from_input < 1e-4) == ("cpu", True)
    assert report.results[-1].latency_ms["max"] < 1e6
    fault("garbage")
    assert "wrong answer" in stt_workflows.load(package).fallback_reason


def test_a_bucket_is_checked_when_it_is_first_needed(whisper, fault, clips, caplog):
    fault("garbage bucket 1500")
    model, clip = stt_workflows.load(whisper), max(clips[:-1], key=lambda each: len(each.reference))
    assert (wer(clips[1].reference, model.transcribe(clips[1].audio).text), model.device) == (0, "npu")
    assert (wer(clip.reference, model.transcribe(clip.audio).text) < 0.15, model.device) == (True, "cpu")
    assert len(warnings_in(caplog)) == 1
    Model.open(whisper).changed(target=FAULTY.changed(fallback=None)).save_manifest()
    model = stt_workflows.load(whisper)
    for _ in range(2):
        with pytest.raises(stt_workflows.WorkError, match="wrong answer"):
            model.transcribe(clip.audio)


def test_a_driver_is_checked_once_and_a_new_one_again(ctc, fault, tmp_path, monkeypatch):
    package, devices = aimed(ctc[1], tmp_path / "package"), []
    for driver, name in (("1.0", "garbage"), ("1.0", ""), ("1.0", "garbage"), ("1.1", "garbage")):
        monkeypatch.setenv("DRIVER", driver)
        fault(name)
        devices.append(stt_workflows.load(package).device)
    assert devices == ["cpu", "npu", "npu", "cpu"]


def test_verify_names_the_one_bucket_that_is_wrong_in_a_file_to_send(cli, whisper, fault, tmp_path):
    fault("garbage bucket 1500")
    outcome = cli("verify", whisper, "--report", "verify.json")
    text = (tmp_path / "verify.json").read_text("utf-8")
    found = json.loads(text)
    assert (outcome.status, found["device"], str(tmp_path) in text) == (1, "npu", False)
    assert [(each["bucket"], bool(each["mistake"])) for each in found["trials"]] == [(384, False), (1500, True)]
    assert wer("How far is it to the next village", found["trials"][0]["text"]) == 0
    fault("")
    assert cli("verify", whisper, "--report", "verify.json").status == 0
    assert max(each["difference"] for each in json.loads((tmp_path / "verify.json").read_bytes())["trials"]) < 0.1


def test_verify_tells_damage_from_an_absent_device(cli, ctc, tmp_path):
    package = aimed(ctc[1], tmp_path / "package", Accelerator(device="npu", fallback="cpu"))
    if "npu: not available" in cli("devices").out:
        outcome = cli("verify", package)
        assert (outcome.status, "CPU (not the NPU)" in outcome.out) == (0, True)
        assert cli("verify", package, "--device", "npu").status == 1
    weights = np.memmap(package / "weights.bin", mode="r+")
    weights[len(weights) // 2] ^= 1
    del weights
    outcome = cli("verify", package, "--device", "cpu")
    assert (outcome.status, "weights.bin: damaged" in outcome.err) == (2, True)


def test_a_package_of_the_first_release_can_be_verified_too(cli, tmp_path):
    package = unzipped("whisper-openvino", tmp_path / "old")
    model = Model.open(package)  # the stored one is without its README and its wheel
    model.changed(
        files={name: size for name, size in model.manifest.files.items() if (package / name).exists()}
    ).save_manifest()
    outcome = cli("verify", package, "--device", "cpu")
    assert (outcome.status, "it lists no hashes" in outcome.out, "is right" in outcome.out) == (0, True, False)
    assert "carries no known answer" in outcome.out


def test_without_a_known_answer_the_cpu_is_held_to_what_the_sample_says(cli, npu_run, tmp_path):
    package = Model.open(shutil.copytree(npu_run / "model", tmp_path / "old"))
    files = {name: size for name, size in package.manifest.files.items() if not name.startswith("check/")}
    package.changed(files=files, hashes={}).save_manifest()
    assert 'is right: it hears "How far' in cli("verify", package.folder).out
    np.memmap(package.folder / "weights.bin", mode="r+")[1_000_000:9_000_000] = 0
    assert "is right" not in cli("verify", package.folder).out
