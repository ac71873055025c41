"""A whole run: passes, package, evaluation, report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stt_workflows.job.delivery import deliver
from stt_workflows.job.measuring_only import measure_only
from stt_workflows.job.preparation import Job
from stt_workflows.packaging.output import staged_output
from stt_workflows.report.records import Report
from stt_workflows.search.running import run_search
from stt_workflows.workflow.loading import Workflow, load_workflow
from stt_workflows.workflow.overrides import Overrides, StrPath
from stt_workflows.workflow.space import choices_in


def run(
    workflow: StrPath,
    *,
    model: StrPath | Sequence[StrPath] | None = None,
    data: StrPath | Sequence[StrPath] | None = None,
    calibration: StrPath | Sequence[StrPath] | None = None,
    limit: int | None = None,
    device: str | Sequence[str] = (),
    threads: int | None = None,
    output_dir: StrPath | None = None,
    cache_dir: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    goals: Mapping[str, float] | None = None,
    strict: bool = False,
) -> Report:
    """Run a workflow file, or the shipped workflow of that name. The keywords are the command's options."""
    devices = [device] if isinstance(device, str) else device
    overrides = Overrides(
        model, data, calibration, limit, devices, threads, output_dir, cache_dir, settings or {}, goals or {}, strict
    )
    return run_workflow(load_workflow(workflow, overrides))


def output_folder(workflow: Workflow) -> Path:
    return Path(workflow.spec.output_dir or "out")


def run_workflow(workflow: Workflow) -> Report:
    with staged_output(output_folder(workflow), with_package=bool(workflow.steps)) as staging:
        if not workflow.steps:
            return measure_only(workflow, staging)
        job = Job.prepare(workflow)
        if choices_in(workflow.document):
            return run_search(job, staging)
        input_model = job.open_model(workflow.spec.input_model)
        stages = list(job.chain.run(input_model, workflow.steps))
        return deliver(job, input_model, stages, staging)
