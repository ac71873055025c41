"""A bundle is a program of its own, with no Python beside it."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import stt_workflows
from helpers import ROOT, build, silence, wer, write_wav
from stt_workflows.audio.reading import read_audio
from stt_workflows.cli.main import main


@pytest.fixture(scope="module")
def bundle(cpu_package, tmp_path_factory):
    """Without file decoding, and moved since it was made."""
    folder = tmp_path_factory.mktemp("bundle")
    package = shutil.copytree(cpu_package, folder / "model")
    (package / "private.wav").touch()
    assert main(["bundle", str(package), "--output-dir", str(folder / "made"), "--without-file-decoding"]) == 0
    shutil.rmtree(package)
    return (folder / "made").rename(folder / "an app \u00e9")


def run(bundle, *arguments, given=b""):
    """With no PATH, no home and no locale."""
    kept = ("SYSTEMROOT", "TEMP", "STT_WORKFLOWS_CACHE_DIR", "OPENBLAS_")  # the last change how NumPy rounds
    variables = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    return subprocess.run([bundle / "stt-workflows", *arguments], input=given, capture_output=True, env=variables)


def as_raw(samples):
    return (samples * 32767).astype("<i2").tobytes()


def test_it_gives_the_packages_words_for_a_long_recording(bundle, cpu_package, clips, tmp_path):
    wav = write_wav(tmp_path / "long.wav", read_audio(clips[-1].audio))
    done = run(bundle, "transcribe", "-", "--format", "json", given=wav.read_bytes())
    text = json.loads(done.stdout)["text"]
    assert text == stt_workflows.load(cpu_package).transcribe(wav).text
    assert wer(clips[-1].reference, text) < 0.1


def test_it_verifies_itself_on_the_native_kernels(bundle):
    done = run(bundle, "verify")
    assert (done.returncode, b"native kernels" in done.stdout) == (0, True)


def test_it_writes_chinese_in_a_regions_characters(bundle, clips, tmp_path):
    """That takes the files of data of two libraries."""
    wav = write_wav(tmp_path / "a.wav", read_audio(clips[1].audio))
    done = run(bundle, "transcribe", wav, "--language", "zh-TW", "--format", "srt")
    assert (done.returncode, b"-->" in done.stdout) == (0, True), done.stderr


def test_the_node_example_gets_live_captions(bundle, clips, node):
    speech = np.concatenate([read_audio(clips[1].audio), silence(1), read_audio(clips[2].audio)])
    command = [node, ROOT / "docs/examples/bundle/captions.js", bundle / "stt-workflows"]
    done = subprocess.run(command, input=as_raw(speech), capture_output=True)
    assert done.returncode == 0, done.stderr
    assert wer(f"{clips[1].reference} {clips[2].reference}", done.stdout.decode()) < 0.2


def test_what_it_cannot_do_is_named(bundle, clips):
    coded = run(bundle, "transcribe", clips[1].audio)
    assert (coded.returncode, b"a bundle with file decoding" in coded.stderr) == (2, True)
    other = run(bundle, "serve")
    assert (other.returncode, b"usage: stt-workflows transcribe" in other.stderr) == (2, True)


def test_it_holds_every_licence_and_nothing_else_of_the_users_or_under_the_gpl(bundle):
    notice = (bundle / "NOTICE.md").read_text("utf-8")
    libraries = [line.split()[1] for line in notice.partition("## From the system")[0].splitlines() if line[:2] == "- "]
    assert "numpy" in libraries
    assert [name for name in libraries if not (bundle / "licences" / name).is_dir()] == []
    assert "PYTHON SOFTWARE FOUNDATION" in (bundle / "licences/python.txt").read_text("utf-8")
    assert (bundle / "model/licences/apache-2.0.txt").is_file()
    unwanted = ("x264", "avcodec", "readline", "torch", "private")
    assert [path for path in bundle.rglob("*") if any(word in path.name for word in unwanted)] == []


def test_with_file_decoding_it_reads_any_format_and_warns_of_the_gpl(cli, cpu_package, clips, tmp_path):
    outcome = cli("bundle", cpu_package, "--output-dir", "app")
    assert (outcome.status, "GPL" in outcome.err) == (0, True)
    assert wer(clips[1].reference, run(tmp_path / "app", "transcribe", clips[1].audio).stdout.decode()) == 0
    assert "GNU GENERAL PUBLIC LICENSE" in (tmp_path / "app/licences/gpl-3.0.txt").read_text("utf-8")


def test_a_folder_in_use_and_a_damaged_package_are_refused_at_once(cli, random_whisper, tmp_path):
    _, package = build(tmp_path, random_whisper, "OnnxConversion")
    outcome = cli("bundle", package, "--output-dir", "out")
    assert (outcome.status, "something is there already" in outcome.err) == (2, True)
    (package / "NOTICE.md").write_text("changed")
    outcome = cli("bundle", package, "--output-dir", "app")
    assert (outcome.status, "damaged" in outcome.err) == (2, True)
    assert not (tmp_path / "app").exists()
