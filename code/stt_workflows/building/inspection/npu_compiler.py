"""Asks Intel's NPU compiler about a graph. No NPU is needed for that."""

import contextlib
import functools
import itertools
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stt_workflows.building.children import child_environment
from stt_workflows.errors import InputError

PYTHON_VARIABLE = "STT_WORKFLOWS_NPU_PYTHON"
DEFAULT_PLATFORM = "4000"
_SCRIPT = Path(__file__).with_name("npu_compile_script.py")
_PROBE_LIMIT_S = 900  # a wrapper may install its Python on first use
_LAST_LINE = b"the script has ended"
_running: set[int] = set()


@dataclass(frozen=True)
class CompileResult:
    ok: bool
    estimated_ms: float | None = None
    message: str | None = None
    timed_out: bool = False


@dataclass(frozen=True)
class NpuCompiler:
    HOW_TO_GET = (
        "The compiler comes with an Intel NPU's driver, and with OpenVINO's Windows wheels (2026.0 and later). "
        f"Run there, or set {PYTHON_VARIABLE} to a Python that has one."
    )

    python: str
    version: str

    @staticmethod
    def find() -> "NpuCompiler | None":
        return _find_compiler(os.environ.get(PYTHON_VARIABLE, ""))

    @staticmethod
    def default_platform() -> str:
        from stt_workflows.model.openvino_files import openvino_core

        is_present = any(name.startswith("NPU") for name in openvino_core().available_devices)
        return str(openvino_core().get_property("NPU", "DEVICE_ARCHITECTURE")) if is_present else DEFAULT_PLATFORM

    @property
    def description(self) -> str:
        return f"OpenVINO {self.version}" + ("" if self.python == sys.executable else f", from {PYTHON_VARIABLE}")

    def compile(
        self, files: Sequence[Path], platform: str, limit_s: float, cache_prefixes: Sequence[str] = ()
    ) -> CompileResult:
        paths = [str(path.resolve()) for path in files]
        output = _run(self.python, [platform, ",".join(cache_prefixes) or ",", *paths], limit_s)
        if output is None:
            return CompileResult(
                False, message=f"{files[0].name} did not compile within {limit_s:g} s.", timed_out=True
            )
        if _version_in(output) is None:
            return CompileResult(False, message=f"{files[0].name}: {_error_lines(output)}")
        estimate = re.search(r"Estimated inference latency[^\d\n]*([\d.]+) *(us|ms)?", output)
        if not estimate:
            return CompileResult(True)
        units_in_a_ms = 1 if estimate[2] == "ms" else 1000
        return CompileResult(True, round(float(estimate[1]) / units_in_a_ms, 3))

    def stop(self) -> None:
        """Ends the compilations that other threads still wait for."""
        for pid in list(_running):
            _kill_tree(pid)


@functools.cache
def _find_compiler(other_python: str) -> NpuCompiler | None:
    probe = [NpuCompiler.default_platform()]
    version = _version_in(_run(sys.executable, probe, _PROBE_LIMIT_S) or "")
    if version:
        return NpuCompiler(sys.executable, version)
    if not other_python:
        return None
    python = shutil.which(other_python)
    if python is None:
        raise InputError(f"{PYTHON_VARIABLE} is {other_python}, which is not a program. Correct it or unset it.")
    output = _run(python, probe, _PROBE_LIMIT_S) or "it did not answer"
    version = _version_in(output)
    if version is None:
        raise InputError(
            f"{PYTHON_VARIABLE} is {python}, which cannot compile for an NPU ({_error_lines(output)}). "
            + NpuCompiler.HOW_TO_GET
        )
    return NpuCompiler(python, version)


def _run(python: str, arguments: Sequence[str], limit_s: float) -> str | None:
    """What it printed, or None if it ran out of time."""
    command = [python, str(_SCRIPT), *arguments]
    pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with child_environment() as environment, subprocess.Popen(command, env=environment, **pipes) as process:
        assert process.stdout
        _running.add(process.pid)
        started = time.monotonic()
        timer = threading.Timer(limit_s, _kill_tree, [process.pid])
        timer.start()
        try:
            # Not to the end of the pipe: under Wine, the first compiler's stays open until the last one has ended.
            lines = list(itertools.takewhile(lambda line: line.strip() != _LAST_LINE, process.stdout))
        finally:
            timer.cancel()
            _running.discard(process.pid)
            _kill_tree(process.pid)
    return b"".join(lines).decode("utf-8", "replace") if time.monotonic() - started < limit_s else None


def _kill_tree(pid: int) -> None:
    """The Python may be a wrapper, whose child would go on compiling."""
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def _version_in(output: str) -> str | None:
    found = re.search(r"^compiled by OpenVINO ([\d.]+)", output, re.MULTILINE)
    return found[1] if found else None


def _error_lines(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if not re.search(r"^\s*$|\[INFO\]|^Exception from", line)]
    return " ".join(lines[-3:])[-400:] or "the compiler crashed"
