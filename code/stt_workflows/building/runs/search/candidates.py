"""Builds and measures one candidate. Finished measurements are kept, so an interrupted search resumes."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.false_references import without_references
from stt_workflows.building.evaluation.figures import with_custom_metrics
from stt_workflows.building.evaluation.goals import judge_goals
from stt_workflows.building.evaluation.messages import (
    Measurement,
    ModelOnDevice,
    Opinion,
    ProcessStats,
    TimedTranscript,
)
from stt_workflows.building.evaluation.records import INPUT_MODEL, Result
from stt_workflows.building.evaluation.results import result_of
from stt_workflows.building.report.records import CandidateRow
from stt_workflows.building.runs.chain.running import Stage
from stt_workflows.building.runs.preparation import Job
from stt_workflows.building.workflow.loading import Workflow, checked_workflow
from stt_workflows.building.workflow.problems import Document
from stt_workflows.building.workflow.space import is_searched
from stt_workflows.building.workflow.spec import InputModel
from stt_workflows.errors import InputError, WorkError
from stt_workflows.files import hash_json
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator

_FEWEST_TO_STOP = 16
_PARTIAL = ProcessStats(device="", runtime="", fallback_reason=None, load_s=0, peak_rss_mib=0)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    rows: list[CandidateRow]
    """One for each device. Their results hold the transcripts, until the report is written."""
    workflow: Workflow | None = None
    stages: Sequence[Stage] = ()

    def on_device(self, job: Job, accelerator: Accelerator) -> ModelOnDevice:
        return job.on_device(self.rows[0].name, self.stages[-1].model, accelerator)

    @property
    def source(self) -> InputModel:
        assert self.workflow is not None
        return self.workflow.spec.input_model


@dataclass
class CandidateEvaluator:
    job: Job
    dataset: Dataset
    """The recordings that the search may see."""
    own_baselines: bool
    baselines: dict[InputModel, Result] = field(default_factory=dict)
    opinion: Opinion | None = None
    """The referee's, which is the same for every candidate."""
    _inputs: dict[InputModel, Model] = field(default_factory=dict)

    def input_model(self, spec: InputModel) -> Model:
        if spec not in self._inputs:
            self._inputs[spec] = self.job.open_model(spec)
        return self._inputs[spec]

    def baseline_of(self, source: InputModel) -> InputModel:
        """The input model that a candidate's goals are relative to."""
        return source if self.own_baselines else self.job.workflow.spec.input_model

    def baseline(self, source: InputModel) -> list[Result]:
        """That model's row, unless the workflow does not measure it."""
        spec = self.baseline_of(source)
        if not self.job.workflow.spec.evaluate_input_model:
            return []
        if spec not in self.baselines:
            model = self.input_on_device(spec)
            (self.baselines[spec],) = self.job.evaluate([model], [self.dataset])
            self._ask_referee(model, self.baselines[spec])
        return [self.baselines[spec]]

    def _ask_referee(self, model: ModelOnDevice, baseline: Result) -> None:
        """It has transcribed for that row already, so its texts come from the cache."""
        if baseline.utterances:  # it has found out which references are only drafts
            drafts = [index for index, each in enumerate(baseline.utterances) if each.reference is None]
            self.dataset = replace(self.dataset, recordings=tuple(without_references(self.dataset.recordings, drafts)))
        if baseline.referee:
            self.opinion = self.job.referees.ask(self.dataset, [model], (), True)

    def input_on_device(self, spec: InputModel) -> ModelOnDevice:
        return self.job.on_device(INPUT_MODEL, self.input_model(spec))

    def try_candidate(self, name: str, picks: dict[str, Any], document: Document) -> Candidate:
        accelerators = self.job.workflow.spec.system.accelerators
        row = functools.partial(CandidateRow, name=name, picks=picks)
        try:
            workflow = checked_workflow(self.job.workflow.name, document)
            model = self.input_model(workflow.spec.input_model)
            workflow = self._without_others_passes(name, workflow, model.manifest.family)
            stages = list(self.job.chain.run(model, workflow.steps))
        except (InputError, WorkError) as error:
            log.warning("%s failed: %s", name, error)
            return Candidate(
                [row(device_requested=each.device, status="failed", note=str(error)) for each in accelerators]
            )
        rows = []
        baseline = self.baseline(workflow.spec.input_model)
        for accelerator in accelerators:
            measured = self.job.for_data(self.job.on_device(name, stages[-1].model, accelerator), self.dataset)
            result = self._measure(measured, stages[-1].row.sha256, baseline)
            is_cut_short = result.status == "ok" and len(result.utterances) < len(self.dataset.recordings)
            status: Any = "stopped early" if is_cut_short else result.status
            goals = list(judge_goals(result, baseline, self.job.workflow.spec.searched_metrics))
            device = accelerator.device
            rows.append(row(device_requested=device, status=status, note=result.note, result=result, goals=goals))
        return Candidate(rows, workflow, stages)

    def _without_others_passes(self, name: str, workflow: Workflow, family: str) -> Workflow:
        """So that one workflow can choose among models of several families."""
        foreign = [step.name for step in workflow.steps if family not in (step.action.families or [family])]
        if not foreign or not is_searched(self.job.workflow.document["input_model"]["model_path"]):
            return workflow
        self.job.warn(f"{name} is a {family} model, so it goes without the passes for others: {', '.join(foreign)}.")
        passes = {key: entry for key, entry in workflow.document["passes"].items() if key not in foreign}
        return checked_workflow(workflow.name, workflow.document | {"passes": passes})

    def _measure(self, measured: ModelOnDevice, content: str, baseline: list[Result]) -> Result:
        machine = self.job.machine
        metrics = self.job.workflow.spec.metrics
        about = [content, measured.model.manifest.model_dump(mode="json"), measured.accelerator.model_dump()]
        data = [self.dataset.audio_sha256(), self.dataset.references_sha256(), [each.model_dump() for each in metrics]]
        where = [self.job.workflow.spec.system.model_dump(), machine.processor, machine.libraries, machine.drivers]
        key = hash_json([about, data, where, [each.source for each in baseline]])
        measurement = self.job.chain.cache.transcripts.read(key, Measurement)
        reused = measurement is not None
        if measurement:
            log.info("      measured before; its transcripts are reused")
        else:
            stop = functools.partial(self._has_missed_goal, measured, baseline)
            (measurement,) = self.job.bench.measure([measured], self.dataset.recordings, stop)
            if measurement.stats and not measurement.stats.is_timing_disturbed:
                self.job.chain.cache.transcripts.write(key, measurement)
        result = result_of(measured, measurement, self.dataset, baseline, self.opinion)
        return with_custom_metrics(result.changed(timing_reused=reused), metrics)

    def _has_missed_goal(
        self, measured: ModelOnDevice, baseline: list[Result], transcripts: Sequence[TimedTranscript]
    ) -> bool:
        if len(transcripts) < _FEWEST_TO_STOP:
            return False
        measurement = Measurement(transcripts=tuple(transcripts), stats=_PARTIAL)
        so_far = result_of(measured, measurement, self.dataset, baseline, self.opinion)
        accuracy = [metric for metric in self.job.workflow.spec.metrics if metric.type == "accuracy"]
        return any(goal.verdict == "missed" for goal in judge_goals(so_far, baseline, accuracy))
