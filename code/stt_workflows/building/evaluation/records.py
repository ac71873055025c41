"""What an evaluation finds. These are part of report.json."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from pydantic import Field

from stt_workflows.building.datasets.source import Scoring
from stt_workflows.records import Record

Interval: TypeAlias = tuple[float, float]
Unit: TypeAlias = Literal["word", "character"]
Observation: TypeAlias = Literal["speaker", "recording", "block"]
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


class CountedEdits(Edits):
    """With what an interval needs to know of them."""

    unit: Unit = Field("word", exclude_if=lambda unit: unit == "word")
    errors_by_block: tuple[int, ...] = Field((), exclude_if=lambda blocks: not blocks)
    """In equal parts of a long first text, of about 60 words each."""


class Answer(Record):
    """What a listener heard at one place."""

    choice: Literal["original", "package", "neither", "unsure"]
    typed: str | None = None
    effect: int | None
    """The errors that the package has more there."""


class Place(Record):
    """One place where the package's words differ from the input model's."""

    id: str = Field(pattern="^[0-9a-f]{16}$")
    start_s: float
    end_s: float
    block: int
    before: str
    original: str
    package: str
    after: str
    size: int = Field(ge=1)
    """The edits between the two versions."""
    said: str | None = None
    """What the reference or the referee has there."""
    effect: int | None = None
    """The errors that the package has more there, by that text."""
    may_be_lost_speech: bool = Field(False, exclude_if=lambda is_so: not is_so)
    """Only the input model has a run of words here. It may have invented them, or our runtime may have lost them."""
    answer: Answer | None = None

    @property
    def is_settled(self) -> bool:
        return self.answer is not None and self.answer.effect is not None

    @property
    def known_effect(self) -> int | None:
        return self.answer.effect if self.answer and self.is_settled else self.effect

    @property
    def surprise(self) -> int:
        """The errors that the listener adds to the referee's count."""
        return (self.known_effect or 0) - (self.effect or 0)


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


class SpeakerErrors(Record):
    """One recording's speaker labels, against its turns."""

    words: int
    wrong_words: int
    speakers: int
    speakers_found: int
    cp_words: int = 0
    """In the turns' texts. It is 0 where cpWER was not counted."""
    cp_errors: int = 0


class SpeakerFigures(Record):
    """docs/speakers.md says how each is measured."""

    encoder: str
    recordings: int
    wrong_speaker: float | None
    wrong_speaker_ci95: Interval | None
    cpwer: float | None
    cpwer_ci95: Interval | None
    speaker_count_error: float | None
    speaker_count_error_ci95: Interval | None


class Utterance(CountedEdits):
    """One recording, with the edits from its reference."""

    audio: str
    audio_id: str | None = Field(None, pattern="^[0-9a-f]+$")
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
    scoring: Scoring = "leaderboard"
    """The normaliser that it was counted with. Reports that state none used this one."""
    vs_input: CountedEdits | None = None
    """From the input row's text."""
    referee_text: str | None = Field(None, exclude_if=lambda text: text is None)
    """Only where there is no reference."""
    vs_referee: CountedEdits | None = Field(None, exclude_if=lambda edits: edits is None)
    places: tuple[Place, ...] = Field((), exclude_if=lambda places: not places)
    live: Replay | None = Field(None, exclude_if=lambda replay: replay is None)
    labels: SpeakerErrors | None = Field(None, exclude_if=lambda errors: errors is None)
    labels_of_original: SpeakerErrors | None = Field(None, exclude_if=lambda errors: errors is None)
    """Of the same words, with the speaker encoder as it was before its passes."""

    @property
    def yardstick(self) -> str | None:
        """The best that is known of what was said."""
        return self.referee_text if self.reference is None else self.reference

    @property
    def vs_yardstick(self) -> CountedEdits | None:
        return self.vs_referee if self.reference is None else self


class Score(Edits):
    recordings: int
    wer: float | None
    """None when the texts that it is counted against hold no words."""


class Change(Record):
    """The difference in error rate from another model, paired on the same recordings."""

    delta: float
    ci95: Interval | None
    resampled_by: Observation
    """With "speaker" the interval speaks for new speakers, and with "block" for more speech of these ones."""


class Estimate(Change):
    """A change in error rate on recordings of which some or all lack references."""

    referee: str | None
    """None where only a listener has judged them."""
    answers: int = 0
    unanswered: int = 0
    """Places that `review` has yet to ask about."""
    is_generalised: bool = False
    """Whether the answers correct the referee at those places too."""


class Referee(Record):
    """The model whose texts stand in for missing references."""

    name: str
    is_related: bool
    """It is of the family of a model that it judges, or may be, so the two may share errors."""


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
    estimated_wer_vs_input: Estimate | None = None
    disagreement: float | None = None
    disagreement_ci95: Interval | None = None
    got_worse: bool = False
    """Clearly so, allowing for the number of groups."""


class Stretch(Record):
    """Five or more words in a row that a model dropped or added."""

    audio: str
    kind: Literal["dropped", "added"]
    words: int
    """How many more, or fewer, the model has."""
    text: str
    other_text: str = ""
    """The few words that stand in the place of those."""
    start_s: float
    end_s: float
    """Estimated from the times of the segments around it."""


class Result(Record):
    """One model on one data set and device."""

    model: str
    """"input", the name of the pass that made it, or the name of another system."""
    source: str | None = None
    """The name of the model that it came from."""
    implementation: str | None = None
    """What transcribed. In a report without it, every row went through our own cutting, decoding and vocabulary."""
    delivered: bool = False
    is_external: bool = False
    """Another system's transcripts, which were given and not made here. It has no timings."""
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
    """Like `wer`, it is of the recordings that have references."""
    estimated_wer_vs_input: Estimate | None = None
    """Of all the recordings, where some have none."""
    wer_vs_others: dict[str, Estimate | Change] = {}
    """The package's change from each external row."""
    referee: Referee | None = None
    cer: float | None = None
    disagreement: float | None = None
    """The word error rate against the input row's texts. It needs no references."""
    disagreement_ci95: Interval | None = None
    disagreement_score: Score | None = None
    groups: tuple[Group, ...] = ()
    stretches: tuple[Stretch, ...] = ()
    effect_of_long_places: int | None = None
    """The errors that it has more than the input row, where the two differ by five words or more."""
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
    speakers: SpeakerFigures | None = Field(None, exclude_if=lambda figures: figures is None)
    speakers_of_original: SpeakerFigures | None = Field(None, exclude_if=lambda figures: figures is None)
    """With the speaker encoder as it was before its passes."""
    custom: dict[str, float] = {}
    utterances: tuple[Utterance, ...] = ()

    @property
    def is_independent(self) -> bool:
        """Whether a library transcribed that shares no code with our runtime."""
        return not (self.implementation or MEASURED_BY_US).startswith(MEASURED_BY_US)

    @property
    def has_partial_references(self) -> bool:
        return self.score is not None and self.score.recordings < len(self.utterances)

    @property
    def change(self) -> Change | None:
        """From the input row, on as many of the recordings as can be judged."""
        return self.estimated_wer_vs_input or self.wer_vs_input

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
    next_step: str | None = None
    """What would decide it."""


def input_row(results: Sequence[Result], data: str) -> Result | None:
    return next((each for each in results if each.model == INPUT_MODEL and each.data == data), None)
