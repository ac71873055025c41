"""Turns a chain's last model into a folder that works on its own."""

from collections.abc import Container
from pathlib import Path

from stt_workflows.building.runs.package.hashes import record_files
from stt_workflows.building.runs.package.licences import Terms, write_licences
from stt_workflows.building.runs.package.requirements import write_requirements
from stt_workflows.building.runs.package.runtime_wheel import RUNTIME_FOLDER, write_runtime_wheel
from stt_workflows.building.runs.package.speaker_encoder import BuiltSpeakerEncoder
from stt_workflows.building.workflow.spec import DataConfig, WorkflowSpec
from stt_workflows.loading.cpu_answer import answer_on_cpu
from stt_workflows.loading.speaker_encoder import SPEAKERS_FOLDER
from stt_workflows.model.folder import Model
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


def build_package(
    model: Model, folder: Path, threads: int | None, terms: Terms, speakers: BuiltSpeakerEncoder | None = None
) -> Model:
    source = model.manifest.source.changed(licence=terms.licence)
    passes = tuple(_without_data_name(each) for each in model.manifest.passes)
    package = model.copy_to(folder).changed(hashes={}, source=source, passes=passes)
    known, markers = answer_on_cpu(model, threads)  # not the copy, which Windows could not move while it is mapped
    if known:
        known.write(package)
    is_for_the_cpu = model.manifest.target.device == "cpu" and not model.manifest.target.backend
    encoder = speakers.write(folder / SPEAKERS_FOLDER, threads) if speakers else None
    runtime = write_runtime_wheel(folder / RUNTIME_FOLDER)
    write_requirements(model, folder, runtime, markers if is_for_the_cpu else {}, encoder)
    write_licences(package, terms, (encoder, speakers.terms) if encoder and speakers else None)
    return record_files(package)


def _without_data_name(applied: AppliedPass) -> AppliedPass:
    """A package says nothing of the user's data, not even what the workflow calls it."""
    return applied.changed(options={key: value for key, value in applied.options.items() if key != "data_config"})
