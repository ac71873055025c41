import os
import shutil
import subprocess
import sys
from collections import defaultdict
from unittest import mock

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import torch

import stt_workflows
from helpers import build, pinned, wer, whole
from random_models import save_ctc
from references import ctc_logits
from stt_backends.openvino import narrow_convolutions
from stt_backends.openvino.npu import CachePool, NpuSession
from stt_workflows.audio.reading import read_audio
from stt_workflows.plugin import openvino_core, relative_difference


def test_an_absent_device_without_a_fallback_is_a_row_marked_unavailable(cli, npu_run, manifest):
    if "gpu: OpenVINO" in cli("devices").out:
        pytest.skip("this machine has a GPU")
    outcome = cli("evaluate", npu_run / "model", "--data", manifest, "--limit", 1, "--device", "gpu", "--device", "cpu")
    assert outcome.status == 0
    assert "gpu: unavailable" in outcome.out


@pytest.mark.parametrize(
    "environment",
    [{"ONEDNN_MAX_CPU_ISA": "AVX2", "STT_WORKFLOWS_KERNELS": "none"}, {"STT_WORKFLOWS_NPU_ON_CPU": "1"}],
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


def test_on_the_npu_caches_are_its_own_f16_memory_and_only_a_tokens_inputs_are_copied(npu_run, clips, monkeypatch):
    monkeypatch.setenv("STT_WORKFLOWS_NPU_ON_CPU", "1")
    model, run, copy = stt_workflows.load(npu_run / "model"), NpuSession.run, NpuSession._copied
    copied, addresses, kinds = set(), defaultdict(set), set()

    def watched(session, feeds, outputs):
        results = run(session, feeds, outputs)
        if "tokens" in feeds:
            read = {name: session._request.get_tensor(name).data for name in ("cross_value_3", "past_key_0")}
            addresses["read"].add(read["cross_value_3"].ctypes.data)
            kinds.update(each.dtype.name for each in read.values())
        elif "features" in feeds:
            addresses["written"].add(session._request.get_tensor("cross_value_3").data.ctypes.data)
        return results

    monkeypatch.setattr(NpuSession, "run", watched)
    monkeypatch.setattr(NpuSession, "_copied", lambda *given: copied.add(given[1]) or copy(*given))
    for beams in (1, 3):
        assert wer(clips[1].reference, model.transcribe(clips[1].audio, beams=beams, word_times=True).text) == 0
    assert copied == {"features", "positions", "key_bias", "tokens", "token_positions", "mask", "hidden"}
    assert (addresses["read"], kinds, model.fallback_reason) == (addresses["written"], {"float16"}, None)


def test_a_cache_on_the_npu_is_never_read_from_its_write_combined_memory():
    memory = ov.Tensor(ov.Type.f16, [1, 4])
    cache = CachePool().zeros((1, 4), [mock.Mock(NpuSession, new_caches=lambda _: [memory])])
    cache[:, :2] = np.array([1, 2])
    assert memory.data.tolist() == np.asarray(cache).tolist() == [[1, 2, 0, 0]]
    assert not np.shares_memory(cache[:, :2], memory.data)


def test_a_dynamic_model_on_an_npu_is_explained(cpu_package):
    with pytest.raises(stt_workflows.InputError, match=r'only static shapes.*"positions".*OpenVINOPinShapes'):
        stt_workflows.load(cpu_package, device="npu")


def test_buckets_share_one_compiled_graph_unless_their_nodes_differ(tmp_path, clips):
    reference = save_ctc(tmp_path / "checkpoint", "wav2vec2", False)
    passes = ("OnnxConversion", "OpenVINOConversion", pinned(seconds=[1, 2, 3]))
    package = shutil.copytree(build(tmp_path, tmp_path / "checkpoint", *passes)[1], tmp_path / "edited")
    stt_workflows.load(package).model.changed(files={}, hashes={}).save_manifest()
    last = package / "acoustic_48000.xml"
    last.write_text(last.read_text("utf-8").replace('type="Multiply"', 'type="Add"', 1), "utf-8")
    model, speech = stt_workflows.load(package), read_audio(clips[0].audio)
    errors = [
        relative_difference(ctc_logits(reference, speech[:length]), model.logits(whole(speech[:length])))
        for length in (9_000, 30_000, 9_000, 40_000)
    ]
    assert max(errors[:3]) < 1e-3 < errors[3]
    first, second, edited = model.placement.compiled.values()
    assert first is second is not edited


def test_bf16_is_used_only_where_the_cpu_has_it_and_is_then_named(tmp_path, clips):
    reference, speech = save_ctc(tmp_path / "checkpoint", "wav2vec2", False), read_audio(clips[0].audio)[:20_000]
    _, package = build(tmp_path, tmp_path / "checkpoint", "OnnxConversion", "OpenVINOConversion", "OpenVINOAllowBf16")
    model, has_bf16 = (
        stt_workflows.load(package),
        "BF16" in openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
    )
    error = relative_difference(ctc_logits(reference, speech), model.logits(whole(speech)))
    assert model.placement.runtime == ("OpenVINO with bf16" if has_bf16 else "OpenVINO")
    assert 1e-3 < error < 0.05 if has_bf16 else error < 1e-3


@pytest.mark.parametrize(("groups", "channels", "taps"), [(1, 16, 8), (2, 16, 16), (4, 31, 3), (16, 24, 128)])
def test_a_narrow_int8_convolution_gives_pytorchs_sums(groups, channels, taps):
    generator, width = np.random.default_rng(0), groups * channels
    integers = generator.integers(-127, 128, (width, channels, taps), np.int8)
    samples = generator.integers(0, 256, (1, width, 249)).astype(np.float32)
    source, bounds = ops.parameter(samples.shape, ov.Type.f32), [ops.constant(np.float32(each)) for each in (0, 255)]
    weights = ops.multiply(ops.convert(ops.constant(integers), "f32"), np.full((width, 1, 1), 0.5, np.float32))
    if groups > 1:
        weights = ops.reshape(weights, [groups, channels, channels, taps], special_zero=False)
    convolve = ops.group_convolution if groups > 1 else ops.convolution
    layer = convolve(ops.fake_quantize(source, *bounds, *bounds, 256), weights, [1], [0], [0], [1])
    narrow_convolutions.keep_in_float(model := ov.Model([layer], [source]))
    expected = torch.conv1d(torch.tensor(samples), torch.tensor(integers) / 2, groups=groups).numpy()
    assert relative_difference(expected, openvino_core().compile_model(model, "CPU")(samples)[0]) < 1e-4
