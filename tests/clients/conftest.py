"""The real server with whisper-tiny, on loopback. STT_WORKFLOWS_PYTHON names the Python that has the project."""

import contextlib
import os
import re
import subprocess

import pytest

# Its first reading of a live session takes this long, as on a machine that is swamped.
STALLING_SERVER = """
import sys, time
from stt_workflows.cli.main import main
from stt_workflows.live.listener import Listener
step, stalls_s = Listener._timed_step, [float(sys.argv[1])]
def stalling_step(self, due_since):
    time.sleep(stalls_s.pop() if stalls_s else 0)
    return step(self, due_since)
Listener._timed_step = stalling_step
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture(scope="session")
def project_python():
    if "STT_WORKFLOWS_PYTHON" not in os.environ:
        pytest.fail('Set STT_WORKFLOWS_PYTHON to a Python that has this project, with its extra "serve".')
    return os.environ["STT_WORKFLOWS_PYTHON"]


@pytest.fixture(scope="session")
def package(project_python, tmp_path_factory):
    """pytest's workers share the cache, so only one of them does the passes."""
    out = tmp_path_factory.mktemp("out")
    options = ["--model", "openai/whisper-tiny", "--set", "evaluator=null"]
    options += ["--output-dir", out, "--cache-dir", tmp_path_factory.getbasetemp().parent / "cache"]
    subprocess.run([project_python, "-m", "stt_workflows", "run", "whisper_cpu.json", *options], check=True)
    return out / "model"


@pytest.fixture
def serving(project_python, package):
    """Gives the server's address."""

    @contextlib.contextmanager
    def start(stall_s=0):
        command = [project_python, "-c", STALLING_SERVER, str(stall_s), "serve", package, "--port", "0"]
        with subprocess.Popen([*command, "--threads", "1"], stdout=subprocess.PIPE, text=True) as process:
            try:
                yield re.search(r"127\.0\.0\.1:\d+", process.stdout.readline())[0]
            finally:
                process.kill()

    return start
