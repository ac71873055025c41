"""Qualcomm's plug-in for ONNX Runtime. On a Snapdragon it drives the NPU; on x86 Linux it holds an emulator of it."""

import functools
import importlib.metadata
import platform
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import onnxruntime as ort

from stt_backends.onnxruntime.providers import QNN

DEFAULT_PLATFORM = "X Elite"
DISTRIBUTION = "onnxruntime-qnn"
HOW_TO_GET = 'Install the extra "qnn", as in `pip install ".[qnn]"`, on Windows or Linux.'
SHARE_CONTEXTS = "ep.share_ep_contexts"


@dataclass(frozen=True)
class Chip:
    soc_model: int
    htp_arch: int


CHIPS = {"X Elite": Chip(60, 73), "X2 Elite": Chip(88, 81)}


@functools.cache
def plug_in() -> ModuleType | None:
    """Registered with ONNX Runtime. None where it is not installed."""
    try:
        import onnxruntime_qnn
    except ModuleNotFoundError:
        return None
    if QNN not in ort.get_available_providers():  # the program that loads us may have done so
        ort.register_execution_provider_library(QNN, onnxruntime_qnn.get_library_path())
    module: ModuleType = onnxruntime_qnn
    return module


def npus() -> list[Any]:
    return [each for each in _entries() if each.device.type == ort.OrtHardwareDeviceType.NPU]


def has_emulator() -> bool:
    return sys.platform == "linux" and platform.machine() == "x86_64" and bool(_entries())


def add_provider(options: Any, chip: str | None, allows_cpu: bool = False) -> None:
    """`chip` is the one to compile for or to emulate. None is the NPU in this machine."""
    module = plug_in()
    assert module
    settings = {"backend_path": module.get_qnn_htp_path(), "offload_graph_io_quantization": "0"}
    if chip:
        settings |= {"soc_model": str(CHIPS[chip].soc_model), "htp_arch": str(CHIPS[chip].htp_arch)}
    else:
        settings["htp_performance_mode"] = "burst"  # by default the NPU slows down between two tokens
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not allows_cpu)))
    options.add_provider_for_devices((npus() or _entries())[:1], settings)


def _entries() -> list[Any]:
    """Without an NPU, the plug-in lists the CPU in its place."""
    if not plug_in():
        return []
    return [each for each in ort.get_ep_devices() if each.ep_name == QNN]


def version() -> str | None:
    try:
        return importlib.metadata.version(DISTRIBUTION)
    except importlib.metadata.PackageNotFoundError:
        return None


def description() -> str | None:
    return version() and f"{DISTRIBUTION} {version()}"
