"""Take a speech-to-text model to a package that runs fast on an NPU, CPU or GPU.

The names in `__all__` are the public Python interface, together with `stt_workflows.plugin`.
"""

import os
from typing import TYPE_CHECKING

# These libraries read their switch on import, so it is set before any of them can be imported.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", NNCF_CI="1", OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1")

from stt_workflows.errors import InputError, WorkError
from stt_workflows.lazy import lazy_names
from stt_workflows.version import __version__ as __version__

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
    from stt_workflows.building.runs.run import run
    from stt_workflows.loading.loaded_model import LoadedModel
    from stt_workflows.opening import load
    from stt_workflows.transcript.notices import Notice
    from stt_workflows.transcript.records import Caption, Segment, Transcript, Word
else:
    __getattr__ = lazy_names(
        {
            "building.runs.run": "run",
            "loading.loaded_model": "LoadedModel",
            "opening": "load",
            "transcript.notices": "Notice",
            "transcript.records": "Caption Segment Transcript Word",
        }
    )
