"""The folders of data that the wheel carries: "workflows" and "sample"."""

import importlib.util
from pathlib import Path

from stt_workflows.errors import InputError


def resource_folder(name: str) -> Path:
    spec = importlib.util.find_spec(f"stt_workflows.{name}")
    if spec is None or spec.origin is None:
        raise InputError(f"This is only a package's runtime, without the {name} folder. Install stt-workflows.")
    return Path(spec.origin).parent
