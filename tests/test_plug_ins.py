"""Passes, families and backends from outside the project."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import stt_workflows
from helpers import ROOT, SPOKEN, install_plug_in, silence, unzipped, write_json, write_wav
from stt_workflows import plugin
from stt_workflows.audio.reading import read_audio
from stt_workflows.model.manifest import CPU
from tones import EXAMPLE, tones, write_checkpoint


def install(source, name, entry_points, site):
    """Returns a function that runs our command with it."""
    install_plug_in(source, name, entry_points, site)

    def command(*arguments):
        line, environment = [sys.executable, "-m", "stt_workflows", *arguments], os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(line, cwd=site.parent, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return command


@pytest.mark.slow
def test_an_outside_family_and_backend_go_from_export_to_transcript(tmp_path, cli):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text("utf-8"))["project"]
    command = install(EXAMPLE, project["name"], project["entry-points"], tmp_path / "site")
    checkpoint = write_checkpoint(tmp_path / "checkpoint")
    texts = ["red green", "blue blue red green red blue", "green"]
    rows = [
        {"audio": str(write_wav(tmp_path / f"{index}.wav", tones(text))), "text": text}
        for index, text in enumerate(texts)
    ]
    data = write_json(tmp_path / "tones.json", rows)

    command("run", "site/workflow.json", "--model", checkpoint, "--data", data, "--calibration", data)
    command("evaluate", "out/model", "--data", data, "--output-dir", "scores")
    results = [
        row
        for name in ("out", "scores")
        for row in json.loads((tmp_path / name / "report.json").read_bytes())["results"]
    ]
    assert [row["runtime"] for row in results] == ["NumPy", "Boxed", "Boxed"]
    assert [[each["hypothesis"] for each in row["utterances"]] for row in results] == [texts] * 3

    package = plugin.Model.open(tmp_path / "out/model")
    assert [graph.inputs["frames"].shape for graph in package.manifest.graphs] == [(1, 100, 320), (1, 200, 320)]
    graph = plugin.read_openvino(package, package.manifest.graphs[0])
    assert "FakeQuantize" in {node.get_type_name() for node in graph.get_ops()}
    assert "stt-tones==1.0" in (package.folder / "requirements.txt").read_text("utf-8").split()
    longer = " ".join(["green red blue"] * 9)  # than the largest bucket
    assert command("transcribe", "out/model", write_wav(tmp_path / "long.wav", tones(longer))).split() == longer.split()

    without = cli("transcribe", "out/model", "long.wav")
    assert (without.status, 'No model family "tones" is installed' in without.err) == (2, True)


def test_a_family_that_cannot_be_imported_stops_no_other(tmp_path):
    command = install(EXAMPLE, "broken", {"stt_workflows.families": {"broken": "absent:Family"}}, tmp_path / "site")
    command("init", "--model", "facebook/wav2vec2-base-960h")
    assert "wav2vec2, HuBERT or WavLM" in (tmp_path / "workflow.json").read_text("utf-8")


def test_an_outside_pass_is_found_by_entry_point(tmp_path):
    entry_points = {"stt_workflows.passes": {"FixLanguage": "my_code:FixLanguage"}}
    assert "FixLanguage" in install(ROOT / "docs/examples", "mine", entry_points, tmp_path / "site")("passes")


@pytest.mark.parametrize(("name", "beams"), [("whisper-openvino", 3), ("whisper-openvino-dynamic", 1)])
def test_whispers_caches_stay_in_a_backends_own_tensors(tmp_path, monkeypatch, name, beams):
    example, read_by_host = runpy.run_path(EXAMPLE / "boxed_backend.py"), []
    read = example["Box"].__array__
    monkeypatch.setattr(example["Box"], "__array__", lambda box, *_, **__: read_by_host.append(box.shape) or read(box))
    model = plugin.Model.open(unzipped(name, tmp_path))
    recogniser = model.family.load(model, example["BoxedBackend"](model, plugin.Placement(tmp_path, CPU, None)))
    speech = read_audio(SPOKEN)
    assert recogniser.transcribe(speech, beams=beams).text == "stored"
    transcript = recogniser.transcribe(np.concatenate([speech, silence(9)] * 3), language="en", beams=beams)
    assert len(transcript.segments) == 3
    assert {len(shape) for shape in read_by_host} == {2, 3}  # logits and hidden states; a cache has four axes


def test_a_backend_that_is_not_installed_or_runs_another_format_is_refused(cli, tmp_path):
    accelerators = '--set=systems.local.accelerators=[{"device": "cpu", "backend": "openvio"}]'
    assert (
        'backend: no installed backend is called "openvio". Did you mean "openvino"?'
        in cli("validate", "whisper_cpu.json", accelerators).err
    )
    assert (
        "it cannot run an OpenVINO model"
        in cli("validate", "whisper_cpu.json", accelerators.replace("openvio", "onnx")).err
    )
    model = plugin.Model.open(unzipped("ctc-onnx", tmp_path))
    model.changed(target=CPU.changed(backend="openvino")).save_manifest()
    with pytest.raises(stt_workflows.InputError, match="OpenVINO runs openvino models, and this one is onnx"):
        stt_workflows.load(tmp_path)


@pytest.mark.parametrize(("module", "page"), [(plugin, "extending.md"), (stt_workflows, "python.md")])
def test_every_public_name_exists_and_is_documented(module, page):
    documented = set(re.findall(r"`(\w+)", (ROOT / "docs" / page).read_text("utf-8")))
    assert [name for name in module.__all__ if getattr(module, name) is None or name not in documented] == []


def test_the_names_that_a_release_has_shown_are_still_there():
    assert all(isinstance(getattr(plugin, name), type) for name in ("LiveDecoder", "Reading", "Notice"))


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["docs/examples", "tests/stored/format-1/plug-in"])
def test_the_documented_pass_loader_and_metric_run(cli, tmp_path, clips, folder):
    shutil.copytree(ROOT / folder, tmp_path, dirs_exist_ok=True)
    write_wav(tmp_path / "data/where_did_you_leave_the_ladder.wav", read_audio(clips[1].audio))
    write_wav(tmp_path / "data/nothing.wav", silence(1))
    assert cli("run", "my_workflow.json", "--data", "data").status == 3
    report = json.loads((tmp_path / "out/report.json").read_text("utf-8"))
    assert (report["results"][0]["custom"], report["passes"][1]["notes"]) == ({"heard": 0.5}, {"language": "en"})
    assert stt_workflows.load(tmp_path / "out/model").transcribe(silence(1)).language == "en"
