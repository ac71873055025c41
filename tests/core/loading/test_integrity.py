import json
import os
import shutil
import subprocess
import sys

import pytest

import stt_workflows
from helpers import ROOT, SPOKEN, unzipped, write_json
from stt_workflows.building.runs.package.assembly import record_files
from stt_workflows.building.workflow.overrides import set_value
from stt_workflows.model import integrity
from stt_workflows.model.folder import Model


@pytest.fixture
def first_release(tmp_path):
    return unzipped("whisper-openvino", tmp_path / "package")


@pytest.fixture
def hashed(first_release):
    (first_release / "README.md").write_text("ours")
    return record_files(Model.open(first_release)).folder


def edit(package, key, value):
    manifest = json.loads((package / "model.json").read_text("utf-8"))
    set_value(manifest, key, value)
    write_json(package / "model.json", manifest)


def test_zeros_in_the_weights_are_noticed_even_after_a_good_load(cli, hashed, monkeypatch):
    monkeypatch.setattr(integrity, "_COARSEST_FILE_TIME_S", 0)
    stt_workflows.load(hashed)
    with monkeypatch.context() as patch:
        patch.setattr(integrity, "hash_file", lambda _: pytest.fail("an unchanged package is hashed once"))
        stt_workflows.load(hashed)
    before = (weights := hashed / "weights.bin").stat()
    shutil.copyfile(weights, copy := hashed / "copy")
    with copy.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(bytes(1000))
    os.utime(copy.replace(weights), ns=(before.st_atime_ns, before.st_mtime_ns))
    for command in (
        ["transcribe", hashed, SPOKEN],
        ["verify", hashed],
        ["serve", hashed],
        ["evaluate", hashed, "--data", SPOKEN],
    ):
        outcome = cli(*command)
        assert (outcome.status, "weights.bin: damaged" in outcome.err) == (2, True)


def test_only_verify_minds_a_file_that_loading_does_not_read(cli, hashed):
    (hashed / "README.md").write_text("mine")
    assert (cli("transcribe", hashed, SPOKEN).status, cli("verify", hashed).status) == (0, 2)


def test_a_plausible_wrong_value_breaks_the_seal_and_a_users_setting_does_not(cli, hashed):
    edit(hashed, "batch_size", 2)
    edit(hashed, "segmentation.skip_silence", False)
    assert cli("transcribe", hashed, SPOKEN).out == "stored\n"
    edit(hashed, "settings.tokens.end", 5)
    assert "model.json: damaged" in cli("transcribe", hashed, SPOKEN).err


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("batch_size", 0),
        ("settings.heads", 7),
        ("settings.heads", 1),
        ("settings.fft_size", 1_000_000_000),
        ("settings.fft_size", 512),
        ("settings.tokens.end", 10**9),
        ("settings.renamed", 1),
        ("graphs.0.role", "other"),
        ("graphs.0.sizes.positions", 10**12),
        ("graphs.0.weights", "../weights.bin"),
        ("graphs.0.weights", "..\\weights.bin"),
        ("graphs.0.file", "C:/encoder.xml"),
        ("graphs", []),
    ],
)
def test_a_value_that_cannot_be_is_refused_without_any_hash(cli, first_release, key, value):
    shutil.copy(first_release / "weights.bin", first_release.parent)
    edit(first_release, key, value)
    outcome = cli("transcribe", first_release, SPOKEN)
    assert (outcome.status, "model.json" in outcome.err) == (2, True)


def test_endless_nesting_is_refused(cli, first_release):
    (first_release / "model.json").write_text("[" * 100_000)
    assert cli("transcribe", first_release, SPOKEN).status == 2


def test_mutated_input_gives_no_traceback_crash_or_hang(cpu_package):
    counts = ["--audio", "40", "--packages", "12", "--workflows", "50", "--kserve", "300"]
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks/fuzz.py", cpu_package, *counts], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "a transcript with a warning" in done.stdout
