import contextlib
import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from helpers import SPOKEN, build, contents, unzipped, write_json
from stt_workflows import InputError
from stt_workflows.building.evaluation.measuring import ModelProcess
from stt_workflows.building.runs import swap
from stt_workflows.building.runs.output_folder import staged_output


def test_a_run_replaces_only_its_own_output(tmp_path, random_whisper):
    def chain():
        build(tmp_path, random_whisper, "OnnxConversion")

    (tmp_path / "out/model").mkdir(parents=True)
    (tmp_path / "out/model/mine.txt").write_text("mine")
    with pytest.raises(InputError, match="not written by a run"):
        chain()
    shutil.rmtree(tmp_path / "out")
    chain()
    for name in ("out/notes.txt", "out/model/notes.txt"):
        (tmp_path / name).write_text("mine")
    chain()
    assert [path.read_text() for path in (tmp_path / "out").rglob("notes.txt")] == ["mine", "mine"]


def fill(staging, word):
    (staging / "model").mkdir()
    manifest = {"format_version": 1, "family": word, "format": "", "source": {"name": "", "sha256": ""}}
    write_json(staging / "model/model.json", manifest | {"files": {"weights": 3}})
    (staging / "model/weights").write_text(word)
    write_json(staging / "report.json", {"format_version": 1, "results": word})
    (staging / "report.md").write_text(word)


def deliver(folder, word, is_rejected=False):
    with staged_output(folder) as output:
        fill(output.staging, word)
        if is_rejected:
            output.reject()


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_swap_that_is_stopped_at_any_step_is_completed(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(swap, "_exchanged", lambda *_: False)
    for steps in itertools.count(1):
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
        (out / swap.STAGING).mkdir(parents=True)
        fill(out, "old")
        fill(out / swap.STAGING, "new")
        left = iter(range(steps))
        with monkeypatch.context() as patch, contextlib.suppress(StopIteration):
            for name in ("rename", "replace", "unlink"):
                real = getattr(Path, name)
                patch.setattr(Path, name, lambda *a, real=real, left=left, **k: (next(left), real(*a, **k))[1])
            swap.commit(out)
        if (out / "report.md").exists():
            assert (out / "report.md").read_text() == (out / "model/weights").read_text()
        swap.tidy(out)
        assert sorted(path.name for path in out.iterdir()) == ["model", "report.json", "report.md"]
        assert (out / "report.md").read_text() == (out / "model/weights").read_text() == "new"
        if next(left, None) is not None:
            break
    assert steps > 5


@pytest.mark.parametrize("damage", ['{"format_version": 1, "family": "x"}', "\0\0"])
def test_a_package_with_a_damaged_manifest_is_replaced_and_nothing_is_lost(tmp_path, damage):
    (unzipped("ctc-onnx", tmp_path / "model") / "model.json").write_text(damage)
    (tmp_path / "model/runtime").mkdir(exist_ok=True)
    (tmp_path / "model/runtime/stt_workflows_runtime-0.whl").touch()
    (tmp_path / "model/mine.txt").write_text("mine")
    deliver(tmp_path, "new")
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["model.json", "weights"]
    assert (tmp_path / "model.damaged/mine.txt").read_text() == "mine"


def test_a_read_only_folder_is_found_before_the_work(tmp_path, monkeypatch):
    def refuse(path, *_, **__):
        if path.is_relative_to(tmp_path):
            raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(InputError, match=r"Read-only file system.*--output-dir"), staged_output(tmp_path):
        pytest.fail("the work began")


BUSY_RUN = """
import subprocess, sys, time
from pathlib import Path
from stt_workflows.building.children import child_environment
from stt_workflows.building.runs.output_folder import staged_output
with staged_output(Path(sys.argv[1])), child_environment() as environment:
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], env=environment)
    print(flush=True)
    time.sleep(600)
"""


def test_a_killed_run_leaves_the_old_package_and_no_process(tmp_path):
    deliver(tmp_path, "old")
    with subprocess.Popen([sys.executable, "-c", BUSY_RUN, tmp_path], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        children = psutil.Process(run.pid).children(recursive=True)
        run.kill()
        assert run.stdout.read() == b""  # it returns when the child, which shares the pipe, is gone
    for _ in range(600):
        if not (tmp_path / swap.STAGING).exists():
            break
        time.sleep(0.05)
    assert len(children) >= 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "report.json", "report.md"]
    assert (tmp_path / "model/weights").read_text() == "old"


def test_a_package_that_is_in_use_keeps_its_report(tmp_path, monkeypatch):
    def rename(path, target, real=Path.rename):
        if path == tmp_path / "model":
            raise PermissionError(errno.EACCES, "In use")
        return real(path, target)

    deliver(tmp_path, "old")
    monkeypatch.setattr(swap, "_exchanged", lambda *_: False)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(PermissionError):
        deliver(tmp_path, "new")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "report.json", "report.md"]
    assert (tmp_path / "report.md").read_text() == (tmp_path / "model/weights").read_text() == "old"


