"""Evaluates a finished package."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from stt_workflows.data.datasets.dataset import Dataset
from stt_workflows.data.datasets.source import DataSource
from stt_workflows.evaluation.machine import describe_machine
from stt_workflows.evaluation.messages import ModelOnDevice
from stt_workflows.evaluation.results import evaluate
from stt_workflows.model.folder import Model
from stt_workflows.packaging.output import staged_output
from stt_workflows.report.records import DataRow, Report
from stt_workflows.report.writing import write_report
from stt_workflows.runtime.loading import accelerator_for

log = logging.getLogger(__name__)


def evaluate_package(
    package: Path, source: DataSource, devices: Sequence[str] | None, threads: int | None, output_dir: Path | None
) -> Report:
    model = Model.open(package)
    models = [
        ModelOnDevice("package", model, accelerator_for(model, each), threads, delivered=True)
        for each in devices or [model.manifest.target.device]
    ]
    with staged_output(output_dir, with_package=False) if output_dir else nullcontext() as staging:
        machine = describe_machine()
        dataset = Dataset.load("evaluation", source, "evaluation")
        dataset.check_languages(model)
        for warning in dataset.warnings():
            log.warning(warning)
        report = Report(
            workflow_name=str(package),
            source=model.manifest.source,
            machine=machine,
            threads=threads,
            data=[DataRow.of(dataset, "evaluation")],
            results=evaluate(models, dataset),
            warnings=dataset.warnings(),
        )
        if staging:
            write_report(report, staging)
    return report
