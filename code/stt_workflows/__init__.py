"""Take a speech-to-text model to a package that runs fast on an NPU, CPU or GPU.

The names in `__all__` are the public Python interface, together with `stt_workflows.plugin`.
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

# These libraries read their switch on import, so it is set before any of them can be imported.
os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1",
    NNCF_CI="1",
    OPENVINO_TELEMETRY_OPTOUT="1",
    ORT_DISABLE_TELEMETRY="1",
)

from stt_workflows.errors import InputError, WorkError

if TYPE_CHECKING:
    from stt_workflows.engine.running import run
    from stt_workflows.runtime.loading import load
    from stt_workflows.runtime.transcript import Segment, Transcript, Word

__version__ = "0.1.0"
__all__ = ["InputError", "Segment", "Transcript", "Word", "WorkError", "load", "run"]

# Imported on first use: `--help` stays quick, and a package's runtime lacks what `run` needs.
_HOMES = {
    "run": "engine.running",
    "load": "runtime.loading",
    "Segment": "runtime.transcript",
    "Transcript": "runtime.transcript",
    "Word": "runtime.transcript",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