def test_a_rejected_output_lies_beside_a_package_until_one_is_accepted(tmp_path):
    deliver(tmp_path, "first", is_rejected=True)
    assert not (tmp_path / "rejected").exists()  # the folder was empty
    before = contents(tmp_path)
    for word in ("second", "third"):
        deliver(tmp_path, word, is_rejected=True)
        assert (
            (tmp_path / "rejected/model/weights").read_text() == (tmp_path / "rejected/report.md").read_text() == word
        )
    assert before.items() <= contents(tmp_path).items()
    (tmp_path / "rejected/model/mine.txt").write_text("mine")
    deliver(tmp_path, "good")
    assert contents(tmp_path / "rejected") == {"model/mine.txt": b"mine"}
    (tmp_path / "rejected/model/mine.txt").unlink()
    deliver(tmp_path, "bad", is_rejected=True)
    deliver(tmp_path, "good")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "report.json", "report.md"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("killed", "options", "status"), [("", ["--max-size-mib", 0], 3), ("input", [], 1), ("p1", [], 1)]
)
def test_a_run_that_misses_a_goal_or_loses_a_worker_leaves_the_package(
    cli, tmp_path, random_whisper, monkeypatch, killed, options, status
):
    def start_and_kill(process, measured, start=ModelProcess.__init__):
        start(process, measured)
        if measured.name == killed:
            process._process.kill()

    metrics = [{"name": "accuracy", "type": "accuracy"}]
    build(tmp_path, random_whisper, "OnnxConversion")
    before = contents(tmp_path / "out")
    monkeypatch.setattr(ModelProcess, "__init__", start_and_kill)
    measured = ["--set", f"evaluators={json.dumps({'e': {'metrics': metrics}})}", "--set", "evaluator=e"]
    outcome = cli("run", "workflow.json", *measured, "--data", SPOKEN, *options)
    assert (outcome.status, outcome.out.strip().endswith("rejected")) == (status, True)
    assert {name: each for name, each in contents(tmp_path / "out").items() if "rejected/" not in name} == before
    assert cli("verify", "out/rejected/model").status == 0


def test_a_second_run_is_refused_whatever_its_folder_for_temporary_files(tmp_path):
    (tmp_path / "other").mkdir()
    command = [sys.executable, "-c", BUSY_RUN, tmp_path / "out"]
    elsewhere = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path / "other"))
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=elsewhere) as run:
        try:
            run.stdout.readline()
            with pytest.raises(InputError, match="another run is writing here"):
                deliver(tmp_path / "out", "new")
            assert (tmp_path / "out" / swap.STAGING).is_dir()
        finally:
            run.kill()


def test_a_signal_that_strikes_while_a_run_tidies_up_leaves_no_staging(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), staged_output(tmp_path) as output:
        fill(output.staging, "new")
        monkeypatch.setattr("stt_workflows.building.runs.output_folder.tidy", interrupt)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "report.json", "report.md"]
