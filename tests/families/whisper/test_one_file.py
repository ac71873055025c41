"""Whisper as one ONNX file, from audio to text."""

import hashlib
import json
import re

import onnx_ir as ir
import pytest

import stt_workflows
from helpers import TINY, encode, needs_extensions, silence, wer, write_json, write_wav
from references import whisper_text
from stt_workflows.audio.reading import read_audio

pytestmark = [pytest.mark.slow, needs_extensions]
OLD_FORM = {
    "input_model": {
        "type": "PyTorchModel",
        "config": {"model_script": "user_script.py", "hf_config": {"model_name": TINY}},
    },
    "passes": {
        "conversion": {"type": "OnnxConversion", "config": {"target_opset": 17}},
        "fuse": {"type": "OrtTransformersOptimization", "config": {"use_gpu": False}},
        "search": {"type": "InsertBeamSearch", "config": {"use_forced_decoder_ids": False}},
        "audio": {"type": "AppendPrePostProcessingOps", "config": {"tool_command": "whisper"}},
    },
    "engine": {"evaluator": None, "output_name": "whisper"},
}


@pytest.fixture(scope="module")
def fp32(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fp32")
    return stt_workflows.run(write_json(folder / "old.json", OLD_FORM), output_dir=folder / "out"), folder / "out/model"


def readme_lines(package, audio, monkeypatch, tmp_path):
    """Runs the README's lines for plain onnxruntime on `audio`."""
    lines = re.findall(r"```python\n(.*?)```", (package / "README.md").read_text("utf-8"), re.DOTALL)[-1]
    monkeypatch.chdir(package)
    exec(lines.replace("speech.wav", write_wav(tmp_path / "speech.wav", audio).as_posix()), {})


def test_an_old_workflow_runs_and_names_what_it_cannot_honour(fp32):
    warnings = " ".join(fp32[0].warnings)
    assert warnings.count("stand in for the script") == 1
    assert "$.output_name" in warnings


def test_a_users_olive_file_is_upgraded(cli, shared):
    outcome = cli("validate", shared / "olive/whisper_cpu_fp32.json", "--print")
    assert json.loads(outcome.out)["input_model"] == {"type": "HfModel", "model_path": "openai/whisper-base"}


def test_every_attention_block_is_fused_and_no_weight_is_stored_twice(fp32):
    report, package = fp32
    assert [report.passes[1].notes[role]["attention"] for role in ("encoder", "decoder")] == [4, 8]
    model = ir.load(package / "whisper.onnx")
    assert "Softmax" not in {node.op_type for node in model.graph.all_nodes()}
    tensors = [value.const_value for graph in model.graphs() for value in graph.initializers.values()]
    digests = [hashlib.sha256(each.tobytes()).digest() for each in tensors if each.nbytes > 10_000]
    assert len(digests) == len(set(digests))
    assert (package / "whisper.onnx").stat().st_size < 1.03 * 4 * 37.8e6


def test_plain_onnxruntime_takes_30_seconds_and_says_so(fp32, clips, monkeypatch, tmp_path, capsys):
    readme_lines(fp32[1], read_audio(clips[1].audio), monkeypatch, tmp_path)
    assert wer(clips[1].reference, capsys.readouterr().out) == 0
    readme_lines(fp32[1], silence(30), monkeypatch, tmp_path)
    for seconds in (30.1, 120):
        with pytest.raises(Exception, match="longer than 30 seconds"):
            readme_lines(fp32[1], silence(seconds), monkeypatch, tmp_path)


def test_through_the_loader_any_format_language_and_search_work(fp32, clips, tmp_path):
    model, samples = stt_workflows.load(fp32[1]), read_audio(clips[1].audio)
    tagged = model.transcribe(encode(tmp_path / "a.mp3", samples, "libmp3lame", 44_100), beams=3)
    narrow = model.transcribe(encode(tmp_path / "a.wav", samples, "pcm_s16le", 8_000), language="en", timestamps=True)
    assert tagged.language == "en"
    assert max(wer(clips[1].reference, each.text) for each in (tagged, narrow)) < 0.2
    assert model.transcribe(samples, language="de").text == whisper_text(samples, language="de")


def test_the_int8_workflow_runs_olives_pass_and_every_step_can_be_measured(tmp_path, clips):
    settings = {
        "evaluate_each_pass": True,
        "evaluate_input_model": False,
        "evaluators.speech.metrics.accuracy.sub_types": [],
    }
    report = stt_workflows.run("whisper_onnx_int8.json", model=TINY, limit=2, output_dir=tmp_path, settings=settings)
    assert [result.model for result in report.results if result.wer < 0.15] == [row.name for row in report.passes]
    assert report.results[-1].runtime == "ONNX Runtime, CPUExecutionProvider"
    assert report.passes[-1].size_mib < 0.55 * report.passes[0].size_mib
    assert (
        wer(clips[-1].reference, stt_workflows.load(tmp_path / "model").transcribe(clips[-1].audio, language="en").text)
        < 0.1
    )


def test_the_fp16_graph_keeps_the_words(tmp_path, clips):
    report = stt_workflows.run("whisper_cuda.json", model=TINY, output_dir=tmp_path, settings={"evaluator": None})
    assert 0 < report.passes[2].notes["difference_from_input"] < 0.02
    assert wer(clips[1].reference, stt_workflows.load(tmp_path / "model").transcribe(clips[1].audio).text) == 0


def test_chinese_and_russian_come_back_whole(fp32, shared, tmp_path, monkeypatch, capsys):
    rows = [
        json.loads(line) for line in (shared / "speech/multilingual/manifest.jsonl").read_text("utf-8").splitlines()
    ]
    for language in ("zh", "ru"):
        row = next(row for row in rows if row["language"] == language and 3 < row["duration"] < 10)
        samples = read_audio(shared / "speech/multilingual" / row["audio_filepath"])
        readme_lines(fp32[1], samples, monkeypatch, tmp_path)
        assert wer(whisper_text(samples, language=language), capsys.readouterr().out, language) < 0.1
