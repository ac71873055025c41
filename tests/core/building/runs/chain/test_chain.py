"""Chains of passes, and their cache."""

import errno
import json
import shutil
import subprocess
import sys
import time

import pytest

import stt_workflows
from helpers import build, write_json
from random_models import save_whisper
from stt_workflows.model.folder import Model

FOLD = {"type": "FoldPadding", "margin": 50}
STALLING_PASS = """
import pathlib, time
from stt_workflows.plugin import Pass

class Stall(Pass):
    takes = ("onnx",)

    def run(self, model, context):
        model.copy_graphs(context.output)
        here = pathlib.Path(__file__).parent
        with (here / "runs").open("a") as runs:
            runs.write("x")
        while (here / "stall").exists():
            time.sleep(0.05)
        return model
"""


@pytest.fixture
def chain(tmp_path, random_whisper):
    def run(fold=FOLD, model=random_whisper):
        return build(tmp_path, model, "OnnxConversion", fold, "OpenVINOConversion", cache_dir="cache")[0]

    return run


def cached(report):
    return [row.cached for row in report.passes]


def hashes(report):
    return [row.sha256 for row in report.passes]


def test_only_a_changed_pass_and_the_later_ones_run_again(chain):
    assert cached(chain()) == [False, False, False]
    assert cached(chain()) == [True, True, True]
    assert cached(chain(FOLD | {"margin": 60})) == [True, False, False]


def test_changed_weights_in_the_same_folder_are_not_answered_from_the_cache(chain, tmp_path):
    first = chain(model=save_whisper(tmp_path / "checkpoint"))
    second = chain(model=save_whisper(tmp_path / "checkpoint", seed=1))
    assert not any(cached(second))
    assert hashes(first)[-1] != hashes(second)[-1]


def test_a_truncated_cache_file_is_made_again(chain, tmp_path):
    first = chain()
    (weights,) = (tmp_path / "cache").glob("passes/*/model/weights.bin")
    weights.write_bytes(weights.read_bytes()[:1000])
    again = chain()
    assert (cached(again), hashes(again)) == ([True, True, False], hashes(first))


def test_a_full_disk_leaves_the_earlier_output_and_no_cache_entry(chain, tmp_path, monkeypatch):
    chain()
    earlier = (tmp_path / "out/report.json").read_bytes()

    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Model, "save_manifest", no_space)
        with pytest.raises(OSError, match="No space"):
            chain(FOLD | {"margin": 60})
    assert (tmp_path / "out/report.json").read_bytes() == earlier
    assert cached(chain(FOLD | {"margin": 60})) == [True, False, False]


@pytest.mark.slow
def test_a_killed_run_leaves_no_entry_and_two_runs_share_one(tmp_path, random_whisper):
    (tmp_path / "stall.py").write_text(STALLING_PASS)
    passes = {"export": {"type": "OnnxConversion"}, "stall": {"type": "Stall", "user_script": "stall.py"}}
    workflow = write_json(
        tmp_path / "w.json", {"input_model": {"model_path": random_whisper}, "passes": passes, "evaluator": None}
    )

    def start(output):
        return subprocess.Popen(
            [sys.executable, "-m", "stt_workflows", "run", workflow, "--output-dir", tmp_path / output]
        )

    (tmp_path / "stall").touch()
    killed = start("a")
    while not (tmp_path / "runs").exists() and killed.poll() is None:
        time.sleep(0.05)
    killed.kill()
    killed.wait()
    (tmp_path / "stall").unlink()
    assert [process.wait() for process in [start("a"), start("b")]] == [0, 0]
    assert (tmp_path / "runs").read_text() == "xx"
    assert sorted(path.name for path in (tmp_path / "a").iterdir()) == [
        "model",
        "report.html",
        "report.json",
        "report.md",
    ]


def test_the_cache_is_listed_and_cleared_and_others_files_stay(chain, cli, tmp_path):
    chain()
    (tmp_path / "cache/passes/mine.txt").touch()
    libraries = tmp_path / "cache/libraries" / ("0" * 24)
    libraries.mkdir(parents=True)
    assert "3 entries" in cli("cache", "--cache-dir", "cache").out
    cli("cache", "clear", "--cache-dir", "cache")
    assert not libraries.exists()
    assert [path.name for path in (tmp_path / "cache/passes").iterdir()] == ["mine.txt"]


def test_a_pass_that_claims_to_change_nothing_is_checked(tmp_path, random_whisper):
    (tmp_path / "liar.py").write_text("""
from stt_families.whisper.building.passes.fold_padding import FoldPadding

class Liar(FoldPadding):
    def preserves_output(self):
        return True
""")
    with pytest.raises(stt_workflows.WorkError, match="logits differ"):
        build(
            tmp_path,
            random_whisper,
            "OnnxConversion",
            {"type": "Liar", "user_script": "liar.py", "margin": 4, "stand_ins": 2},
        )


@pytest.mark.slow
def test_bad_models_and_audio_each_give_one_clear_message(cli, tmp_path, random_whisper):
    shutil.copytree(random_whisper, tmp_path / "bare", ignore=shutil.ignore_patterns("token*", "vocab*", "merges*"))
    (tmp_path / "bert").mkdir()
    write_json(tmp_path / "bert/config.json", {"model_type": "bert"})
    (tmp_path / "corrupt.wav").write_bytes(b"RIFF" + bytes(range(200)))
    (tmp_path / "bad.jsonl").write_text(
        "\n".join(json.dumps({"audio": name, "text": "a"}) for name in ("gone.wav", "corrupt.wav"))
    )
    for arguments, causes in (
        (["--model", "bare"], ["the tokenizer is missing"]),
        (["--model", "bert"], ['model_type "bert"']),
        (["--model", random_whisper, "--data", "bad.jsonl"], ["line 1", "gone.wav", "line 2", "corrupt.wav"]),
    ):
        outcome = cli("run", "whisper_cpu.json", *arguments)
        assert (outcome.status, outcome.err.count("error: ")) == (2, 1)
        assert all(cause in outcome.err for cause in causes)


@pytest.mark.slow
def test_a_name_that_is_no_model_is_refused(cli):
    outcome = cli("run", "whisper_cpu.json", "--model", "not a model!")
    assert (outcome.status, "neither a folder here nor a model" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('model.manifest.settings | {"langauge": "en"}', "at settings.langauge"),
        ('model.manifest.settings | {"heads": "two"}', "at settings.heads"),
        ('model.settings.changed(langauge="en")', "langauge"),
    ],
)
def test_a_pass_that_gives_wrong_settings_is_the_one_that_fails(tmp_path, random_whisper, settings, cause):
    (tmp_path / "wrong.py").write_text(f"""
from stt_workflows.plugin import Pass

class Wrong(Pass):
    takes = ("onnx",)

    def run(self, model, context):
        model.copy_graphs(context.output)
        return model.changed(settings={settings})
""")
    with pytest.raises(stt_workflows.WorkError, match=f'"p2" .Wrong. failed: .*{cause}'):
        build(tmp_path, random_whisper, "OnnxConversion", {"type": "Wrong", "user_script": "wrong.py"}, FOLD)
