"""Where a model runs: on the device that was asked for or, where that cannot be, on its fallback."""

import logging
import time
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from stt_workflows.cores import thread_limit
from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.files import user_cache_folder
from stt_workflows.model.manifest import Accelerator, Device, Graph

Compiled = TypeVar("Compiled")
Result = TypeVar("Result")
_REMEDY = " Choose another device; `devices` lists them."

log = logging.getLogger("stt_workflows.runtime")


class DeviceUnavailableError(InputError):
    """The device cannot run the model, and no fallback can either."""

    @property
    def reason(self) -> str:
        return str(self).removesuffix(_REMEDY)


class DeviceFaultError(WorkError):
    """The device failed or was wrong, and there is no fallback left."""


class Placement:
    def __init__(self, folder: Path, accelerator: Accelerator, threads: int | None, is_emulated: bool = False) -> None:
        if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
            raise InputError(f"The number of threads is {threads!r}. Give 1 or more.")
        self._folder = folder
        self.accelerator = accelerator
        self.threads = threads or thread_limit()
        """None leaves the number to the library."""
        self.target: Device = accelerator.device
        """The device to compile for."""
        self.is_emulated = is_emulated
        """Asks the backend for its vendor's emulator of the target."""
        self.is_on_cpu = False
        """Set by a library that serves the target with the CPU, so that no figure bears the target's name."""
        self.runtime = "unnamed"
        self._library = "unnamed"
        self._fallback: Device | None = None
        self.fallback_reason: str | None = None
        self.compiled: dict[str, Any] = {}
        self.before_use: Callable[[Graph], None] | None = None
        """Checks the accelerator before it runs a graph for the first time."""
        self.compile_s = 0.0

    @property
    def blob_cache(self) -> Path:
        """Compiling for an NPU or a GPU takes seconds to minutes, so a library keeps its blobs here."""
        return user_cache_folder() / "compiled"

    @property
    def device(self) -> Device:
        """The device that really runs the model."""
        return "cpu" if self.is_on_cpu else self.target

    def choose(self, runtime: str, obstacle: Callable[[Device], str | None]) -> None:
        """`runtime` names the library for reports. `obstacle` says why it cannot run the model on a device."""
        self.runtime = runtime
        self._library = runtime
        fallback = self.accelerator.fallback
        self._fallback = fallback if fallback and fallback != self.target and not obstacle(fallback) else None
        reason = obstacle(self.target)
        if reason and not self._fall_back(reason):
            raise DeviceUnavailableError(reason + _REMEDY)

    def obtain(self, file: str, compile_for: Callable[[Device], Compiled]) -> Compiled:
        """Compiled on first use. A failure moves the whole model to the fallback."""
        while file not in self.compiled:
            started = time.perf_counter()
            try:
                self.compiled[file] = compile_for(self.target)
                self.compile_s += time.perf_counter() - started
            except InputError:
                raise
            except Exception as error:  # the libraries have no common base for their exceptions
                self.give_up(f"{file} did not compile for the {self.target.upper()}: {one_line(error)}", error)
        compiled: Compiled = self.compiled[file]
        return compiled

    def guarded(self, work: Callable[[], Result]) -> Result:
        """If an accelerator is given up during `work`, the fallback does it all again, as the tensors are lost too."""
        while self.target != "cpu":
            target = self.target
            try:
                result = work()
                if self.target == target:
                    return result
            except (InputError, DeviceFaultError):
                raise
            except Exception as error:
                if self.target == target:
                    self.give_up(f"The {target.upper()} failed while it ran the model: {one_line(error)}", error)
        return work()

    def give_up(self, reason: str, cause: Exception | None = None) -> None:
        """Moves to the fallback, with one warning. Without one, it raises."""
        if not self._fall_back(reason):
            raise DeviceFaultError(f"{self._folder}: {reason}") from cause

    def _fall_back(self, reason: str) -> bool:
        if self._fallback is None:
            return False
        self.target = self._fallback
        self._fallback = None
        self.runtime = self._library
        self.is_on_cpu = False
        self.before_use = None
        self.fallback_reason = f"{reason.rstrip('.')}. It runs on the {self.target.upper()}, its fallback."
        log.warning(self.fallback_reason)
        self.compiled.clear()  # so that one device runs every graph from here on
        return True
