import shutil

import pytest

from helpers import build
from stt_workflows import InputError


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
