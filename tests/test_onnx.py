"""The single ONNX file, and Olive's workflows and passes."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

import onnx_ir as ir
import pytest

import stt_workflows
from helpers import ROOT, TINY, build, encode, silence, wer, write_json, write_wav
from stt_workflows.data.audio import read_audio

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
    assert re.search("[а-я]", model.transcribe(samples, language="ru").text)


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


def test_the_fp16_graph_runs(tmp_path, random_whisper, clips):
    report = stt_workflows.run(
        "whisper_cuda.json", model=random_whisper, output_dir=tmp_path, settings={"evaluator": None}
    )
    assert 0 < report.passes[2].notes["difference_from_input"] < 0.02
    assert stt_workflows.load(tmp_path / "model").transcribe(clips[1].audio, language="en").segments


def test_olives_calibrated_pass_runs_on_the_graphs_named(tmp_path, random_whisper):
    step = {"type": "OnnxStaticQuantization", "data_config": "few", "graphs": ["encoder"]}
    few = [{"name": "few", "load_dataset_config": {"max_samples": 1}}]
    _, package = build(tmp_path, random_whisper, "OnnxConversion", "FoldPadding", step, data_configs=few)
    quantised = [
        any("Quantize" in node.op_type for node in ir.load(package / f"{role}.onnx").graph)
        for role in ("encoder", "decoder")
    ]
    assert quantised == [True, False]


def test_the_options_of_olives_passes_are_checked_up_front(cli):
    assert 'Did you mean "bits"?' in cli("validate", "whisper_onnx_int8.json", "--set", "passes.quantize.bitz=4").err


def test_olive_run_uses_our_two_passes(tmp_path, random_whisper):
    config = subprocess.run([sys.executable, "-m", "stt_passes.olive.package_config"], capture_output=True, check=True)
    (tmp_path / "package_config.json").write_bytes(config.stdout)
    workflow = json.loads((ROOT / "docs/examples/olive_run.json").read_text("utf-8"))
    workflow["input_model"]["model_path"] = random_whisper
    command = [sys.executable, "-m", "olive", "run", "--config", write_json(tmp_path / "w.json", workflow)]
    subprocess.run(
        [*command, "--package-config", "package_config.json"], cwd=tmp_path, env=os.environ | {"CI": "true"}, check=True
    )
    (made,) = (tmp_path / "olive-out").rglob("*.onnx")
    assert (ir.load(made).graph.inputs[0].name, ir.load(made).graph.outputs[0].name) == ("audio_stream", "text")


def test_chinese_and_russian_come_back_whole(fp32, shared, tmp_path, monkeypatch, capsys):
    rows = [
        json.loads(line) for line in (shared / "speech/multilingual/manifest.jsonl").read_text("utf-8").splitlines()
    ]
    for language, letters in (("zh", "[\u4e00-\u9fff]"), ("ru", "[а-я]")):
        row = next(row for row in rows if row["language"] == language and 3 < row["duration"] < 10)
        readme_lines(fp32[1], read_audio(shared / "speech/multilingual" / row["audio_filepath"]), monkeypatch, tmp_path)
        text = capsys.readouterr().out
        assert len(re.findall(letters, text)) > 5
        assert "\ufffd" not in text


def test_the_documented_pass_loader_and_metric_run(cli, tmp_path, clips):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    write_wav(tmp_path / "data/where_did_you_leave_the_ladder.wav", read_audio(clips[1].audio))
    write_wav(tmp_path / "data/nothing.wav", silence(1))
    assert cli("run", "my_workflow.json", "--data", "data").status == 3
    report = json.loads((tmp_path / "out/report.json").read_text("utf-8"))
    assert (report["results"][0]["custom"], report["passes"][1]["notes"]) == ({"heard": 0.5}, {"language": "en"})


def test_another_packages_pass_is_found_by_entry_point(tmp_path):
    shutil.copy(ROOT / "docs/examples/my_code.py", tmp_path)
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[stt_workflows.passes]\nFixLanguage = my_code:FixLanguage\n")
    listed = subprocess.run(
        [sys.executable, "-m", "stt_workflows", "passes"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "FixLanguage" in listed.stdout
