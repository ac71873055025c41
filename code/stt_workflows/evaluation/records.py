"""What an evaluation finds. These are part of report.json."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from pydantic import Field

from stt_workflows.records import Record

Interval: TypeAlias = tuple[float, float]
INPUT_MODEL = "input"
RUNTIME_ROW = "input in our runtime"
MEASURED_BY_US = "stt-workflows"
EMULATED_FIGURE = "emulated_disagreement"


class Edits(Record):
    """What it takes to turn one normalised text into another."""

    words: int = 0
    """In the first text; characters, for a language written without spaces."""
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions


class Replay(Record):
    """One recording, fed to `listen` as it was spoken."""

    text: str
    """The final captions, joined."""
    edits: Edits | None = None
    """From the reference."""
    final_delays_s: tuple[float, ...]
    first_delays_s: tuple[float, ...]
    words: int
    words_taken_back: int
    duration_s: float
    cpu_s: float
    dropped_s: float = 0


class LiveFigures(Record):
    """docs/live.md says how each is measured."""

    final_delay_p50_s: float | None
    final_delay_p95_s: float | None
    first_words_p50_s: float | None
    first_words_p95_s: float | None
    taken_back: float | None
    core_share: float
    live_wer: float | None
    live_wer_increase: float | None
    dropped_s: float


class Utterance(Edits):
    """One recording, with the edits from its reference."""

    audio: str
    audio_id: str | None = None
    """From the hash of its sound, so it is the same under any name."""
    reference: str | None
    hypothesis: str
    language: str | None = None
    """As the data set states it or, failing that, as the first model detected it."""
    detected_language: str | None = None
    """Only where the data set states none."""
    speaker: str | None = None
    duration_s: float
    latency_ms: float | None
    """None where it was not timed: its text came from the cache, or a search timed only a sample."""
    flags: tuple[str, ...] = ()
    columns: dict[str, str] = {}
    characters: int = 0
    character_errors: int = 0
    vs_input: Edits | None = None
    """From the input row's text."""
    live: Replay | None = Field(None, exclude_if=lambda replay: replay is None)


class Score(Edits):
    recordings: int
    wer: float | None
    """None when the texts that it is counted against hold no words."""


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


class Group(Record):
    """The recordings that share a value in one column of the data set."""

    column: str
    value: str
    recordings: int
    score: Score | None = None
    wer_vs_input: Change | None = None
    disagreement: float | None = None
    disagreement_ci95: Interval | None = None
    got_worse: bool = False
    """Clearly so, allowing for the number of groups."""


class Stretch(Record):
    """Five or more words in a row that a model dropped or added."""

    audio: str
    kind: Literal["dropped", "added"]
    words: int
    text: str
    start_s: float
    end_s: float
    """Estimated from the times of the segments around it."""


class Result(Record):
    """One model on one data set and device."""

    model: str
    """"input", or the name of the pass that made it."""
    source: str | None = None
    """The name of the model that it came from."""
    implementation: str | None = None
    """What transcribed. In a report without it, every row went through our own cutting, decoding and vocabulary."""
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
    """True when a resumed search took these timings from the cache."""
    timed_recordings: int | None = None
    """How many the timings are from, if that is not all."""
    other_load_percent: float | None = None
    """How busy other programs kept the processor while it was timed."""
    is_timing_disturbed: bool = False
    """They took cores that it needed, also when it was timed again. It then has no timings."""
    wer: float | None = None
    """A fraction, pooled over the data set."""
    wer_ci95: Interval | None = None
    unit: Literal["word", "character", "mixed"] | None = None
    normalisers: tuple[str, ...] = ()
    score: Score | None = None
    by_language: dict[str, Score] = {}
    by_speaker: dict[str, Score] = {}
    wer_vs_input: Change | None = None
    cer: float | None = None
    disagreement: float | None = None
    """The word error rate against the input row's texts. It needs no references."""
    disagreement_ci95: Interval | None = None
    disagreement_score: Score | None = None
    groups: tuple[Group, ...] = ()
    stretches: tuple[Stretch, ...] = ()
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
    live: LiveFigures | None = Field(None, exclude_if=lambda figures: figures is None)
    custom: dict[str, float] = {}
    utterances: tuple[Utterance, ...] = ()

    @property
    def is_independent(self) -> bool:
        """Whether a library transcribed that shares no code with our runtime."""
        return not (self.implementation or MEASURED_BY_US).startswith(MEASURED_BY_US)

    def summary(self) -> "Result":
        return self.changed(utterances=(), by_speaker={}, groups=(), stretches=())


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


def input_row(results: Sequence[Result], data: str) -> Result | None:
    return next((each for each in results if each.model == INPUT_MODEL and each.data == data), None)
