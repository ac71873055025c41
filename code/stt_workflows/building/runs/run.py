"""A whole run: passes, package, evaluation, report."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stt_workflows.building.report.records import Report
from stt_workflows.building.report.writing import write_report
from stt_workflows.building.runs.delivery import deliver
from stt_workflows.building.runs.measuring_only import measure_only
from stt_workflows.building.runs.output_folder import staged_output
from stt_workflows.building.runs.preparation import Job
from stt_workflows.building.runs.search.running import run_search
from stt_workflows.building.runs.swap import PACKAGE
from stt_workflows.building.workflow.loading import Workflow, load_workflow
from stt_workflows.building.workflow.overrides import Overrides, StrPath
from stt_workflows.building.workflow.space import choices_in

log = logging.getLogger(__name__)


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
    redact: bool = False,
    referee: StrPath | None = None,
    against: Mapping[str, StrPath] | None = None,
    normaliser: str | None = None,
) -> Report:
    """Run a workflow file, or the shipped workflow of that name. The keywords are the command's options."""
    devices = [device] if isinstance(device, str) else device
    overrides = Overrides(
        model=model,
        data=data,
        calibration=calibration,
        limit=limit,
        devices=devices,
        threads=threads,
        output_dir=output_dir,
        cache_dir=cache_dir,
        settings=settings or {},
        goals=goals or {},
        strict=strict,
        redact=redact,
        referee=referee,
        against=against or {},
        normaliser=normaliser,
    )
    report, _ = run_workflow(load_workflow(workflow, overrides))
    return report


def run_workflow(workflow: Workflow) -> tuple[Report, Path]:
    """With the folder that it is in."""
    folder = Path(workflow.spec.output_dir or "out")
    with staged_output(folder, with_package=bool(workflow.steps)) as output:
        report = _build_and_measure(workflow, output.staging)
        if report.exit_status and workflow.steps:
            output.reject()
        report = write_report(report, output.staging, workflow.spec.redact, output.folder)
    if output.folder != folder:
        log.warning("This run's package was not accepted, so the one in %s stays as it was.", folder / PACKAGE)
    return report, output.folder


def _build_and_measure(workflow: Workflow, staging: Path) -> Report:
    if not workflow.steps:
        return measure_only(workflow)
    job = Job.prepare(workflow)
    if choices_in(workflow.document):
        return run_search(job.with_speaker_encoder(), staging)
    input_model = job.open_model(workflow.spec.input_model)
    job.chain.check(input_model, workflow.steps)
    job = job.with_speaker_encoder()
    stages = list(job.chain.run(input_model, workflow.steps))
    job.check_languages_left(stages[-1].model)
    return deliver(job, input_model, stages, staging)
