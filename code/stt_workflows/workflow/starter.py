"""Starter workflows for `init`: a shipped file, comments and all, with the user's model put in."""

import json
import re
from pathlib import Path

from stt_workflows.errors import InputError
from stt_workflows.model.checkpoint import read_config
from stt_workflows.resources import resource_folder
from stt_workflows.workflow.paths import model_location

_WHISPER = {"npu": "whisper_npu.json", "cpu": "whisper_cpu.json", "gpu": "whisper_cuda.json"}
_SCHEMA = "workflow.schema.json"


def starter_text(model: str, device: str) -> str:
    location = model_location(model, Path.cwd())
    if Path(location).is_absolute() and not Path(location).is_dir():
        raise InputError(f"{model}: not a checkpoint's folder. For an .onnx or .xml file, `inspect` gives the pass.")
    kind = read_config(Path(location) / "config.json", optional=True).get("model_type", model)
    is_ctc = re.search("wav2vec|hubert|wavlm", kind, re.IGNORECASE) is not None
    folder = resource_folder("workflows")
    text = (folder / ("wav2vec2_npu.json" if is_ctc else _WHISPER[device])).read_text("utf-8")
    text = re.sub(r'(?<="model_path": )"[^"]*"', lambda _: json.dumps(location), text)
    if is_ctc and device != "npu":
        text = text.replace('"device": "npu", "fallback": "cpu"', f'"device": "{device}"')
        text = text.replace("an Intel NPU", f"a {device.upper()}")
        text = re.sub(r',\n *"compile": \{.*\}', "", text)
    return text.replace(f'"{_SCHEMA}"', json.dumps((folder / _SCHEMA).as_uri()))
