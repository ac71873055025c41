"""What passes between an evaluation and the process that runs one model for it."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator
from stt_workflows.records import Record


@dataclass(frozen=True)
class Contender:
    """One model on one device."""

    name: str
    model: Model
    accelerator: Accelerator
    threads: int | None = None
    delivered: bool = False


class Trial(Record):
    """One recording, transcribed and timed."""

    hypothesis: str
    language: str | None
    duration_s: float
    latency_ms: float
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class GraphTrial:
    """One set of inputs, run through a plain graph and timed."""

    outputs: list[NDArray[Any]]
    latency_ms: float


class Footprint(Record):
    device: str
    runtime: str
    fallback_reason: str | None
    load_s: float
    peak_rss_mib: float
    machine: str | None = None


class Measurement(Record):
    trials: tuple[Trial, ...] = ()
    footprint: Footprint | None = None
    failure: str | None = None
    unavailable: bool = False
