"""What a reader needs to know about the machine and the libraries behind a figure."""

import platform
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from stt_workflows.files import MIB
from stt_workflows.records import Record

_LIBRARIES = (
    "stt-workflows av nncf numpy olive-ai onnx onnxruntime onnxruntime-extensions onnxruntime-gpu "
    "onnxruntime-qnn openvino openvino-genai tokenizers torch transformers whisper-normalizer"
).split()


class Machine(Record):
    processor: str
    cores: int | None
    memory_gib: float
    system: str
    python: str
    libraries: dict[str, str]
    drivers: dict[str, str] = {}
    """For each OpenVINO device besides the CPU."""
    cpu_busy_percent: float
    """How busy other programs kept the processor just before the run."""


def library_versions(names: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in names:
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            continue
    return found


def describe_machine() -> Machine:
    from stt_workflows.model.openvino_files import openvino_core

    busy = psutil.cpu_percent(interval=0.25)
    core = openvino_core()
    return Machine(
        processor=core.get_property("CPU", "FULL_DEVICE_NAME").strip(),
        cores=psutil.cpu_count(),
        memory_gib=round(psutil.virtual_memory().total / MIB / 1024, 1),
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        python=platform.python_version(),
        libraries=library_versions(_LIBRARIES),
        drivers={name: _driver(core, name) for name in core.available_devices if name != "CPU"},
        cpu_busy_percent=busy,
    )


def _driver(core: Any, device: str) -> str:
    supported = core.get_property(device, "SUPPORTED_PROPERTIES")
    keys = [key for key in supported if key == "FULL_DEVICE_NAME" or key.endswith("DRIVER_VERSION")]
    return ", ".join(str(core.get_property(device, key)) for key in keys)


def peak_rss_mib() -> float:
    """Of this process."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts at the parent's peak
        return int(status.read_text("utf-8").split("VmHWM:")[1].split()[0]) / 1024
    peak = getattr(psutil.Process().memory_info(), "peak_wset", None)
    if peak:
        return float(peak / MIB)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MIB  # macOS counts bytes
