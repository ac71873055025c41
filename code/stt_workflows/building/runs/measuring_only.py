"""A workflow without passes: its input model, most often an earlier run's package, is measured as it is."""

from pathlib import Path

from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.building.report.records import Report
from stt_workflows.building.runs.delivery import assemble_report, measure_and_judge
from stt_workflows.building.runs.preparation import Job
from stt_workflows.building.runs.swap import PACKAGE
from stt_workflows.building.workflow.loading import Workflow
from stt_workflows.building.workflow.spec import InputModel, WorkflowSpec
from stt_workflows.errors import InputError
from stt_workflows.loading.packages import open_package
from stt_workflows.model.folder import MANIFEST_FILE, Model


def measure_only(workflow: Workflow) -> Report:
    spec = workflow.spec
    package = _package_at(spec.input_model)
    job = Job.prepare(workflow, package)
    model = _with_given_settings(package or job.open_model(spec.input_model), spec)
    accelerators = spec.system.accelerators if spec.target else [model.manifest.target]
    name = "package" if package else "model"
    rows = [ModelOnDevice(name, model, each, spec.system.threads, delivered=True) for each in accelerators]
    results, goals = measure_and_judge(job, rows)
    if all(result.status == "unavailable" for result in results):
        job.warn("Nothing was measured, since no device that is named is here. --device cpu measures on the CPU.")
    return assemble_report(job, model, (), results, goals)


def _package_at(given: InputModel) -> Model | None:
    """The model folder itself, or the output folder of the run that made it."""
    path = Path(given.model_path)
    if not path.is_absolute():
        return None
    if not path.exists():
        raise InputError(f"{path} does not exist. First run the workflow that builds it, or name another with --model.")
    for folder in (path, path / PACKAGE):
        if (folder / MANIFEST_FILE).is_file():
            extra = sorted(given.model_fields_set - {"type", "model_path"})
            if extra:
                raise InputError(f"$.input_model.{extra[0]}: a package is measured as it was built. Remove this key.")
            return open_package(folder)
    return None


def _with_given_settings(model: Model, spec: WorkflowSpec) -> Model:
    """A package keeps its own way of cutting and batching, but for what the workflow states."""
    config = spec.evaluation_configs()[0]
    manifest = model.manifest
    return model.changed(
        segmentation=manifest.segmentation.changed(**config.pre_process_data_config.model_dump(exclude_unset=True)),
        **config.dataloader_config.model_dump(exclude_unset=True),
    )
