"""Makes a pass of ours out of any pass of the installed olive-ai. Olive itself is imported only in a child process."""

import contextlib
import functools
import importlib.util
import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, create_model

from stt_passes.olive.adapter import OlivePass, call_olive
from stt_workflows.plugin import InputError, Pass, WorkError, user_cache_folder

_TYPES: dict[str, Any] = {kind.__name__: kind for kind in (bool, int, float, str, list[Any], dict[str, Any])}
_FORMAT_OF_PACKAGE = {"pytorch": "pytorch", "openvino": "openvino", "diffusers": "pytorch"}


@functools.cache
def olive_config() -> dict[str, Any]:
    spec = importlib.util.find_spec("olive")
    if spec is None or spec.origin is None:
        return {"passes": {}}
    return dict(json.loads(Path(spec.origin).with_name("olive_config.json").read_text("utf-8")))


def names() -> list[str]:
    return list(olive_config()["passes"])


def advice() -> str:
    if names():
        return ""
    return 'If it is one of Olive\'s, install the extra "onnx", as in: pip install ".[onnx]".'


@functools.cache
def pass_class(name: str) -> type[Pass]:
    description = _describe(name)
    fields: dict[str, Any] = {}
    for option, about in description["options"].items():
        kind = _TYPES.get(about["type"], Any)
        if about["choices"]:
            kind = Literal[tuple(about["choices"])]
        default = ... if about["required"] else None
        fields[option] = (kind if about["required"] else kind | None, Field(default, description=about["description"]))
    made = create_model(name, __base__=OlivePass, __doc__=description["doc"], **fields)
    package = olive_config()["passes"][name]["module_path"].split(".")[2]
    made.takes = (_FORMAT_OF_PACKAGE.get(package, "onnx"),)
    made.adds = ("quantized",) if re.search("Quant|Compression|Float16|MixedPrecision", name) else ()
    return made


def _describe(name: str) -> Any:
    """Kept on disk, since importing Olive takes seconds and `validate` should not."""
    file = user_cache_folder() / "olive" / f"{name}-{version('olive-ai')}.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(file.read_text("utf-8"))
    try:
        description = call_olive({"action": "describe", "pass": name})
    except WorkError as error:
        raise InputError(f"Olive cannot load its pass {name}: {error}. Install what it needs.") from None
    with contextlib.suppress(OSError):  # without a writable home it is only slower
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(description), "utf-8")
    return description
