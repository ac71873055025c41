import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from packaging.requirements import Requirement

from helpers import ROOT, build, wer, write_wav
from stt_workflows.audio.reading import read_audio


def test_a_moved_package_reads_standard_input_with_its_own_runtime_and_no_torch(npu_run, clips, tmp_path):
    moved = shutil.copytree(npu_run / "model", tmp_path / "größe")
    (wheel,) = (moved / "runtime").iterdir()
    script = f"""
import importlib.metadata, sys
sys.path.insert(0, {str(wheel)!r})
absent = "torch transformers nncf olive jsonschema scipy psutil filelock jiwer onnx_ir onnxruntime stt_passes"
absent += " tokenizers huggingface_hub"
sys.modules.update(dict.fromkeys(absent.split()))
import stt_workflows.cli.main as cli
import stt_backends, stt_families, stt_workflows.registry as registry
assert all(".whl" in module.__file__ for module in (cli, stt_backends, stt_families))
registry._all_entry_points = lambda: next(importlib.metadata.distributions(path=[{str(wheel)!r}])).entry_points
sys.exit(cli.main(["transcribe", ".", "-"]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=moved, input=clips[1].audio.read_bytes(), capture_output=True
    )
    assert wer(clips[1].reference, done.stdout.decode()) == 0, done.stderr


def test_a_damaged_package_is_named(cli, npu_run, clips, tmp_path):
    copy = shutil.copytree(npu_run / "model", tmp_path / "copy")
    (copy / "weights.bin").write_bytes(b"cut")
    assert "weights.bin: damaged" in cli("transcribe", copy, clips[1].audio).err
    (copy / "assets/tokenizer.json").unlink()
    outcome = cli("transcribe", copy, clips[1].audio)
    assert outcome.status == 2
    assert "tokenizer.json: this file of the model is missing" in outcome.err


def needs(file, system, processor="x86_64"):
    lines = [Requirement(line) for line in file.read_text("utf-8").splitlines() if line[0].isalpha()]
    machine = {"sys_platform": system, "platform_machine": processor}
    return {each.name for each in lines if not each.marker or each.marker.evaluate(machine)}


def test_a_package_requires_only_what_it_runs(cpu_package, npu_run, clips):
    for_samples = cpu_package / "requirements-samples.txt"
    assert needs(cpu_package / "requirements.txt", "linux") - needs(for_samples, "linux") == {"av"}
    assert needs(for_samples, "linux", "riscv64") - needs(for_samples, "win32") == {"openvino"}
    assert needs(for_samples, "darwin", "arm64") == needs(for_samples, "darwin") == needs(for_samples, "linux")
    assert "openvino" in needs(npu_run / "model/requirements.txt", "linux")
    script = f"""
import sys
sys.modules.update(av=None, openvino=None, huggingface_hub=None)
import numpy, stt_workflows
print(stt_workflows.load({str(cpu_package)!r}).transcribe(numpy.frombuffer(sys.stdin.buffer.read(), "f4")).text)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], input=read_audio(clips[1].audio).tobytes(), capture_output=True
    )
    assert wer(clips[1].reference, done.stdout.decode()) == 0, done.stderr
    size = json.loads((cpu_package.parent / "report.json").read_text("utf-8"))["installed"]
    assert size["model_mib"] < size["without_file_decoding_mib"] < size["total_mib"]
    assert size["total_mib"] - size["without_file_decoding_mib"] == pytest.approx(size["libraries_mib"]["av"], abs=0.2)


def test_a_package_has_the_texts_of_its_licences(cpu_package):
    texts = {path.name: path.read_text("utf-8") for path in (cpu_package / "licences").iterdir()}
    assert "Version 2.0, January 2004" in texts["apache-2.0.txt"]
    assert texts["stt-workflows.txt"] == (ROOT / "LICENSE").read_text("utf-8")
    assert "Silero" in texts["silero-vad.txt"]
    assert "openai/whisper-tiny" in (cpu_package / "NOTICE.md").read_text("utf-8")


def test_a_workflow_states_a_fine_tunes_licence(tmp_path, random_whisper):
    (shutil.copytree(random_whisper, tmp_path / "tuned") / "NOTICE").write_text("From the base model")
    (tmp_path / "terms.txt").write_text("Only on Sundays")
    stated = {"model_path": "tuned", "license": "Acme 1.0", "licence_file": "terms.txt", "credit": "(c) <Acme>"}
    _, package = build(tmp_path, stated, "OnnxConversion")
    assert (package / "licences/stated.txt").read_text() == "Only on Sundays"
    assert (package / "licences/model-NOTICE").read_text() == "From the base model"
    assert "(c) &lt;Acme&gt;\nTheir licence is Acme 1.0." in (package / "NOTICE.md").read_text("utf-8")


def test_the_example_drives_a_package_with_none_of_our_code(cpu_package, npu_run, clips, tmp_path):
    audio = write_wav(tmp_path / "a.wav", read_audio(clips[1].audio))
    without_us = "import runpy, sys; sys.modules['stt_workflows'] = None; runpy.run_path(sys.argv.pop(1))"
    for package in (cpu_package, npu_run / "model"):
        command = [sys.executable, "-c", without_us, ROOT / "docs/examples/plain_openvino.py", package, audio]
        done = subprocess.run(command, capture_output=True)
        assert wer(clips[1].reference, done.stdout.decode()) == 0, done.stderr


def test_the_wheel_holds_all_that_transcribing_imports_and_nothing_that_builds(cpu_package):
    (wheel,) = (cpu_package / "runtime").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert not [name for name in names if "/building/" in name or name.endswith((".c", ".h"))]
    modules = [name.removesuffix(".py").replace("/", ".") for name in names if name.endswith(".py")]
    script = f"""
import importlib, sys
sys.path.insert(0, {str(wheel)!r})
for name in {modules!r}:
    assert ".whl" in importlib.import_module(name.removesuffix(".__init__")).__file__
from stt_workflows.cli.main import main
assert main(["devices"]) == 0
sys.exit(main(["run", "whisper_cpu.json"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert (done.returncode, "Install stt-workflows" in done.stderr) == (2, True), done.stderr


def test_a_package_runs_where_there_is_no_home_folder(cli, cpu_package, clips, monkeypatch):
    pwd = pytest.importorskip("pwd")

    def unknown_user(uid):
        raise KeyError(uid)

    monkeypatch.setattr(pwd, "getpwuid", unknown_user)
    for name in ("HOME", "XDG_CACHE_HOME", "STT_WORKFLOWS_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert wer(clips[1].reference, cli("transcribe", cpu_package, clips[1].audio).out) == 0
    assert cli("verify", cpu_package).status == 0
