"""Asks the CPU for the answer that a package will check other devices against."""

import logging

from stt_workflows.data.audio import read_audio
from stt_workflows.data.samples import Samples
from stt_workflows.errors import one_line
from stt_workflows.memory import return_freed_memory
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU
from stt_workflows.resources import resource_folder
from stt_workflows.runtime.known_answer import KnownAnswer
from stt_workflows.runtime.loading import load_unchecked
from stt_workflows.runtime.placement import Placement

_CLIP, SPOKEN = "calibration/30-ljspeech.opus", "How far is it to the next village?"

log = logging.getLogger(__name__)


def sample() -> Samples:
    return read_audio(resource_folder("sample") / _CLIP)


def answer_on_cpu(model: Model, threads: int | None) -> tuple[KnownAnswer | None, dict[str, str]]:
    """With the `requirement_markers` of the backend that gave it."""
    speech = sample()
    try:
        found = _ask(model, threads, speech)
    except Exception as error:  # such as a format for another device, or a plain graph that takes no size we guess
        log.warning("The package cannot check its device, since the CPU gave no answer for it: %s", one_line(error))
        return None, {}
    return_freed_memory()
    return found


def _ask(model: Model, threads: int | None, speech: Samples) -> tuple[KnownAnswer, dict[str, str]]:
    loaded, backend = load_unchecked(model, Placement(model.folder, CPU, threads))
    return KnownAnswer.of(loaded, backend, speech, SPOKEN), backend.requirement_markers() if backend else {}
