"""Providers, their wheels, and caches that stay on a GPU. The CPU's provider stands in for one."""

import os
import subprocess
import sys
from pathlib import Path

import onnxruntime as ort
import pytest

import stt_workflows
from helpers import SPOKEN, build, unzipped, whole, write_json
from references import whisper_logits
from stt_backends.onnxruntime import backend, providers, sessions
from stt_backends.onnxruntime.backend import OnnxRuntimeBackend
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.report.records import Report
from stt_workflows.devices.placement import DeviceUnavailableError
from stt_workflows.loading.packages import backend_for
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator
from stt_workflows.plugin import Placement, relative_difference

RELEASE = ".".join(ort.__version__.split(".")[:2])


@pytest.fixture(scope="module")
def stepwise(tmp_path_factory, random_whisper):
    return Model.open(build(tmp_path_factory.mktemp("stepwise"), random_whisper, "OnnxConversion")[1])


@pytest.mark.parametrize(
    ("device", "provider", "wheels"),
    [
        ("cpu", providers.CPU, [f"onnxruntime=={RELEASE}.*"]),
        ("gpu", providers.CUDA, [f"onnxruntime-gpu[cuda,cudnn]=={RELEASE}.*"]),
        ("gpu", providers.DIRECTML, ["onnxruntime-directml>=1.24,<2"]),
        ("gpu", providers.MIGRAPHX, ["onnxruntime-migraphx>=1.24,<2"]),
        ("npu", providers.VITIS_AI, []),
        ("npu", providers.QNN, [f"onnxruntime=={RELEASE}.*", "onnxruntime-qnn"]),
    ],
)
def test_each_provider_gets_the_wheel_that_has_it(stepwise, device, provider, wheels):
    target = Accelerator(device=device, execution_providers=[provider])
    model = stepwise.changed(target=target, traits=("static",))
    required = backend_for(model, target).requirements(model)
    assert [line[: len(start)] for line, start in zip(required, wheels, strict=True)] == wheels


def test_cudas_libraries_are_loaded_first_and_a_provider_that_does_not_start_is_no_gpu(stepwise, monkeypatch, recwarn):
    loaded = []
    providers._start_failure.cache_clear()
    monkeypatch.setattr(backend, "_built_in_providers", lambda: [providers.CUDA, providers.CPU])
    monkeypatch.setattr(ort, "preload_dlls", lambda: loaded.append(True))
    if providers.CUDA in ort.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    placement = Placement(stepwise.folder, Accelerator(device="gpu", fallback="cpu"), 1)
    OnnxRuntimeBackend(stepwise, placement).session(stepwise.graphs("head")[0])
    assert (loaded, placement.device) == ([True], "cpu")
    assert "CUDAExecutionProvider did not start" in placement.fallback_reason


def test_a_provider_that_is_listed_first_but_takes_no_node_is_no_gpu(stepwise, monkeypatch):
    monkeypatch.setattr(providers, "obstacle", lambda *_: None)
    idle = "AzureExecutionProvider"
    if idle not in ort.get_available_providers():
        pytest.skip("needs a provider that runs none of these operators")
    placement = Placement(stepwise.folder, Accelerator(device="gpu", execution_providers=[idle], fallback="cpu"), 1)
    OnnxRuntimeBackend(stepwise, placement).session(stepwise.graphs("head")[0])
    assert placement.device == "cpu"
    assert "leaves most of the work to the CPU, such as head/MatMul_0" in placement.fallback_reason


