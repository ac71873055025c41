"""A new virtual environment, so that a bundle holds what its package requires, and nothing else that is installed."""

import subprocess
import sys
import sysconfig
from importlib.metadata import Distribution, distributions
from pathlib import Path

from stt_workflows.building.children import child_environment
from stt_workflows.errors import WorkError

_PART_OF_ANY_ENVIRONMENT = ("pip", "setuptools")
_LINES_OF_A_FAILURE = 3


class Environment:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        _run([sys.executable, "-I", "-m", "venv", str(folder)], "A virtual environment could not be made.")

    def install(self, *requirements: str) -> None:
        failure = "pip could not install what the bundle needs. Check the network, and run again."
        self.run_module("pip", ["install", "--quiet", "--disable-pip-version-check", *requirements], failure)

    def run_module(self, module: str, arguments: list[str], failure: str) -> None:
        _run([str(self._path("scripts") / "python"), "-I", "-m", module, *arguments], failure)

    def libraries(self) -> list[Distribution]:
        found = distributions(path=[str(self._path("purelib"))])
        return sorted((each for each in found if each.name not in _PART_OF_ANY_ENVIRONMENT), key=lambda each: each.name)

    def _path(self, name: str) -> Path:
        return Path(sysconfig.get_path(name, "venv", {"base": self._folder, "platbase": self._folder}))


def _run(command: list[str], failure: str) -> None:
    with child_environment() as variables:
        variables.pop("PYTHONPATH", None)  # the processes that these tools start would heed it
        done = subprocess.run(command, env=variables, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        last_lines = (done.stderr or done.stdout).strip().splitlines()[-_LINES_OF_A_FAILURE:]
        raise WorkError(" ".join([failure, *last_lines]))
