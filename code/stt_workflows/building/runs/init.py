"""Looks at a model, and writes the workflow for its family and a device."""

import logging
import os
import shutil
from http import HTTPStatus
from pathlib import Path
from typing import Any

from stt_workflows.building.model_files.checkpoint import Checkpoint, family_of_checkpoint
from stt_workflows.building.model_files.hub import NotServedError
from stt_workflows.building.runs.chain.adapters import base_of
from stt_workflows.building.runs.chain.input_model import read_settings
from stt_workflows.building.workflow.paths import model_location
from stt_workflows.building.workflow.shipped import family_named
from stt_workflows.building.workflow.starter import starter_text
from stt_workflows.errors import InputError
from stt_workflows.loading.family import Family
from stt_workflows.loading.installed import find_family
from stt_workflows.resources import resource_folder

_SCHEMA = "workflow.schema.json"

log = logging.getLogger(__name__)


def write_starter(file: Path, model: str, device: str, vendor: str | None, usual_model: str) -> str:
    """Returns the comment that opens it, which says what it is for."""
    if not model.strip():
        raise InputError("--model is empty. Give a name on the Hub, or a checkpoint's folder.")
    if vendor and device == "cpu":
        log.warning("--vendor has no effect, since one workflow serves every CPU.")
    if file.exists():
        raise InputError(f"{file}: it exists already. Give another name.")
    location = model_location(model, Path.cwd())
    is_local = Path(location).is_absolute()
    if is_local and not Path(location).is_dir():
        remedy = (
            "For an .onnx or .xml file, `inspect` gives the pass." if Path(location).exists() else "Check the path."
        )
        raise InputError(f"{model}: there is no such checkpoint's folder. {remedy}")
    written = _relative(Path(location), file.resolve().parent) if is_local else location
    text = starter_text(_family_of(location, usual_model), written, device, vendor)
    try:
        with file.open("x", encoding="utf-8") as opened:
            opened.write(text)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Give another name.") from None
    if not file.with_name(_SCHEMA).exists():  # editors look for it beside the workflow
        shutil.copyfile(resource_folder("workflows") / _SCHEMA, file.with_name(_SCHEMA))
    return text.partition("\n")[0].strip("/ {")


def _family_of(location: str, usual_model: str) -> Family[Any]:
    """Raises what `run` would for a model that cannot be built. It downloads no weights."""
    try:
        checkpoint = Checkpoint.find(location)
        checkpoint = base_of(checkpoint) if checkpoint.is_adapter else checkpoint
    except NotServedError as error:
        # Without an answer, or with access denied, the model may well exist.
        guess = family_named(location) or (None if error.status else family_named(usual_model))
        if not guess or error.status not in (0, HTTPStatus.FORBIDDEN):
            raise
        log.warning(
            "The Hub did not serve %s, so it is unchecked, and its family is a guess. Check the spelling.", location
        )
        return guess
    family = family_of_checkpoint(checkpoint.folder, location)
    try:
        read_settings(checkpoint, family)
    except InputError as error:
        if "input_model." not in str(error):
            raise
        log.warning(error)  # the remedy is a key of the file that is about to be written
    checkpoint.check_for_weights()
    return find_family(family)


def _relative(model: Path, folder: Path) -> str:
    """So that the workflow can move with its model. The dot keeps it from reading as a name on the Hub."""
    if model.anchor != folder.anchor:
        return model.as_posix()
    path = Path(os.path.relpath(model, folder)).as_posix()
    return path if path.startswith(".") else f"./{path}"
