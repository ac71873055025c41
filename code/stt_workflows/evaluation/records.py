"""What an evaluation finds. These are part of report.json."""

from typing import Literal, TypeAlias

from stt_workflows.records import Record

Interval: TypeAlias = tuple[float, float]
INPUT_MODEL = "input"


class Utterance(Record):
    audio: str
    reference: str | None
    hypothesis: str
    language: str | None = None
    """As the data set states it or, failing that, as the first model detected it."""
    detected_language: str | None = None
    """Only where the data set states none."""
    speaker: str | None = None
    duration_s: float
    latency_ms: float
    words: int = 0
    """In the normalised reference; characters, for a language written without spaces."""
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    flags: tuple[str, ...] = ()

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions


class Score(Record):
    recordings: int
    words: int
    substitutions: int
    deletions: int
    insertions: int
    wer: float | None
    """None when the references hold no words."""


class Change(Record):
    """The difference in error rate from another model, paired on the same recordings."""

    delta: float
    ci95: Interval | None
    resampled_by: Literal["speaker", "recording"]


class Speedup(Record):
    """The other model's time over this one's, from rounds in which the two took turns."""

    ratio: float
    lowest: float
    highest: float
    rounds: int


class Result(Record):
    """One model on one data set and device."""

    model: str
    """"input", or the name of the pass that made it."""
    delivered: bool = False
    data: str
    synthetic: bool = False
    status: Literal["ok", "unavailable", "failed"] = "ok"
    note: str | None = None
    """Why it fell back to another device, was unavailable, or failed."""
    device_requested: str
    device: str | None = None
    """The device that really ran."""
    runtime: str | None = None
    machine: str | None = None
    """Where it ran, if that is not the report's own machine."""
    timing_reused: bool = False
    """True when a resumed search took this measurement from the cache."""
    wer: float | None = None
    """A fraction, pooled over the data set."""
    wer_ci95: Interval | None = None
    unit: Literal["word", "character", "mixed"] | None = None
    normalisers: tuple[str, ...] = ()
    score: Score | None = None
    by_language: dict[str, Score] = {}
    by_speaker: dict[str, Score] = {}
    wer_vs_input: Change | None = None
    speed_vs_input: Speedup | None = None
    difference_from_input: float | None = None
    """For a plain graph: the root mean square of the outputs' difference, as a share of their own."""
    rtfx: float | None = None
    """Seconds of audio for each second of work."""
    latency_ms: dict[str, float] | None = None
    """For one recording, from decoded samples to text, after warm-up."""
    load_s: float | None = None
    """Importing the runtime, opening the model and compiling the graphs that were used."""
    peak_rss_mib: float | None = None
    size_mib: float
    custom: dict[str, float] = {}
    utterances: tuple[Utterance, ...] = ()

    def summary(self) -> "Result":
        return self.changed(utterances=(), by_speaker={})


class GoalResult(Record):
    metric: str
    figure: str
    data: str
    device_requested: str
    device: str | None
    goal: str
    verdict: Literal["met", "missed", "undecided"]
    on_track: bool
    """Whether the figure itself, whatever its interval, is within the goal."""
    explanation: str
    recordings_needed: int | None = None
    """About how many in all would decide an undecided goal, if they are like these."""
