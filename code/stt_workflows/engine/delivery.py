"""Packages a chain's last model, measures that very package, and writes the report beside it."""

from collections.abc import Sequence
from pathlib import Path

from stt_workflows.engine.chain import Stage
from stt_workflows.engine.goals import judge_goals, with_custom_metrics
from stt_workflows.engine.output import PACKAGE
from stt_workflows.engine.packaging import build_package, seal
from stt_workflows.engine.preparation import Job
from stt_workflows.evaluation.graphs import RANDOM_DATA, evaluate_graphs
from stt_workflows.evaluation.records import INPUT_MODEL, GoalResult, Result
from stt_workflows.evaluation.results import evaluate
from stt_workflows.evaluation.trials import Contender
from stt_workflows.files import write_text
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator
from stt_workflows.report.package_readme import package_readme
from stt_workflows.report.records import Report
from stt_workflows.report.writing import write_report

CPU = Accelerator(device="cpu")


def deliver(job: Job, input_model: Model, stages: Sequence[Stage], staging: Path) -> Report:
    package = build_package(job.as_shipped(stages[-1].model), staging / PACKAGE)
    contenders = _contenders(job, input_model, stages, package)
    metrics = job.workflow.spec.metrics
    results = [
        with_custom_metrics(result, metrics)
        for dataset in job.datasets
        for result in evaluate(contenders, dataset, job.measure)
    ]
    if job.workflow.spec.is_plain_graph and metrics:
        results = evaluate_graphs(contenders)
        metrics = tuple(metric.model_copy(update={"data_config": RANDOM_DATA}) for metric in metrics)
    goals = [goal for result in results if result.delivered for goal in judge_goals(result, results, metrics)]
    return publish(assemble_report(job, input_model, stages, results, goals), package, staging)


def assemble_report(
    job: Job, input_model: Model, stages: Sequence[Stage], results: Sequence[Result], goals: Sequence[GoalResult]
) -> Report:
    quantised = [stage.row.name for stage in stages if "quantized" in stage.model.manifest.traits]
    for result in results:
        if result.status == "failed":
            job.warn(f"{result.model} failed on the {result.device_requested.upper()}: {result.note}")
        elif warning := slowdown_warning(result, result.model in quantised or (result.delivered and bool(quantised))):
            job.warn(warning)
    for goal in goals:
        if goal.verdict == "undecided":
            job.warn(f'The goal "{goal.metric}" is undecided: {goal.explanation}')
    rows = [stage.row for stage in stages]
    return Report(
        workflow_name=job.workflow.name,
        workflow=job.workflow.document,
        source=input_model.manifest.source,
        machine=job.machine,
        threads=job.workflow.spec.system.threads,
        data=job.data_rows(),
        passes=rows,
        results=list(results),
        goals=list(goals),
        npu_compilation=[each for row in rows for each in row.notes.get("npu_compilation", ())],
        warnings=[*job.warnings, *(f"{row.name}: {warning}" for row in rows for warning in row.warnings)],
    )


def slowdown_warning(result: Result, is_quantised: bool) -> str | None:
    speed = result.speed_vs_input
    if speed is None or speed.ratio >= 1 or not (result.delivered or is_quantised):
        return None
    return (
        f'The {"quantised " * is_quantised}model from "{result.model}" is slower than the input model on the '
        f"{str(result.device).upper()}: {speed.ratio:.2f} times its speed."
    )


def publish(report: Report, package: Model, staging: Path) -> Report:
    write_text(package.folder / "README.md", package_readme(package, report))
    seal(package)
    write_report(report, staging)
    return report


def _contenders(job: Job, input_model: Model, stages: Sequence[Stage], package: Model) -> list[Contender]:
    spec = job.workflow.spec
    threads, accelerators = spec.system.threads, spec.system.accelerators
    earlier = [(INPUT_MODEL, input_model)] if spec.evaluate_input_model else []
    if spec.evaluate_each_pass:
        earlier += [(stage.row.name, stage.model) for stage in stages[:-1]]
    return [
        *(Contender(name, job.as_shipped(model), CPU, threads) for name, model in earlier),
        *(Contender(stages[-1].row.name, package, each, threads, delivered=True) for each in accelerators),
    ]
