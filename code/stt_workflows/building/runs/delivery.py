"""Packages a chain's last model, measures that very package, and puts the report together."""

import logging
from collections.abc import Sequence
from pathlib import Path

from stt_workflows.building.evaluation.goals import judge_goals, undecided_warnings, unless_calibrated_on
from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.building.evaluation.random_inputs import RANDOM_DATA, evaluate_on_random_inputs
from stt_workflows.building.evaluation.records import INPUT_MODEL, RUNTIME_ROW, GoalResult, Result
from stt_workflows.building.evaluation.results import busy_machine_warning
from stt_workflows.building.report.package_readme import package_readme
from stt_workflows.building.report.records import Report
from stt_workflows.building.runs.chain.running import Stage
from stt_workflows.building.runs.emulation import with_emulation
from stt_workflows.building.runs.package.assembly import build_package
from stt_workflows.building.runs.package.hashes import record_files
from stt_workflows.building.runs.package.licences import Terms
from stt_workflows.building.runs.package.requirements import installed_size
from stt_workflows.building.runs.preparation import Job
from stt_workflows.building.runs.swap import PACKAGE
from stt_workflows.files import write_text
from stt_workflows.loading.known_answer import ANSWER_FILE
from stt_workflows.model.folder import Model

log = logging.getLogger(__name__)


def deliver(job: Job, input_model: Model, stages: Sequence[Stage], staging: Path) -> Report:
    package = make_package(job, input_model, job.as_shipped(stages[-1].model), staging)
    results, goals = measure_and_judge(job, _models_to_measure(job, input_model, stages, package))
    return finish_package(job, assemble_report(job, input_model, stages, results, goals), package)


def make_package(job: Job, input_model: Model, shipped: Model, staging: Path) -> Model:
    terms = Terms.of(input_model, job.workflow.spec.input_model)
    speakers = job.speaker_encoder
    for warning in filter(None, (terms.warning, speakers and speakers.terms.warning)):
        log.warning(warning)
    package = build_package(shipped, staging / PACKAGE, job.chain.threads, terms, speakers)
    if ANSWER_FILE not in package.manifest.files:
        job.warn("The CPU gave no known answer for this model, so the package cannot check another device against it.")
    return package


def measure_and_judge(job: Job, models: Sequence[ModelOnDevice]) -> tuple[list[Result], list[GoalResult]]:
    metrics = job.workflow.spec.metrics
    results = job.evaluate(models, job.datasets)
    if metrics and not job.datasets:
        results = evaluate_on_random_inputs(models)
        metrics = tuple(metric.changed(data_config=RANDOM_DATA) for metric in metrics)
    return results, [goal for result in results if result.delivered for goal in judge_goals(result, results, metrics)]


def assemble_report(
    job: Job, input_model: Model, stages: Sequence[Stage], results: Sequence[Result], goals: Sequence[GoalResult]
) -> Report:
    quantised = [stage.row.name for stage in stages if "quantized" in stage.model.manifest.traits]
    for result in results:
        if result.status == "failed":
            job.warn(f"{result.model} failed on the {result.device_requested.upper()}: {result.note}")
        else:
            is_quantised = result.model in quantised or (result.delivered and bool(quantised))
            warning = slowdown_warning(result, is_quantised)
            if warning:
                job.warn(warning)
    busy = busy_machine_warning(results)
    if busy:
        job.warn(busy)
    goals = [unless_calibrated_on(goal, job.calibrated_on) for goal in goals]
    for warning in undecided_warnings(goals, results):
        job.warn(warning)
    rows = [stage.row for stage in stages]
    return Report(
        workflow_name=job.workflow.name,
        workflow=job.workflow.document,
        source=input_model.manifest.source,
        machine=job.machine,
        threads=job.workflow.spec.system.threads,
        strict=job.workflow.spec.strict,
        data=job.data_rows(),
        passes=rows,
        speaker_passes=list(job.speaker_encoder.rows) if job.speaker_encoder else [],
        results=list(results),
        goals=list(goals),
        npu_compilation=[each for row in rows for each in row.notes.get("npu_compilation", ())],
        warnings=[*job.warnings, *(f"{row.name}: {warning}" for row in rows for warning in row.warnings)],
    )


def slowdown_warning(result: Result, is_quantised: bool) -> str | None:
    speed = result.speed_vs_input
    if speed is None or speed.ratio >= 1 or not (result.delivered or is_quantised):
        return None
    kind = "quantised model" if is_quantised else "model"
    return (
        f'The {kind} from "{result.model}" is slower than the input model on the '
        f"{str(result.device).upper()}: {speed.ratio:.2f} times its speed."
    )


def finish_package(job: Job, report: Report, package: Model) -> Report:
    """Gives the package its README, and the report what only a whole package can tell."""
    report = with_emulation(job, report, package).changed(installed=installed_size(package))
    write_text(package.folder / "README.md", package_readme(package, report))
    record_files(package)
    return report


def _models_to_measure(job: Job, input_model: Model, stages: Sequence[Stage], package: Model) -> list[ModelOnDevice]:
    spec = job.workflow.spec
    threads = spec.system.threads
    accelerators = spec.system.accelerators
    earlier = [(INPUT_MODEL, input_model)] if spec.evaluate_input_model else []
    if spec.evaluate_each_pass:
        # Beside the input row, this shows what our cutting and decoding do before any pass has changed a weight.
        if earlier and job.on_device(INPUT_MODEL, input_model).source_libraries:
            earlier.append((RUNTIME_ROW, input_model))
        earlier += [(stage.row.name, stage.model) for stage in stages[:-1]]
    return [
        *(job.on_device(name, model) for name, model in earlier),
        *(ModelOnDevice(stages[-1].row.name, package, each, threads, delivered=True) for each in accelerators),
    ]