@pytest.mark.parametrize(
    ("provider", "device", "reason"),
    [
        ("XnnpackExecutionProvider", "gpu", "cannot be kept to the GPU"),
        ("CoreMLExecutionProvider", "npu", "cannot be kept to the NPU"),
        (providers.CUDA, "npu", "cannot be kept to the NPU"),
        (providers.CUDA, "cpu", "runs on the GPU"),
    ],
)
def test_a_provider_never_runs_under_another_devices_name(stepwise, monkeypatch, provider, device, reason):
    monkeypatch.setattr(backend, "_built_in_providers", lambda: [provider, providers.CPU])
    accelerator = Accelerator(device=device, execution_providers=[provider])
    with pytest.raises(DeviceUnavailableError, match=reason):
        OnnxRuntimeBackend(stepwise.changed(traits=("static",)), Placement(stepwise.folder, accelerator, 1))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or Path("/dev/dri").exists(), reason="needs Linux without a GPU")
@pytest.mark.skipif(sys.version_info >= (3, 14), reason="onnxruntime-openvino has no wheel for this Python")
def test_openvinos_provider_without_a_gpu_is_unavailable_and_nothing_is_measured(tmp_path, once):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "onnxruntime-openvino", "--target"]
    wheel = once("onnxruntime-openvino", lambda folder: subprocess.run([*install, folder], check=True))
    found = {}
    for device in ("gpu", "cpu"):
        workflow = {
            "input_model": {"model_path": unzipped("ctc-onnx", tmp_path / "package")},
            "systems": {"s": {"accelerators": [{"device": device, "execution_providers": [providers.OPENVINO]}]}},
        }
        command = [sys.executable, "-m", "stt_workflows", "run", write_json(tmp_path / "w.json", workflow)]
        run = subprocess.run([*command, "--data", SPOKEN], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(wheel)})
        found[device] = (run.returncode, Report.read(tmp_path / "out").results[0].status)
    assert found == {"gpu": (1, "unavailable"), "cpu": (0, "ok")}


def test_directml_is_not_given_the_search_that_it_lacks(stepwise, monkeypatch):
    monkeypatch.setattr(providers, "obstacle", lambda *_: None)
    monkeypatch.setattr(backend, "_built_in_providers", lambda: [providers.DIRECTML, providers.CPU])
    with pytest.raises(stt_workflows.InputError, match="Leave InsertBeamSearch out"):
        OnnxRuntimeBackend(
            stepwise.changed(traits=("beam_search",)), Placement(stepwise.folder, Accelerator(device="gpu"), 1)
        )


def test_with_io_binding_the_encoders_output_reaches_the_decoder_on_the_device(stepwise, random_whisper, monkeypatch):
    monkeypatch.setitem(providers.MEMORY_KINDS, providers.CPU, "cpu")
    bind, bound = ort.IOBinding.bind_ortvalue_input, []
    monkeypatch.setattr(ort.IOBinding, "bind_ortvalue_input", lambda *given: bound.append(given[1]) or bind(*given))
    model, speech, tokens = stt_workflows.load(stepwise.folder), read_audio(SPOKEN), [257, 258, 261, 265, 70]
    chunk = whole(speech)
    found = model.forced_logits(chunk, tokens)
    assert relative_difference(whisper_logits(random_whisper, speech, tokens), found) < 1e-3
    assert sorted(bound) == ["cross_key_0", "cross_value_0"]
    assert model._encodings[id(chunk)].result().caches["cross_value_0"]._fetched is None
    assert all(isinstance(each, sessions.BoundSession) for each in model.placement.compiled.values())


def test_an_npu_workflow_is_sent_to_the_pinning_pass_of_its_own_vendor(cli, tmp_path):
    system = {"accelerators": [{"execution_providers": [providers.QNN]}]}
    workflow = {
        "input_model": {"model_path": "a/b"},
        "systems": {"s": system},
        "passes": {"e": {"type": "OnnxConversion"}},
    }
    message = cli("validate", write_json(tmp_path / "qnn.json", workflow)).err
    assert ("OnnxPinShapes" in message, "OpenVINO" in message) == (True, False)
    with pytest.raises(stt_workflows.InputError, match="For Qualcomm's, add OnnxPinShapes"):
        stt_workflows.load(unzipped("ctc-onnx", tmp_path / "old"), device="npu")
