"""Take a speech-to-text model to a package that runs fast on an NPU, CPU or GPU.

The names in `__all__` are the public Python interface, together with `stt_workflows.plugin`.
"""

import os
from typing import TYPE_CHECKING

# These libraries read their switch on import, so it is set before any of them can be imported.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", NNCF_CI="1", OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1")

from stt_workflows.errors import InputError, WorkError
from stt_workflows.lazy import lazy_names

__version__ = "0.2.0"
__all__ = [
    "Caption",
    "InputError",
    "LoadedModel",
    "Notice",
    "Segment",
    "Transcript",
    "Word",
    "WorkError",
    "load",
    "run",
]

if TYPE_CHECKING:
    from stt_workflows.data.notices import Notice
    from stt_workflows.operations.run import run
    from stt_workflows.runtime.listener import Caption
    from stt_workflows.runtime.loaded_model import LoadedModel
    from stt_workflows.runtime.loading import load
    from stt_workflows.runtime.transcript import Segment, Transcript, Word
else:
    __getattr__ = lazy_names(
        {
            "data.notices": "Notice",
            "operations.run": "run",
            "runtime.listener": "Caption",
            "runtime.loaded_model": "LoadedModel",
            "runtime.loading": "load",
            "runtime.transcript": "Segment Transcript Word",
        }
    )
