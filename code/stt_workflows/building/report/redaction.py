"""A report without the words of the recordings, the names of their files and speakers, or any path.

Each record is built anew from the fields that are known to be safe. So a field that is added later stays out until it
is named here.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from stt_workflows.building.evaluation.records import EMULATED_FIGURE, GoalResult, Group, Result, Stretch, Utterance
from stt_workflows.building.report.records import CandidateRow, DataRow, PassRow, Report, SearchSummary
from stt_workflows.building.report.wording import counted
from stt_workflows.building.workflow.parsing import shipped_workflows
from stt_workflows.records import Record

Kept = TypeVar("Kept", bound=Record)
LEFT_OUT = "(left out)"
_PLAIN_DATA_NAMES = ("evaluation", "calibration", "random inputs")


def redacted(report: Report) -> Report:
    return _Redaction().report(report)


def _only(record: Kept, safe: str, **replaced: Any) -> Kept:
    """With the fields that `safe` lists, and those that are `replaced`. All others get their defaults."""
    return record.model_validate({name: getattr(record, name) for name in safe.split()} | replaced)


def _without_text(values: dict[str, Any]) -> dict[str, Any]:
    """Options and notes may hold anything, so only numbers and switches are kept."""
    return {key: value if isinstance(value, int | float | None) else LEFT_OUT for key, value in values.items()}


class _Redaction:
    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {}

    def report(self, report: Report) -> Report:
        warnings = [
            f"{counted(len(report.warnings), 'warning')} of the run, which may name files, went to the terminal."
        ]
        return _only(
            report,
            "format_version created source machine threads strict installed",
            redacted=True,
            workflow_name=report.workflow_name if report.workflow_name in shipped_workflows() else "a workflow",
            decoding=_without_text(report.decoding),
            data=[self._data_row(row) for row in report.data],
            passes=[self._pass_row(row) for row in report.passes],
            speaker_passes=[self._pass_row(row) for row in report.speaker_passes],
            results=[self._result(result) for result in report.results],
            goals=self._goals(report.goals),
            npu_compilation=[_only(each, "graph vendor platform ok estimated_ms") for each in report.npu_compilation],
            search=report.search and self._search(report.search),
            warnings=warnings if report.warnings else [],
        )

    def _numbered(self, kind: str, name: str) -> str:
        """Such as "speaker 2". The number says only in which order they appear."""
        numbers = self._numbers.setdefault(kind, {})
        return f"{kind} {numbers.setdefault(name, len(numbers) + 1)}"

    def _data_name(self, name: str) -> str:
        return name if name in _PLAIN_DATA_NAMES else self._numbered("data set", name)

    def _label(self, column: str, label: str) -> str:
        """Any column but the language may name a person."""
        if column == "language":
            return label
        return self._numbered("speaker", label) if column == "speaker" else self._numbered("value", label.casefold())

    def _data_row(self, row: DataRow) -> DataRow:
        safe = "purpose recordings synthetic audio_sha256 references_sha256 is_calibrated_on"
        return _only(row, safe, name=self._data_name(row.name))

    def _pass_row(self, row: PassRow) -> PassRow:
        notes = {key: value for key, value in row.notes.items() if isinstance(value, int | float)}
        return _only(row, "name type cached seconds sha256 size_mib", options=_without_text(row.options), notes=notes)

    def _result(self, result: Result) -> Result:
        safe = (
            "source implementation delivered synthetic status device_requested device runtime machine timing_reused "
            "timed_recordings other_load_percent is_timing_disturbed wer wer_ci95 unit normalisers score by_language "
            "wer_vs_input cer disagreement disagreement_ci95 disagreement_score speed_vs_input difference_from_input "
            "rtfx latency_ms load_s peak_rss_mib size_mib live custom is_external estimated_wer_vs_input wer_vs_others "
            "referee effect_of_long_places speakers speakers_of_original"
        )
        return _only(
            result,
            safe,
            model=self._model_name(result.model),
            data=self._data_name(result.data),
            note=result.note and LEFT_OUT,
            utterances=[self._utterance(each) for each in result.utterances],
            by_speaker={self._label("speaker", name): score for name, score in result.by_speaker.items()},
            groups=[self._group(group) for group in result.groups],
            stretches=[self._stretch(stretch) for stretch in result.stretches],
        )

    def _model_name(self, name: str) -> str:
        """A candidate may be named after its model's path."""
        return self._numbered("model", name) if "/" in name else name

    def _utterance(self, utterance: Utterance) -> Utterance:
        safe = (
            "words substitutions deletions insertions audio_id language detected_language duration_s latency_ms flags "
            "characters character_errors vs_input vs_referee unit errors_by_block scoring labels labels_of_original"
        )
        return _only(
            utterance,
            safe,
            audio=self._numbered("recording", utterance.audio),
            reference=None if utterance.reference is None else "",
            hypothesis="",
            referee_text=None if utterance.referee_text is None else "",
            speaker=utterance.speaker and self._label("speaker", utterance.speaker),
            columns={column: self._label(column, label) for column, label in utterance.columns.items()},
            live=utterance.live and utterance.live.changed(text=""),
        )

    def _group(self, group: Group) -> Group:
        safe = "column recordings score wer_vs_input estimated_wer_vs_input disagreement disagreement_ci95 got_worse"
        return _only(group, safe, value=self._label(group.column, group.value))

    def _stretch(self, stretch: Stretch) -> Stretch:
        audio = self._numbered("recording", stretch.audio)
        return _only(stretch, "kind words start_s end_s", audio=audio, text=LEFT_OUT)

    def _goals(self, goals: Sequence[GoalResult]) -> list[GoalResult]:
        safe = "metric figure device_requested device goal verdict on_track recordings_needed next_step"
        return [
            _only(
                goal,
                safe,
                data=self._data_name(goal.data),
                explanation=LEFT_OUT if goal.figure == EMULATED_FIGURE else goal.explanation,  # it may quote an error
            )
            for goal in goals
        ]

    def _search(self, search: SearchSummary) -> SearchSummary:
        return _only(
            search,
            "recordings held_back own_baselines scored_against ranked_by",
            baseline=search.baseline and self._result(search.baseline),
            candidates=[self._candidate(row) for row in search.candidates],
            winners={device: self._model_name(name) for device, name in search.winners.items()},
        )

    def _candidate(self, row: CandidateRow) -> CandidateRow:
        return _only(
            row,
            "device_requested status on_front rank error_rate error_rate_ci95 error_vs_winner",
            name=self._model_name(row.name),
            picks=_without_text(row.picks),
            note=row.note and LEFT_OUT,
            result=row.result and self._result(row.result),
            goals=self._goals(row.goals),
        )
