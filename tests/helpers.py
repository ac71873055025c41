"""Small tools for writing tests' inputs and judging transcripts."""

import json
import os
import shutil
import sys
import wave
import zipfile
from pathlib import Path
from unittest import mock

import av
import numpy as np
import pytest

import stt_workflows
from stt_workflows.building.evaluation.records import Utterance
from stt_workflows.building.evaluation.scoring import scored
from stt_workflows.cutting.chunk import whole_chunk

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("STT_BENCH_DIR") or ROOT.parent / "shared").resolve()
STORED = ROOT / "tests/stored"
SPOKEN = STORED / "speech.wav"
TINY = "openai/whisper-tiny"
RATE = 16_000
QUANTISE = {"type": "OpenVINOQuantization", "data_config": "sample", "subset_size": 2}


def whole(samples):
    return whole_chunk(samples)


def load_graphs(package):
    """Without the native kernels, so that a static decoder runs as it would on an NPU."""
    with mock.patch.dict(os.environ, STT_WORKFLOWS_KERNELS="none"):
        return stt_workflows.load(package)


def unzipped(name, folder, release="format-1"):
    if name == "whisper-onnx-end-to-end" and sys.version_info >= (3, 14):
        pytest.skip(needs_extensions.kwargs["reason"])
    """A toy package, by default of the first release. The Whisper ones say "stored" for SPOKEN."""
    with zipfile.ZipFile(STORED / release / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder


def utterance(reference, hypothesis, language="en", **fields):
    fields = {"audio": "a.wav", "duration_s": 1, "latency_ms": 1, "scoring": "standard"} | fields
    return scored(Utterance(reference=reference, hypothesis=hypothesis, language=language, **fields))


def wer(reference, hypothesis, language="en"):
    counted = utterance(reference, hypothesis, language)
    return counted.errors / counted.words


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def contents(folder):
    """Every file's bytes, by its path in the folder."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_json(path, content):
    path.write_text(json.dumps(content, default=str), "utf-8")
    return path


def write_manifest(path, recordings):
    rows = [{"audio_filepath": str(each.audio), "text": each.reference, "language": "en"} for each in recordings]
    path.write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return path


def write_wav(path, samples, rate=RATE):
    """`samples` is [length] or [length, channels]."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1 if samples.ndim == 1 else samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
    return path


def encode(path, samples, codec, rate, layout="mono"):
    with av.open(str(path), "w") as container:
        container.metadata["title"] = "Grüße"
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def two_tracks(path, first, second):
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("flac", RATE, layout="mono") for _ in range(2)]
        for stream, samples in zip(streams, (first, second), strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate = RATE
            frame.pts = 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def build(folder, model, *passes, **keys):
    """Runs these passes, each a type or a whole entry. Nothing is measured unless `keys` say so."""
    entries = [{"type": each} if isinstance(each, str) else each for each in passes]
    workflow = {
        "input_model": model if isinstance(model, dict) else {"model_path": model},
        "data_configs": [{"name": "sample"}],
        "passes": {f"p{number}": entry for number, entry in enumerate(entries, 1)},
        "output_dir": "out",
    } | (keys if "evaluators" in keys else {"evaluator": None} | keys)
    folder.mkdir(parents=True, exist_ok=True)
    return stt_workflows.run(write_json(folder / "workflow.json", workflow)), folder / "out" / "model"


def install_plug_in(source, name, entry_points, site):
    """As pip would, but without fetching a build backend."""
    shutil.copytree(source, site)
    (info := site / f"{name.replace('-', '_')}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    groups = (
        f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in own.items())
        for group, own in entry_points.items()
    )
    (info / "entry_points.txt").write_text("".join(groups))


def open_page(browser, folder, width):
    """A report's page. It fails if anything is cut off at that width."""
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto((folder / "report.html").as_uri())
    assert page.locator("html, .scroll").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")
    return page


def onnx_pinned(**sizes):
    return {"type": "OnnxPinShapes", "sizes": sizes}


def pinned(**sizes):
    return {"type": "OpenVINOPinShapes", "sizes": sizes}


needs_extensions = pytest.mark.skipif(
    sys.version_info >= (3, 14), reason="onnxruntime-extensions has no wheel for this Python"
)
