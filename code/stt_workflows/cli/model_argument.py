"""The model in a `transcribe` command: whether one is named, and what to say of one that nobody has measured."""

import glob
import logging
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from stt_workflows.audio.folders import audio_files
from stt_workflows.cli.transcript_files import STANDARD_INPUT
from stt_workflows.errors import InputError
from stt_workflows.model.folder import MANIFEST_FILE
from stt_workflows.opening import can_build, is_checkpoint, is_hub_name

_SIGNS_OF_A_PACKAGE = (MANIFEST_FILE, f"model/{MANIFEST_FILE}", "*.xml", "*.onnx")

log = logging.getLogger(__name__)


def split_names(first: str, others: Sequence[str]) -> tuple[str | None, list[str]]:
    """The model, or None where the first name is audio too; and the names of the audio."""
    if _is_model(first):
        if not others:
            raise InputError(f"{first} names a model. Name the recordings to transcribe after it.")
        return first, list(others)
    is_there = first == STANDARD_INPUT or Path(first).exists() or glob.glob(first)  # noqa: PTH207
    if not is_there:  # a mistyped package must not be replaced by a download of another model
        raise InputError(
            f"{first}: there is no such recording or package. Check the path. "
            "A model on the Hub is named with its owner, as in openai/whisper-base."
        )
    if not can_build():
        raise InputError(f"{first} is not a package. Name the package's folder first, and then the recordings.")
    return None, [first, *others]


def advise_on_proof(workflow: str, model: str, audio_names: Sequence[str]) -> None:
    is_one_folder = len(audio_names) == 1 and Path(audio_names[0]).is_dir()
    data = audio_names[0] if is_one_folder else "FOLDER_OF_RECORDINGS"
    words = ["stt-workflows", "run", workflow, "--model", model, "--data", data]
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    log.info("To measure this model on your own speech, and get a package to ship:\n  %s", command)


def _is_model(name: str) -> bool:
    folder = Path(name)
    if not folder.is_dir():
        return is_hub_name(name)
    if (folder / MANIFEST_FILE).is_file() or is_checkpoint(folder):
        return True
    # Opening a damaged package, or the folder that holds one, then says what is wrong with it.
    is_like_a_package = any(any(folder.glob(pattern)) for pattern in _SIGNS_OF_A_PACKAGE)
    recordings = [path for path in audio_files(folder) if path.parent.name != "check"]
    return is_like_a_package and not recordings
