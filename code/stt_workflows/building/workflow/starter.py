"""Starter workflows for `init`: a shipped file, comments and all, with the user's model put in."""

import json
import re
from typing import Any

from stt_workflows.building.workflow.shipped import in_openvino, shipped_for
from stt_workflows.errors import InputError
from stt_workflows.loading.family import Family
from stt_workflows.resources import resource_folder


def starter_text(family: Family[Any], model: str, device: str, vendor: str | None) -> str:
    fitting = shipped_for(family, device, vendor)
    name = fitting or in_openvino(family, device, vendor)
    if not name:
        target = f"{vendor.title()}'s {device.upper()}" if vendor else f"a {device.upper()}"
        also = ["cpu", "gpu.intel"] if "npu.intel" in family.workflows else []  # OpenVINO serves them too
        targets = dict.fromkeys([*family.workflows, *also])
        others = ", ".join(target.replace(".", " from ") for target in targets) or "none"
        raise InputError(f"{model}: its family has no workflow for {target}. It has these: {others}.")
    text = (resource_folder("workflows") / name).read_text("utf-8")
    text = re.sub(r'(?<="model_path": )"[^"]*"', lambda _: json.dumps(model, ensure_ascii=False), text, count=1)
    if not fitting:  # the NPU's workflow serves, without the passes that only an NPU needs
        text = text.replace('"device": "npu", "fallback": "cpu"', f'"device": "{device}"')
        text = text.replace("an Intel NPU", f"a {device.upper()}")
        text = re.sub(r',\n *"(compile|fp16)": \{.*\}', "", text)
    return text
