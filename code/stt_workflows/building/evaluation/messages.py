"""What passes between an evaluation and the process that runs one model for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray
from pydantic import Field

from stt_workflows.building.evaluation.records import INPUT_MODEL, Replay
from stt_workflows.loading.family import Family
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
    options: Mapping[str, Any] = field(default_factory=dict)
    """The keywords of `transcribe`."""
    known: Mapping[tuple[str, str], "TimedTranscript"] = field(default_factory=dict)
    """Transcripts that need not be made again, by the recording's place and name."""
    is_emulated: bool = False
    """On the vendor's emulator of the accelerator. Such a transcript has no timing."""
    is_replayed: bool = False
    """Each recording is also fed to `listen`."""
    speaker_encoder: Model | None = None
    """For options that ask for speakers."""

    @property
    def source_libraries(self) -> tuple[str, ...]:
        """What transcribes, for the row that is to share no code with the others."""
        is_checkpoint = self.name == INPUT_MODEL and self.model.manifest.format == "pytorch"
        return Family.of(self.model).source_libraries if is_checkpoint else ()


class LabelledWord(NamedTuple):
    text: str
    middle_s: float
    speaker: str


class TimedTranscript(Record):
    """One recording, transcribed and timed."""

    hypothesis: str
    language: str | None
    duration_s: float
    latency_ms: float | None = None
    flags: tuple[str, ...] = ()
    device: str | None = None
    segments: tuple[tuple[float, float, int], ...] = ()
    """The start, the end and the number of characters of each or, where words were timed, of each word."""
    live: Replay | None = None
    labelled_words: tuple[LabelledWord, ...] = Field((), exclude_if=lambda words: not words)
    """Where speakers were asked for."""


@dataclass(frozen=True)
class Opinion:
    """What a referee heard."""

    referee: str
    family: str
    transcripts: Mapping[str, TimedTranscript]
    """By the hash of the audio."""


@dataclass(frozen=True)
class TimedOutputs:
    """One set of inputs, run through a plain graph and timed."""

    outputs: list[NDArray[Any]]
    latency_ms: float
    device: str


class ProcessStats(Record):
    device: str
    runtime: str
    fallback_reason: str | None
    load_s: float | None
    peak_rss_mib: float
    machine: str | None = None
    implementation: str | None = None
    other_load_percent: float | None = None
    is_timing_disturbed: bool = False


class Measurement(Record):
    transcripts: tuple[TimedTranscript, ...] = ()
    stats: ProcessStats | None = None
    failure: str | None = None
    unavailable: bool = False

    def without_timings(self) -> "Measurement":
        """For when other programs have disturbed some. The rest would not speak for all of the data."""
        transcripts = tuple(each.changed(latency_ms=None, live=None) for each in self.transcripts)
        stats = self.stats and self.stats.changed(is_timing_disturbed=True, load_s=None)
        return self.changed(transcripts=transcripts, stats=stats)
