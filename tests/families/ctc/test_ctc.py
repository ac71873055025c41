"""wav2vec2, HuBERT and WavLM, from a checkpoint or from another tool's export."""

import numpy as np
import openvino as ov
import pytest
import torch
import transformers

import stt_workflows
from helpers import RATE, build, pinned, wer, whole
from random_models import CTC_TOKENS, export, save_ctc
from references import ctc_logits, ctc_text
from stt_workflows.audio.reading import read_audio
from stt_workflows.plugin import relative_difference

WAV2VEC2 = "facebook/wav2vec2-base-960h"


def logits(package, samples):
    return stt_workflows.load(package).logits(whole(samples)).copy()


WAVLM = [pytest.param("wavlm", large, marks=pytest.mark.slow) for large in (False, True)]


@pytest.mark.parametrize(("kind", "large"), [("wav2vec2", False), ("hubert", True), *WAVLM])
def test_logits_match_pytorch_at_lengths_between_the_buckets(tmp_path, clips, kind, large):
    model = save_ctc(tmp_path / "checkpoint", kind, large)
    _, static = build(
        tmp_path / "a", tmp_path / "checkpoint", "OnnxConversion", "OpenVINOConversion", pinned(seconds=[1, 3])
    )
    report, fused = build(tmp_path / "b", tmp_path / "checkpoint", "OnnxConversion", "OrtTransformersOptimization")
    assert report.passes[1].notes["acoustic"]["attention"] == 2
    for length in (9_001, 16_000, 30_123):
        samples = read_audio(clips[0].audio)[:length]
        for package in (static, fused):
            assert logits(package, samples) == pytest.approx(ctc_logits(model, samples), abs=2e-3)


@pytest.mark.slow
def test_the_real_model_gives_the_same_words_in_any_bucket_and_across_cuts(tmp_path, clips):
    _, package = build(tmp_path, WAV2VEC2, "OnnxConversion", "OpenVINOConversion", pinned(seconds=[2, 6]))
    model, short = stt_workflows.load(package), read_audio(clips[1].audio)[: 3 * RATE // 2]
    reference = transformers.AutoModelForCTC.from_pretrained(WAV2VEC2)
    tokens = transformers.Wav2Vec2CTCTokenizer.from_pretrained(WAV2VEC2).convert_ids_to_tokens(range(32))
    assert model.transcribe(short).text == ctc_text(reference, tokens, short)
    del model._graphs[0]
    assert model.transcribe(short).text == ctc_text(reference, tokens, short)
    transcript = model.transcribe(np.concatenate([read_audio(each.audio) for each in clips[:5]]), word_times=True)
    assert wer(" ".join(each.reference for each in clips[:5]), transcript.text) < 0.2
    starts = [word.start for segment in transcript.segments for word in segment.words]
    assert starts == sorted(set(starts))
    assert len(starts) == len(transcript.text.split())


@pytest.mark.slow
def test_the_shipped_workflow_runs_on_a_hubert_folder(tmp_path, clips):
    model = save_ctc(tmp_path / "checkpoint", "hubert", large=True)
    settings = {"passes.pin.sizes": {"seconds": [2, 5]}, "passes.quantize.subset_size": 4}
    report = stt_workflows.run(
        "wav2vec2_npu.json", model=tmp_path / "checkpoint", limit=2, output_dir=tmp_path / "out", settings=settings
    )
    assert [result.status for result in report.results] == ["ok", "ok"]
    assert len(report.npu_compilation) == 2
    samples = read_audio(clips[0].audio)[: 3 * RATE]
    assert relative_difference(ctc_logits(model, samples), logits(tmp_path / "out/model", samples)) < 0.2


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_another_tools_dynamic_export_becomes_a_static_recogniser(tmp_path, clips, suffix):
    model = save_ctc(tmp_path / "checkpoint", "hubert", large=True)
    path = export(
        model, torch.zeros(1, RATE), tmp_path / "hubert.onnx", "input_values", {0: "batch_size", 1: "sequence_length"}
    )
    if suffix == ".xml":
        ov.save_model(ov.convert_model(path), path := tmp_path / "hubert.xml", compress_to_fp16=False)
    source = {"model_path": path, "vocabulary": tmp_path / "checkpoint"}
    conversion = ["OpenVINOConversion"] if suffix == ".onnx" else []
    with pytest.raises(stt_workflows.InputError, match="may change words"):  # it has no attention mask
        build(tmp_path, source, *conversion, pinned(seconds=[1, 2]))
    report, package = build(tmp_path, source, *conversion, pinned(seconds=[1, 2]) | {"allow_inexact_padding": True})
    samples = read_audio(clips[0].audio)[: 2 * RATE]
    assert logits(package, samples) == pytest.approx(ctc_logits(model, samples), abs=2e-3)
    assert any("may change words" in warning for warning in report.warnings)
    assert stt_workflows.load(package).transcribe(samples).text == ctc_text(model, CTC_TOKENS, samples)
