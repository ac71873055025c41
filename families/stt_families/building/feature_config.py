"""A checkpoint's settings for its feature extractor, wherever transformers 4 or 5 has put them."""

from pathlib import Path
from typing import Any

from stt_workflows.plugin import RATE, InputError, read_config


def feature_config(folder: Path) -> dict[str, Any]:
    """Release 5 nests them in the processor's file, and then takes them from there first."""
    file = folder / "processor_config.json"
    found = read_config(file, optional=True).get("feature_extractor")
    if not isinstance(found, dict):
        file = folder / "preprocessor_config.json"
        found = read_config(file, optional=True)
    if found.get("sampling_rate", RATE) != RATE:
        raise InputError(f"{file}, at sampling_rate: only {RATE} is supported.")
    return found
