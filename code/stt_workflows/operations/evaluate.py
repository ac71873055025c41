"""Evaluates a finished package."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stt_workflows.chain.cache import Cache
from stt_workflows.chain.input_model import open_checkpoint
from stt_workflows.data.datasets.dataset import Dataset
from stt_workflows.data.datasets.source import DataSource
from stt_workflows.errors import InputError
from stt_workflows.evaluation.goals import judge_goals
from stt_workflows.evaluation.machine import describe_machine
from stt_workflows.evaluation.measuring import measure
from stt_workflows.evaluation.messages import ModelOnDevice
from stt_workflows.evaluation.records import INPUT_MODEL
from stt_workflows.evaluation.results import busy_machine_warning, evaluate
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU, Source
from stt_workflows.packaging.output import staged_output
from stt_workflows.report.records import DataRow, Report
from stt_workflows.report.writing import write_report
from stt_workflows.runtime.loading import accelerator_for, open_package
from stt_workflows.workflow.goal_options import goal_metrics
from stt_workflows.workflow.spec import Metric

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
            machine, dataset = describe_machine(), Dataset.load(_DATA, self.source, "evaluation")
            dataset.check_languages(package)
            warnings = dataset.warnings()
            if self.input_model or _NEED_THE_INPUT & set(self.goals):
                original = self._open_input(package.manifest.source)
                options = {name: value for name, value in self.options.items() if name != "keywords"}
                models.insert(0, ModelOnDevice(INPUT_MODEL, original, CPU, self.threads, options=options))
                if "keywords" in self.options:
                    warnings.append("The input model's library takes no keywords, so only the package has them.")
                if original.manifest.source.sha256 != package.manifest.source.sha256:
                    warnings.append(
                        f"The files of {original.manifest.source.name} are not those that the package was made from."
                    )
            elif not dataset.has_references:
                warnings.append("To measure accuracy without references, name the package's input model with --model.")
            for warning in warnings:
                log.warning(warning)
            results = evaluate(models, dataset, measure, Cache(self.cache_dir).transcripts)
            if busy := busy_machine_warning(results):
                log.warning(busy)
                warnings.append(busy)
            metrics = list(map(Metric.model_validate, goal_metrics(self.goals, _DATA)))
            report = Report(
                workflow_name="/".join(self.package.resolve().parts[-2:])
                if self.package.is_absolute()
                else str(self.package),
                source=package.manifest.source,
                machine=machine,
                threads=self.threads,
                strict=self.strict,
                decoding=dict(self.options),
                data=[DataRow.of(dataset, "evaluation")],
                results=results,
                goals=[
                    goal for result in results if result.delivered for goal in judge_goals(result, results, metrics)
                ],
                warnings=warnings,
            )
            return write_report(report, output.staging if output else None, self.redact)

    def _open_input(self, made_from: Source) -> Model:
        if self.options.get("split_channels"):
            raise InputError(
                "The input model cannot merge channels. Leave out --split-channels, or give each as a file."
            )
        if not self.input_model and not made_from.revision:
            raise InputError(
                f"This goal needs the package's input model, {made_from.name}. Give its folder with --model."
            )
        name = self.input_model or made_from.name
        return open_checkpoint(name, made_from.revision if name == made_from.name else None)
