"""Starter workflows for `init`: a shipped file, comments and all, with the user's model put in."""

import json
import re
import string
from collections.abc import Mapping
from pathlib import Path

from stt_workflows.errors import InputError
from stt_workflows.model.checkpoint import read_config
from stt_workflows.model.manifest import Device
from stt_workflows.registry import families
from stt_workflows.resources import resource_folder
from stt_workflows.workflow.paths import model_location

_SCHEMA = "workflow.schema.json"


def starter_text(model: str, device: Device, default_model: str) -> str:
    location = model_location(model, Path.cwd())
    if Path(location).is_absolute() and not Path(location).is_dir():
        raise InputError(f"{model}: not a checkpoint's folder. For an .onnx or .xml file, `inspect` gives the pass.")
    kind = read_config(Path(location) / "config.json", optional=True).get("model_type", model)
    workflows = _workflows_for(kind) or _workflows_for(default_model)
    folder = resource_folder("workflows")
    text = (folder / (workflows.get(device) or next(iter(workflows.values())))).read_text("utf-8")
    text = re.sub(r'(?<="model_path": )"[^"]*"', lambda _: json.dumps(location), text)
    if device not in workflows:  # an NPU's serves any device, less its last pass
        text = text.replace('"device": "npu", "fallback": "cpu"', f'"device": "{device}"')
        text = text.replace("an Intel NPU", f"a {device.upper()}")
        text = re.sub(r',\n *"compile": \{.*\}', "", text)
    return text.replace(f'"{_SCHEMA}"', json.dumps((folder / _SCHEMA).as_uri()))


def _workflows_for(name: str) -> Mapping[Device, str]:
    """Nothing is downloaded, so a model on the Hub is known by its name, which may leave out a version."""
    for family in families().values():
        if any(kind.rstrip(string.digits) in name.lower() for kind in family.model_types):
            if not family.workflows:
                raise InputError(f"{name}: its family has no starter workflow. Adapt a shipped one.")
            return family.workflows
    return {}
