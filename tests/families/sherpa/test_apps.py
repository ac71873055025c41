"""The shipped workflows with real weights, and the examples that an app begins from."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import sherpa_onnx

import stt_workflows
from helpers import ROOT, TINY, wer, write_json, write_wav
from references import whisper_text
from stt_workflows.audio.reading import read_audio

pytestmark = pytest.mark.slow
EXAMPLES = ROOT / "docs/examples/sherpa"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory, clips):
    """A short one, and one of two minutes."""
    folder = tmp_path_factory.mktemp("recordings")
    return {
        write_wav(folder / f"{each.audio.stem}.wav", read_audio(each.audio)): each for each in (clips[1], clips[-1])
    }


@pytest.fixture(scope="module", params=["whisper", "parakeet"])
def run(request, tmp_path_factory, recordings):
    """The report, and the package."""
    if request.param == "parakeet" and psutil.virtual_memory().total < 12 * 10**9:
        pytest.skip("needs 12 GB of memory, to build Parakeet")
    out = tmp_path_factory.mktemp(request.param)
    rows = [{"audio": file, "text": clip.reference, "language": "en"} for file, clip in recordings.items()]
    report = stt_workflows.run(
        f"{request.param}_sherpa.json",
        model=TINY if request.param == "whisper" else None,
        data=write_json(out / "clips.json", rows),
        output_dir=out,
        settings={"evaluate_input_model": False, "evaluators.speech.metrics.0.sub_types": [{"name": "wer"}]},
    )
    yield report, out / "model"
    shutil.rmtree(out)


@pytest.fixture(scope="module")
def node_project(node, tmp_path_factory):
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("node") / "example")
    subprocess.run([shutil.which("npm"), "install", "--no-audit", "--no-fund"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def c_program(tmp_path_factory):
    if not shutil.which("cc") or sys.platform == "win32":
        pytest.skip("needs a C compiler named cc")
    wheel = Path(sherpa_onnx.__file__).parent
    program = tmp_path_factory.mktemp("c") / "transcribe"
    options = ["-Wall", "-Werror", f"-I{wheel / 'include'}", f"-L{wheel / 'lib'}", f"-Wl,-rpath,{wheel / 'lib'}"]
    subprocess.run(["cc", EXAMPLES / "transcribe.c", *options, "-lsherpa-onnx-c-api", "-o", program], check=True)
    return program


def words_from(command, **options):
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, **options).stdout.split()


def words_in_report(report):
    return [each.hypothesis.split() for each in report.delivered[0].utterances]


def test_it_is_measured_in_sherpa_onnx_and_verifies(cli, run):
    report, package = run
    (result,) = report.delivered
    assert (result.runtime, result.wer < 0.06) == ("sherpa-onnx", True)
    assert "sherpa-onnx==" in (package / "requirements.txt").read_text("utf-8")
    assert "How far is it to the next village" in cli("verify", package).out


def test_the_node_example_gives_the_reports_transcripts(run, recordings, node, node_project):
    report, package = run
    found = [words_from([node, node_project / "transcribe.js", package, file, "en"]) for file in recordings]
    assert found == words_in_report(report)


def test_the_c_example_gives_the_reports_transcripts(run, recordings, c_program):
    report, package = run
    assert [words_from([c_program, package, file, "en"]) for file in recordings] == words_in_report(report)


def test_speech_is_not_labelled_with_a_language_that_parakeet_did_not_hear(run, clips):
    model = stt_workflows.load(run[1])
    if not model.detects_language:
        transcript = model.transcribe(clips[2].audio, language="ru")
        assert [notice.kind for notice in transcript.notices] == ["other_language"]
    assert model.transcribe(clips[2].audio, language="en").language == "en"


def test_the_lines_in_the_packages_readme_run(run, node, node_project):
    _, package = run
    (script,) = re.findall(r"```js\n(.*?)```", (package / "README.md").read_text("utf-8"), re.DOTALL)
    (node_project / "readme.js").write_text(script, "utf-8")
    words = words_from([node, node_project / "readme.js"], cwd=package)
    assert wer("How far is it to the next village?", " ".join(words)) == 0


def test_an_english_only_whisper_gives_its_text(cli, tmp_path, clips):
    assert cli("run", "whisper_sherpa.json", "--model", f"{TINY}.en", "--set", "evaluator=null").status == 0
    found = json.loads(cli("transcribe", "out/model", clips[1].audio, "--format", "json").out)
    assert (found["language"], wer(whisper_text(read_audio(clips[1].audio)), found["text"])) == ("en", 0)
