"""Reads and checks everything that a run needs, before any download or pass."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.other_systems import transcripts_of_others
from stt_workflows.building.evaluation.evaluating import Bench
from stt_workflows.building.evaluation.figures import with_custom_metrics
from stt_workflows.building.evaluation.machine import Machine, describe_machine
from stt_workflows.building.evaluation.measuring import Measure, measure
from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.building.evaluation.records import Result
from stt_workflows.building.evaluation.speaker_bench import SpeakerBench
from stt_workflows.building.report.records import DataRow
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.building.runs.chain.input_model import open_input_model, takes_audio
from stt_workflows.building.runs.chain.running import Calibration, Chain
from stt_workflows.building.runs.chain.speaker_source import NotDownloadedError
from stt_workflows.building.runs.package.assembly import as_shipped
from stt_workflows.building.runs.package.speaker_encoder import BuiltSpeakerEncoder, SpeakerEncoderPlan
from stt_workflows.building.runs.referee import Referees
from stt_workflows.building.user_code import load_attribute
from stt_workflows.building.workflow.loading import Workflow
from stt_workflows.building.workflow.space import candidates_of
from stt_workflows.building.workflow.spec import DataConfig, InputModel, System
from stt_workflows.errors import InputError
from stt_workflows.files import read_text
from stt_workflows.loading.family import Family
from stt_workflows.loading.speaker_encoder import speaker_encoder_in
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU, Accelerator

log = logging.getLogger(__name__)


class Warnings(list[str]):
    """Each is shown at once, and kept for the report."""

    def add(self, message: str) -> None:
        if message not in self:
            log.warning(message)
            self.append(message)


@dataclass(frozen=True)
class Job:
    workflow: Workflow
    chain: Chain
    datasets: list[Dataset]
    """Those to evaluate on. A model that takes no audio has none."""
    machine: Machine
    warnings: Warnings
    bench: Bench
    referees: Referees
    speaker_plan: SpeakerEncoderPlan | None = None
    speaker_encoder: BuiltSpeakerEncoder | None = None

    @classmethod
    def prepare(cls, workflow: Workflow, package: Model | None = None) -> "Job":
        """`package` is the input model, where that is one."""
        spec = workflow.spec
        for metric in spec.metrics:
            if metric.user_config:
                load_attribute(Path(metric.user_config.user_script), metric.user_config.metric_func)
        if spec.input_model.licence_file:
            read_text(Path(spec.input_model.licence_file), limit_mib=1)
        passes = workflow.document.get("passes", {}).values()
        named = [name for entry in passes for name in candidates_of(entry.get("data_config"))]
        calibrations = {
            config.name: Calibration(_load(config, "calibration"), config.pre_process_data_config)
            for config in spec.data_configs
            if config.name in named
        }
        _check_calibrations(workflow, calibrations)
        is_recogniser = package.family.audio_role is not None if package else takes_audio(spec.input_model)
        datasets = [_load(config, "evaluation") for config in spec.evaluation_configs() if is_recogniser]
        chain = Chain(Cache(spec.cache_dir), calibrations, spec.system.threads)
        warnings = Warnings()
        referees = Referees(spec.referee, chain.cache, spec.system.threads, warnings.add)
        others = transcripts_of_others(spec.against, datasets)
        bench = Bench(_measurer(spec.system), chain.cache.transcripts, referees.ask, warnings.add, others)
        job = cls(workflow, chain, datasets, describe_machine(), warnings, bench, referees)
        for notice in workflow.notices:
            job.warn(notice)
        for dataset in datasets:
            if package:
                dataset.check_languages(package)
            for warning in dataset.warnings():
                job.warn(warning)
            for calibration in calibrations.values():
                shared = dataset.overlap(calibration.dataset)
                if shared:
                    job.warn(
                        f'{shared} of the {len(dataset.recordings)} recordings in "{dataset.name}" are also used for '
                        "calibration, which flatters the result. Calibrate on other recordings."
                    )
        return job._with_speaker_plan(is_recogniser) if spec.speaker_model else job

    def _with_speaker_plan(self, is_recogniser: bool) -> "Job":
        """So a mistake in the speaker model is found before the recogniser is downloaded."""
        if not is_recogniser or not self.workflow.steps:
            self.warn("$.speaker_model has no effect, since the workflow builds no recogniser.")
            return self
        try:
            return replace(self, speaker_plan=SpeakerEncoderPlan.of(self.workflow, self.chain))
        except NotDownloadedError as error:
            self.warn(f"{error} So the package has no speaker encoder.")
            return self

    def with_speaker_encoder(self) -> "Job":
        return replace(self, speaker_encoder=self.speaker_plan.build(self.chain)) if self.speaker_plan else self

    @property
    def calibrated_on(self) -> set[str]:
        """The names of the data sets that are evaluated on, and share recordings with one that a pass learns from."""
        learnt_from = [self.chain.calibrations.get(step.action.data_name() or "") for step in self.workflow.steps]
        used_sets = [used.dataset for used in learnt_from if used]
        return {each.name for each in self.datasets if any(each.overlap(used) for used in used_sets)}

    def open_model(self, spec: InputModel) -> Model:
        model = open_input_model(spec, self.chain.cache)
        for dataset in self.datasets:
            dataset.check_languages(model)
        self.referees.will_judge(model)
        return model

    def check_languages_left(self, built: Model) -> None:
        """A pass may have taken languages from the model, as pruning does."""
        known = Family.of(built).languages(built)
        for dataset in self.datasets:
            lost = sorted({each.language for each in dataset.recordings if each.language} - set(known))
            if known and lost:
                raise InputError(
                    f'The data set "{dataset.name}" has speech in {", ".join(lost)}, and the passes have left the '
                    f"model only {', '.join(known)}. Give speech in that to --data. The passes' results are cached."
                )

    def warn(self, message: str) -> None:
        self.warnings.add(message)

    def as_shipped(self, model: Model, target: Accelerator | None = None) -> Model:
        shipped = as_shipped(model, self.workflow.spec, self.chain.calibrations)
        return shipped.changed(target=target) if target else shipped

    def on_device(self, name: str, model: Model, accelerator: Accelerator = CPU) -> ModelOnDevice:
        return ModelOnDevice(name, self.as_shipped(model), accelerator, self.workflow.spec.system.threads)

    def for_data(self, model: ModelOnDevice, dataset: Dataset) -> ModelOnDevice:
        return replace(model, is_replayed=self.workflow.spec.is_live(dataset.name))

    def evaluate(self, models: Sequence[ModelOnDevice], datasets: Sequence[Dataset]) -> list[Result]:
        results: list[Result] = []
        for dataset in datasets:
            own = [self.for_data(each, dataset) if each.delivered else each for each in models]
            results += self._with_speakers(self.bench.evaluate(own, dataset), own, dataset)
        return [with_custom_metrics(result, self.workflow.spec.metrics) for result in results]

    def _with_speakers(self, results: list[Result], models: Sequence[ModelOnDevice], dataset: Dataset) -> list[Result]:
        package = next((each.model for each in models if each.delivered), None)
        encoder = speaker_encoder_in(package) if package and dataset.has_turns else None
        if encoder is None:
            return results
        built = self.speaker_encoder if self.workflow.spec.evaluate_input_model else None
        return SpeakerBench(encoder, built.original if built else None, self.warn).added_to(results, models, dataset)

    def data_rows(self) -> list[DataRow]:
        calibrations = [DataRow.of(each.dataset, "calibration") for each in self.chain.calibrations.values()]
        evaluations = [
            DataRow.of(each, "evaluation").changed(is_calibrated_on=each.name in self.calibrated_on)
            for each in self.datasets
        ]
        return [*calibrations, *evaluations]


def _check_calibrations(workflow: Workflow, calibrations: Mapping[str, Calibration]) -> None:
    for step in workflow.steps:
        calibration = calibrations.get(step.action.data_name() or "")
        try:
            if calibration:
                step.action.check_data(calibration.dataset)
        except InputError as error:
            raise InputError(f"$.passes.{step.name}: {error}") from None


def _measurer(system: System) -> Measure:
    if system.type == "LocalSystem":
        return measure
    from stt_workflows.building.runs.cluster.host_side import Cluster

    cluster = Cluster(str(system.address))
    cluster.connect().close()  # a wrong address should stop the run before its passes
    return cluster.measure


def _load(config: DataConfig, purpose: str) -> Dataset:
    return Dataset.load(config.name, config.load_dataset_config, purpose)
