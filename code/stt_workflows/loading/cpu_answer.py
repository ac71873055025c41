"""Asks the CPU for the answer that a package will check other devices against."""

from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import Samples
from stt_workflows.devices.placement import DeviceFaultError, DeviceUnavailableError, Placement
from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.loading.known_answer import KnownAnswer
from stt_workflows.loading.packages import load_unchecked
from stt_workflows.memory import return_freed_memory
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU
from stt_workflows.resources import resource_folder

_CLIP = "calibration/30-ljspeech.opus"
SPOKEN = "How far is it to the next village?"


def sample() -> Samples:
    return read_audio(resource_folder("sample") / _CLIP)


def answer_on_cpu(model: Model, threads: int | None) -> tuple[KnownAnswer | None, dict[str, str]]:
    """With the `requirement_markers` of the backend that gave it. A model that should answer, and fails, is refused."""
    target = model.manifest.target
    try:
        found = _ask(model, threads)
    except (DeviceUnavailableError, DeviceFaultError) as error:  # the CPU's backend does not take its graphs
        if "cpu" in (target.device, target.fallback) and not target.backend:
            raise WorkError(f"The model does not load on the CPU, so it is not packaged: {error}") from error
        return None, {}
    except (InputError, OSError):
        raise
    except Exception as error:  # the libraries have no common base for their exceptions
        raise WorkError(f"The model fails on its sample, so it is not packaged: {one_line(error)}") from error
    return_freed_memory()
    return found


def _ask(model: Model, threads: int | None) -> tuple[KnownAnswer | None, dict[str, str]]:
    loaded, backend = load_unchecked(model, Placement(model.folder, CPU, threads))
    try:
        known = KnownAnswer.of(loaded, backend, sample(), SPOKEN)
    except Exception:
        if loaded.probe_may_not_fit and "static" not in model.manifest.traits:  # the size was only a guess
            return None, {}
        raise
    return known, backend.requirement_markers() if backend else {}
