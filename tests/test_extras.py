"""A job whose library is missing names the extra that brings it, before any long work."""

import importlib.util
import tomllib

import pytest

from helpers import ROOT, write_json
from stt_passes.olive import provider

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]


@pytest.fixture
def without(monkeypatch):
    def remove(module):
        find_spec = importlib.util.find_spec
        monkeypatch.setattr(
            importlib.util, "find_spec", lambda name, *more: None if name == module else find_spec(name, *more)
        )
        provider.olive_config.cache_clear()

    yield remove
    provider.olive_config.cache_clear()


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("olive", "onnx", ["whisper_onnx_int8.json"]),
        ("onnxruntime_extensions", "onnx", ["whisper_onnx_fp32.json"]),
        ("openvino_genai", "ovms", ["whisper_ovms.json"]),
        ("sherpa_onnx", "sherpa", ["whisper_sherpa.json"]),
        ("pyarrow", "parquet", ["whisper_cpu.json", "--data", "speech.parquet"]),
        ("datasets", "hub", ["whisper_cpu.json", "--data", "hf:a/b"]),
        ("peft", "lora", ["whisper_cpu.json", "--set", "input_model.adapter_path=adapter"]),
    ],
)
def test_the_extra_is_named(cli, tmp_path, without, random_whisper, module, extra, arguments):
    (tmp_path / "speech.parquet").write_bytes(b"PAR1")
    (tmp_path / "adapter").mkdir()
    write_json(tmp_path / "adapter/adapter_config.json", {})
    without(module)
    outcome = cli("run", *arguments, "--model", random_whisper)
    assert outcome.status == 2
    assert f'extra "{extra}"' in outcome.err
    assert "[1/" not in outcome.err
    assert extra in EXTRAS
