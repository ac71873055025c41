"""Starter workflows for `init`: a shipped file, comments and all, with the user's model put in."""

import json
import re
from pathlib import Path
from typing import Any

from stt_workflows.errors import InputError
from stt_workflows.model.checkpoint import read_config
from stt_workflows.model.manifest import Device
from stt_workflows.registry import families
from stt_workflows.resources import resource_folder
from stt_workflows.runtime.family import Family
from stt_workflows.workflow.paths import model_location

_SCHEMA = "workflow.schema.json"


def starter_text(model: str, device: Device, default_model: str) -> str:
    location = model_location(model, Path.cwd())
    if Path(location).is_absolute() and not Path(location).is_dir():
        raise InputError(f"{model}: not a checkpoint's folder. For an .onnx or .xml file, `inspect` gives the pass.")
    kind = read_config(Path(location) / "config.json", optional=True).get("model_type", model)
    workflows = family.workflows if (family := _family_of(kind) or _family_of(default_model)) else {}
    folder = resource_folder("workflows")
    if not (name := workflows.get(device) or workflows.get("npu")):
        raise InputError(f"{model}: its family has no starter workflow for the {device.upper()}. Adapt a shipped one.")
    text = (folder / name).read_text("utf-8")
    text = re.sub(r'(?<="model_path": )"[^"]*"', lambda _: json.dumps(location), text)
    if device not in workflows:  # the NPU's workflow serves, without the passes that only an NPU needs
        text = text.replace('"device": "npu", "fallback": "cpu"', f'"device": "{device}"')
        text = text.replace("an Intel NPU", f"a {device.upper()}")
        text = re.sub(r',\n *"(compile|fp16)": \{.*\}', "", text)
    return text.replace(f'"{_SCHEMA}"', json.dumps((folder / _SCHEMA).as_uri()))


def _family_of(name: str) -> Family[Any] | None:
    """Nothing is downloaded, so a model on the Hub is known by the longest model type in its name."""
    by_type = {
        kind.removesuffix("2").replace("-", "_"): family
        for family in families().values()
        for kind in family.model_types
    }
    spelt = name.lower().replace("-", "_")
    return by_type.get(max((kind for kind in by_type if kind in spelt), key=len, default=""))
