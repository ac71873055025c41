"""Fixtures that several test files share. Packages are built once for all of pytest's workers."""

import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import httpx2
import psutil
import pytest
from filelock import FileLock
from huggingface_hub import constants, errors
from hypothesis import settings

import stt_workflows
from helpers import SHARED, TINY, load_graphs, write_json, write_manifest
from stt_workflows.building.datasets.discovery import read_recordings
from stt_workflows.building.datasets.source import SAMPLE, DataSource
from stt_workflows.building.evaluation import other_load
from stt_workflows.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


SLOW_FIXTURES = {"npu_run", "cpu_package", "refereed_run", "shared", "chromium", "node"}


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def offline_unless_slow(request, monkeypatch):
    """The variable is for child processes."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("mark this test slow"))


@pytest.fixture
def hub_answers(monkeypatch):
    """Call it with the status of the Hub's refusal, or with None for a machine without a network."""

    def set_status(status):
        def refuse(*_, **__):
            if status is None:
                raise errors.LocalEntryNotFoundError("offline")
            response = httpx2.Response(status, request=httpx2.Request("GET", "https://hub.invalid"))
            raise errors.LocalEntryNotFoundError("not cached") from errors.HfHubHTTPError("refused", response=response)

        monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)

    return set_status


@pytest.fixture(autouse=True)
def library_logging(caplog):
    """Undoes what would leave `caplog` empty: a command takes our logger, and NNCF raises pytest's handler's level."""
    caplog.handler.setLevel(logging.NOTSET)
    log = logging.getLogger("stt_workflows")
    log.handlers, log.propagate = [], True


@pytest.fixture(scope="session", autouse=True)
def common(tmp_path_factory):
    """A folder that all workers share. It also holds the cache, so that the user's own is left alone."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STT_WORKFLOWS_CACHE_DIR", str(folder / "cache"))
        patch.setenv("STT_WORKFLOWS_REFEREE", "none")  # the default ones take minutes to build
        patch.delenv("STT_WORKFLOWS_NPU_PYTHON", raising=False)
        patch.setattr(other_load, "_MOST_CORES_TAKEN", 1000)  # pytest's workers are other programs to each other
        patch.setenv("OMP_WAIT_POLICY", "PASSIVE")  # spinning threads make PyTorch many times slower on shared cores
        yield folder


@pytest.fixture(scope="session")
def once(common):
    def make(name, build):
        folder = common / name
        with FileLock(common / f"{name}.lock"):
            if not (common / f"{name}.done").exists():
                shutil.rmtree(folder, ignore_errors=True)
                build(folder)
                (common / f"{name}.done").touch()
        return folder

    return make


@pytest.fixture(scope="session")
def clips():
    """The sample's evaluation part. The last one lasts two minutes."""
    return list(read_recordings(SAMPLE, DataSource(), "evaluation"))


@pytest.fixture(scope="session")
def random_whisper(once):
    from random_models import save_whisper

    return once("random-whisper", save_whisper)


@pytest.fixture(scope="session")
def random_parakeet(once):
    from random_parakeet import save_parakeet

    return once("random-parakeet", save_parakeet)


@pytest.fixture(scope="session")
def npu_run(once):
    """The output folder of whisper_npu.json with whisper-tiny, and fewer buckets."""
    sizes = {"passes.pin.sizes": {"positions": [384, 1500]}, "passes.quantize.subset_size": 16}
    return once(
        "npu", lambda out: stt_workflows.run("whisper_npu.json", model=TINY, limit=4, output_dir=out, settings=sizes)
    )


@pytest.fixture(scope="session")
def cpu_package(once):
    quick = {"evaluator": None, "passes.quantize.subset_size": 16}
    return (
        once("cpu", lambda out: stt_workflows.run("whisper_cpu.json", model=TINY, output_dir=out, settings=quick))
        / "model"
    )


@pytest.fixture(scope="session")
def refereed_run(once, cpu_package, clips):
    """The output folder of whisper_cpu.json with whisper-tiny on clips without references, which lie in clips.json.

    The default referee has then been built, and its transcripts of those are cached.
    """
    if psutil.virtual_memory().total < 12 * 10**9:
        pytest.skip("needs 12 GB of memory, to build Parakeet")

    def build(out):
        out.mkdir()
        data = write_json(out / "clips.json", [{"audio": each.audio, "language": "en"} for each in clips[:18]])
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("STT_WORKFLOWS_REFEREE")
            stt_workflows.run(
                "whisper_cpu.json", model=TINY, data=data, output_dir=out, settings={"passes.quantize.subset_size": 16}
            )

    return once("refereed", build)


@pytest.fixture(scope="session")
def static_model(npu_run):
    return load_graphs(npu_run / "model")


@pytest.fixture
def one_clip_is_timed(monkeypatch):
    """Where the input row's texts are cached, transformers then has little to do."""
    monkeypatch.setattr("stt_workflows.building.evaluation.measuring._SAMPLE_RECORDINGS", (1, 1))


@pytest.fixture
def manifest(tmp_path, clips):
    return write_manifest(tmp_path / "clips.jsonl", clips[:4])


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs real speech and Intel's compiler, in ../shared or STT_BENCH_DIR")
    return SHARED


@pytest.fixture(scope="session")
def node():
    if not shutil.which("node") or not shutil.which("npm"):
        pytest.skip("needs Node.js and npm on PATH")
    return shutil.which("node")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        status = main([str(each) for each in arguments])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def browser(chromium):
    return chromium()


@pytest.fixture
def chromium():
    """Launches one. For one test only: Playwright's event loop keeps this thread from starting another."""
    from playwright.sync_api import sync_playwright

    found = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not found:
        pytest.skip("needs Chromium on PATH, or named in CHROMIUM")
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-component-update"]
        yield lambda *more: playwright.chromium.launch(executable_path=Path(found), args=[*arguments, *more])
