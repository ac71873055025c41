"""What report.json holds. workflows/report.schema.json is generated from this."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.evaluation.machine import Machine
from stt_workflows.building.evaluation.records import INPUT_MODEL, Change, Estimate, GoalResult, Interval, Result
from stt_workflows.errors import InputError
from stt_workflows.files import read_text
from stt_workflows.model.manifest import Source
from stt_workflows.records import Record, first_problem


class PassRow(Record):
    name: str
    type: str
    cached: bool
    seconds: float
    """What it took in this run: for a cached pass, the time to verify the entry."""
    options: dict[str, Any]
    sha256: str
    """Of the model folder that it gave."""
    size_mib: float
    notes: dict[str, Any] = {}
    warnings: list[str] = []


class DataRow(Record):
    name: str
    purpose: Literal["calibration", "evaluation"]
    recordings: int
    synthetic: bool
    origin: str | None = None
    """The files or folders that it was read from."""
    files: tuple[str, ...] = ()
    """Every list, reference and audio file that was read."""
    audio_sha256: str
    references_sha256: str
    is_calibrated_on: bool = False
    """A pass has learnt from some of these recordings."""
    source: DataSource | None = None
    """Where `review` finds the recordings."""

    @classmethod
    def of(cls, dataset: Dataset, purpose: Literal["calibration", "evaluation"]) -> "DataRow":
        return cls(
            name=dataset.name,
            purpose=purpose,
            recordings=len(dataset.recordings),
            synthetic=dataset.synthetic,
            origin=dataset.origin,
            files=dataset.files,
            audio_sha256=dataset.audio_sha256(),
            references_sha256=dataset.references_sha256(),
            source=dataset.source if purpose == "evaluation" else None,
        )


class Compilation(Record):
    graph: str
    vendor: str = "intel"
    platform: str
    ok: bool | None
    """None when there was no compiler to ask."""
    estimated_ms: float | None = None
    """From the compiler's cost model. It is not a measurement."""
    message: str | None = None


class EmulatedClip(Record):
    """What a vendor's emulator of its NPU heard. It shows the arithmetic, and nothing of the speed."""

    vendor: str
    audio: str
    part_s: tuple[float, float] | None = None
    """From when to when, if it is not the whole recording."""
    text: str
    cpu_text: str
    reference: str | None = None
    language: str | None = None


class CandidateRow(Record):
    name: str
    picks: dict[str, Any]
    """The value of each option that was searched, and whether each optional pass ran."""
    device_requested: str
    status: Literal["ok", "stopped early", "unavailable", "failed"]
    note: str | None = None
    result: Result | None = None
    """On the search's recordings, without the transcripts."""
    goals: list[GoalResult] = []
    on_front: bool = False
    """No other candidate is both faster and more accurate."""
    rank: int | None = None
    """1 for the winner. None for a candidate that is out of the running."""
    error_rate: float | None = None
    """Against the references or, without them, against the texts of the model in `scored_against`."""
    error_rate_ci95: Interval | None = None
    error_vs_winner: Estimate | Change | None = None


class SearchSummary(Record):
    recordings: int
    """How many the search saw. The report's `results` are from the others, if any were held back."""
    held_back: bool = True
    own_baselines: bool = False
    """Whether each candidate's goals are relative to its own input model, and not to the first."""
    scored_against: str | None = None
    baseline: Result | None
    candidates: list[CandidateRow]
    winners: dict[str, str]
    """The best candidate for each device that has one within the goals."""
    ranked_by: str | None = None
    """The figure that chose among those within the goals."""


class InstalledSize(Record):
    """On a system like the one that made the package, without Python itself and compiled bytecode."""

    model_mib: float
    """Its graphs and weights."""
    total_mib: float
    """The package's folder, and the libraries that its requirements.txt installs."""
    without_file_decoding_mib: float | None = None
    libraries_mib: dict[str, float]
    not_counted: list[str] = []
    """Libraries that are not installed where the package was made."""


class Report(Record):
    format_version: Literal[1] = 1
    created: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    workflow_name: str
    workflow: dict[str, Any] | None = None
    """As it ran: upgraded, with overrides applied. None in a report from `evaluate`, and in a redacted one."""
    source: Source
    machine: Machine
    threads: int | None
    bootstrap_seed: int | None = None
    """Only in reports whose intervals were bootstrapped."""
    strict: bool = False
    redacted: bool = False
    """It holds no words of the recordings, no names of files or speakers, and no paths."""
    decoding: dict[str, Any] = {}
    """The options that `evaluate` was given."""
    data: list[DataRow]
    passes: list[PassRow] = []
    speaker_passes: list[PassRow] = Field([], exclude_if=lambda rows: not rows)
    """Those that made the speaker encoder."""
    results: list[Result]
    goals: list[GoalResult] = []
    npu_compilation: list[Compilation] = []
    emulation: list[EmulatedClip] = []
    search: SearchSummary | None = None
    installed: InstalledSize | None = None
    warnings: list[str] = []

    @classmethod
    def read(cls, path: Path) -> "Report":
        """`path` is a report.json, or the folder that holds one."""
        file = path / "report.json" if path.is_dir() else path
        try:
            return cls.model_validate_json(read_text(file, limit_mib=2048))
        except ValidationError as error:
            raise InputError(
                f"{file}, {first_problem(error)}. Give a report.json that this release can write."
            ) from None

    @property
    def delivered(self) -> list[Result]:
        """The package's rows, where it ran."""
        return [each for each in self.results if each.delivered and each.status == "ok"]

    def goals_of(self, result: Result) -> list[GoalResult]:
        own = (result.data, result.device_requested)
        return [goal for goal in self.goals if (goal.data, goal.device_requested) == own]

    @property
    def exit_status(self) -> int:
        """1 if the work failed, and 3 for a missed goal.

        If it is strict, also 3 unless there are goals, all are met, and the package ran everywhere.
        """
        statuses = {result.status for result in self.results if result.delivered}
        judged = [result for result in self.results if result.delivered or result.model == INPUT_MODEL]
        has_crashed = any(result.status == "failed" for result in judged)
        is_refused = any(each.ok is False for each in self.npu_compilation)
        has_done_nothing = not self.passes and "ok" not in statuses
        if has_crashed or is_refused or has_done_nothing:
            return 1
        has_no_winner = self.search is not None and not self.search.winners
        verdicts = {goal.verdict for goal in self.goals}
        return (
            3
            if has_no_winner or "missed" in verdicts or (self.strict and (verdicts != {"met"} or statuses != {"ok"}))
            else 0
        )
