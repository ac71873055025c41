"""Evaluates a finished package."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.other_systems import transcripts_of_others
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.evaluation.evaluating import Bench
from stt_workflows.building.evaluation.goals import judge_goals
from stt_workflows.building.evaluation.machine import describe_machine
from stt_workflows.building.evaluation.measuring import measure
from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.building.evaluation.records import INPUT_MODEL
from stt_workflows.building.evaluation.results import busy_machine_warning
from stt_workflows.building.evaluation.speaker_bench import SpeakerBench
from stt_workflows.building.report.records import DataRow, Report
from stt_workflows.building.report.writing import write_report
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.building.runs.chain.input_model import open_checkpoint
from stt_workflows.building.runs.default_speaker_encoder import default_speaker_encoder
from stt_workflows.building.runs.output_folder import staged_output
from stt_workflows.building.runs.preparation import Warnings
from stt_workflows.building.runs.referee import Referees
from stt_workflows.building.workflow.checks import row_name_problem
from stt_workflows.building.workflow.goal_options import DEFAULT_MAX_WER_INCREASE, GOAL_OPTIONS, goal_metrics
from stt_workflows.building.workflow.paths import absolute
from stt_workflows.building.workflow.spec import Metric
from stt_workflows.errors import InputError, WorkError
from stt_workflows.loading.packages import accelerator_for, open_package
from stt_workflows.loading.speaker_encoder import speaker_encoder_in
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU, Source

_DATA = "evaluation"
_NEED_THE_INPUT = {"max_wer_increase", "max_disagreement"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    package: Path
    source: DataSource
    devices: Sequence[str]
    threads: int | None
    options: Mapping[str, Any]
    """The keywords of `transcribe`."""
    goals: Mapping[str, float]
    strict: bool
    input_model: str | None
    """Where the package's input model is, to measure that too."""
    cache_dir: str | None
    live: bool = False
    redact: bool = False
    referee: str | None = None
    against: Mapping[str, str] = field(default_factory=dict)
    workflow: str | None = None
    """For a package in the cache, the shipped workflow that built it."""

    def run(self, output_dir: Path | None) -> Report:
        package = open_package(self.package)
        models = [
            ModelOnDevice("package", package, accelerator_for(package, each), self.threads, True, self.options)
            for each in self.devices or [package.manifest.target.device]
        ]
        if self.live and self.options.get("split_channels"):
            raise InputError("Live captions are of one channel. Leave out --live or --split-channels.")
        models = [replace(each, is_replayed=self.live) for each in models]
        with staged_output(output_dir, with_package=False) if output_dir else nullcontext() as output:
            report = self._measure(package, models)
            return write_report(report, output.staging if output else None, self.redact, output_dir)

    def _measure(self, package: Model, models: list[ModelOnDevice]) -> Report:
        machine = describe_machine()
        warnings = Warnings()
        cache = Cache(self.cache_dir)
        dataset = Dataset.load(_DATA, self.source, "evaluation")
        where = self.source.changed(data_name=absolute(list(self.source.names), Path.cwd()))
        dataset.check_languages(package)
        for warning in dataset.warnings():
            warnings.add(warning)
        referees = Referees(self.referee, cache, self.threads, warnings.add)
        referees.will_judge(package)
        bench = Bench(measure, cache.transcripts, referees.ask, warnings.add, self._others(dataset))
        goals = dict(self.goals)
        original = self._input_row(package, dataset, warnings)
        if original:
            models = [original, *models]
            if not any(GOAL_OPTIONS[name].metric == "accuracy" for name in goals):
                goals["max_wer_increase"] = DEFAULT_MAX_WER_INCREASE
        encoder = self._speaker_encoder(package, dataset, warnings)
        models = [replace(each, speaker_encoder=encoder) if each.delivered else each for each in models]
        results = bench.evaluate(models, dataset)
        if encoder and dataset.has_turns:
            results = SpeakerBench(encoder, None, warnings.add).added_to(results, models, dataset)
        busy = busy_machine_warning(results)
        if busy:
            warnings.add(busy)
        metrics = list(map(Metric.model_validate, goal_metrics(goals, _DATA)))
        return Report(
            workflow_name=self._title(),
            source=package.manifest.source,
            machine=machine,
            threads=self.threads,
            strict=self.strict,
            decoding=dict(self.options),
            data=[DataRow.of(dataset, "evaluation").changed(source=where)],
            results=results,
            goals=[goal for result in results if result.delivered for goal in judge_goals(result, results, metrics)],
            warnings=warnings,
        )

    def _speaker_encoder(self, package: Model, dataset: Dataset, warnings: Warnings) -> Model | None:
        if "speakers" in self.options and not dataset.has_turns:
            warnings.add("The data has no speakers' turns, so the labels are timed and not scored. Add RTTM files.")
        if "speakers" in self.options or any(GOAL_OPTIONS[name].metric == "speakers" for name in self.goals):
            return speaker_encoder_in(package) or default_speaker_encoder(Cache(self.cache_dir))
        return speaker_encoder_in(package) if dataset.has_turns else None

    def _title(self) -> str:
        if self.workflow:
            return self.workflow
        if self.package.is_absolute():  # a report does not tell where its user's files lie
            return "/".join(self.package.resolve().parts[-2:])
        return str(self.package)

    def _others(self, dataset: Dataset) -> dict[str, dict[str, str]]:
        problem = next(filter(None, map(row_name_problem, self.against)), None)
        if problem:
            raise InputError(f"--against: {problem}")
        return transcripts_of_others(self.against, [dataset])

    def _input_row(self, package: Model, dataset: Dataset, warnings: Warnings) -> ModelOnDevice | None:
        """If it is asked for or a goal needs it. Where references are missing, also if it can be had."""
        made_from = package.manifest.source
        if self.input_model or _NEED_THE_INPUT & set(self.goals):
            original = self._open_input(made_from)
        elif dataset.has_all_references:
            return None
        else:
            try:
                original = self._open_input(made_from)
            except (InputError, WorkError) as error:
                warnings.add(f"The package is not compared with its input model. {error}")
                return None
        if "keywords" in self.options:
            warnings.add("The input model's library takes no keywords, so only the package has them.")
        if original.manifest.source.sha256 != made_from.sha256:
            warnings.add(f"The files of {original.manifest.source.name} are not those that the package was made from.")
        options = {name: value for name, value in self.options.items() if name not in ("keywords", "speakers")}
        return ModelOnDevice(INPUT_MODEL, original, CPU, self.threads, options=options)

    def _open_input(self, made_from: Source) -> Model:
        if self.options.get("split_channels"):
            raise InputError(
                "The input model cannot merge channels. Leave out --split-channels, or give each as a file."
            )
        if not self.input_model and not made_from.revision:
            raise InputError(
                f"The package's input model, {made_from.name}, is not on the Hub. Give its folder with --model."
            )
        name = self.input_model or made_from.name
        log.info("The package is compared with its input model, %s", name)
        return open_checkpoint(name, made_from.revision if name == made_from.name else None)
