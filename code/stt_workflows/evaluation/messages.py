"""What passes between an evaluation and the process that runs one model for it."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from pydantic import Field

from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator
from stt_workflows.records import Record


@dataclass(frozen=True)
class ModelOnDevice:
    name: str
    model: Model
    accelerator: Accelerator
    threads: int | None = None
    delivered: bool = False


class TimedTranscript(Record):
    """One recording, transcribed and timed."""

    hypothesis: str
    language: str | None
    duration_s: float
    latency_ms: float
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class TimedOutputs:
    """One set of inputs, run through a plain graph and timed."""

    outputs: list[NDArray[Any]]
    latency_ms: float


class ProcessStats(Record):
    device: str
    runtime: str
    fallback_reason: str | None
    load_s: float
    peak_rss_mib: float
    machine: str | None = None


class Measurement(Record, validate_by_name=True):
    """A search keeps these in the cache, where the aliases are the first release's keys."""

    transcripts: tuple[TimedTranscript, ...] = Field((), validation_alias="trials")
    stats: ProcessStats | None = Field(None, validation_alias="footprint")
    failure: str | None = None
    unavailable: bool = False
