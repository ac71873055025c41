import contextlib
import errno
import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from helpers import build, unzipped, write_json
from stt_workflows import InputError
from stt_workflows.packaging import swap
from stt_workflows.packaging.output import staged_output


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


def deliver(folder, word):
    with staged_output(folder) as staging:
        fill(staging, word)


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
from stt_workflows.children import child_environment
from stt_workflows.packaging.output import staged_output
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
