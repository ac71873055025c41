"""Turns a chain's last model into a folder that works on its own."""

from collections.abc import Container
from pathlib import Path

from stt_workflows.building.runs.package.licences import Terms, write_licences
from stt_workflows.building.runs.package.requirements import write_requirements
from stt_workflows.building.runs.package.runtime_wheel import RUNTIME_FOLDER, write_runtime_wheel
from stt_workflows.building.workflow.spec import DataConfig, WorkflowSpec
from stt_workflows.files import files_under, hash_file
from stt_workflows.loading.cpu_answer import answer_on_cpu
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.manifest import AppliedPass


def as_shipped(model: Model, spec: WorkflowSpec, calibrating: Container[str]) -> Model:
    """With the workflow's target and its way of cutting audio, so that what is measured is what ships.

    `calibrating` has the names of the data configs that passes calibrate on. The others say more of real use.
    """
    not_calibrating = [config for config in spec.data_configs if config.name not in calibrating]
    config = [*spec.evaluation_configs(), *not_calibrating, *spec.data_configs, DataConfig(name="")][0]
    return model.changed(
        segmentation=config.pre_process_data_config,
        batch_size=config.dataloader_config.batch_size,
        target=spec.system.accelerators[0],
    )


def build_package(model: Model, folder: Path, threads: int | None, terms: Terms) -> Model:
    source = model.manifest.source.changed(licence=terms.licence)
    passes = tuple(_without_data_name(each) for each in model.manifest.passes)
    package = model.copy_to(folder).changed(hashes={}, source=source, passes=passes)
    known, markers = answer_on_cpu(model, threads)  # not the copy, which Windows could not move while it is mapped
    if known:
        known.write(package)
    is_for_the_cpu = model.manifest.target.device == "cpu" and not model.manifest.target.backend
    write_requirements(model, folder, write_runtime_wheel(folder / RUNTIME_FOLDER), markers if is_for_the_cpu else {})
    write_licences(package, terms)
    return record_files(package)


def _without_data_name(applied: AppliedPass) -> AppliedPass:
    """A package says nothing of the user's data, not even what the workflow calls it."""
    return applied.changed(options={key: value for key, value in applied.options.items() if key != "data_config"})


def record_files(package: Model) -> Model:
    """Every file's size, and its hash, by which damage is noticed."""
    folder = package.folder
    known = package.manifest.hashes
    paths = {
        path.relative_to(folder).as_posix(): path for path in files_under(folder) if path != folder / MANIFEST_FILE
    }
    listed = package.changed(
        files={name: path.stat().st_size for name, path in paths.items()},
        hashes={name: known.get(name) or hash_file(path) for name, path in paths.items()},
    )
    listed.save_manifest()
    return listed
