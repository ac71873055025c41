"""The process that imports Olive. Its one argument is a JSON file that holds the request, and then the reply."""

import enum
import inspect
import json
import shutil
import sys
import types
import typing
from pathlib import Path
from typing import Any

import numpy as np

import stt_workflows.plugin  # noqa: F401  (switches off the other libraries' telemetry)


def describe(pass_class: Any) -> dict[str, Any]:
    from olive.hardware.accelerator import DEFAULT_CPU_ACCELERATOR

    options = {}
    for name, parameter in pass_class.default_config(DEFAULT_CPU_ACCELERATOR).items():
        if name in ("user_script", "script_dir"):
            continue
        kind: Any = str if name == "data_config" else _sole_type(parameter.type_)
        is_choice = inspect.isclass(kind) and issubclass(kind, enum.Enum)
        options[name] = {
            "type": getattr(kind, "__name__", ""),
            "choices": [member.value for member in kind] if is_choice else None,
            "required": parameter.required,
            "description": parameter.description or "",
        }
    return {"doc": inspect.getdoc(pass_class), "options": options}


def _sole_type(annotation: Any) -> Any:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        kinds = [kind for kind in typing.get_args(annotation) if kind is not type(None)]
        return _sole_type(kinds[0]) if len(kinds) == 1 else None
    return typing.get_origin(annotation) or annotation


def run(pass_class: Any, request: dict[str, Any], job: dict[str, str]) -> str:
    from olive import model as handlers
    from olive.hardware.accelerator import DEFAULT_CPU_ACCELERATOR
    from olive.passes.olive_pass import create_pass_from_dict

    options = dict(request["options"])
    if "save_as_external_data" in pass_class.default_config(DEFAULT_CPU_ACCELERATOR):
        options["save_as_external_data"] = True  # so that a model over 2 GB works
    if "calibration" in job:
        options["data_config"] = _data_config(job["calibration"])
    path = Path(job["path"])
    output = Path(job["output"]).with_suffix("")
    if request["format"] == "openvino":  # Olive wants a folder with one .xml and its .bin
        alone = output.with_name(f"{output.name}-input")
        alone.mkdir()
        shutil.copyfile(path, alone / path.name)
        shutil.copyfile(path.with_name(request["weights"]), (alone / path.name).with_suffix(".bin"))
        given = handlers.OpenVINOModelHandler(alone)
    elif request["format"] == "onnx":
        given = handlers.ONNXModelHandler(path)
    else:
        given = handlers.HfModelHandler(path, task="automatic-speech-recognition")
    result = create_pass_from_dict(pass_class, options, disable_search=True).run(given, str(output))
    if type(result) is not type(given):
        sys.exit(f"it gives a {type(result).__name__}, which stt-workflows cannot run; use it in `olive run`")
    return str(result.model_config["model"] if request["format"] == "openvino" else result.model_path)


def _data_config(folder: str) -> Any:
    from olive.data.config import DataConfig
    from olive.data.registry import Registry

    def recorded_feeds(folder: str) -> list[tuple[dict[str, Any], int]]:
        return [(dict(np.load(path)), 0) for path in sorted(Path(folder).iterdir())]

    Registry.register_dataset()(recorded_feeds)
    return DataConfig(
        name="calibration",
        load_dataset_config={"type": "recorded_feeds", "folder": folder},
        pre_process_data_config={"type": "skip_pre_process"},
        dataloader_config={"type": "no_auto_batch_dataloader"},
    )


def main() -> None:
    from olive.package_config import OlivePackageConfig

    exchange = Path(sys.argv[1])
    request = json.loads(exchange.read_text("utf-8"))
    pass_class = OlivePackageConfig.load_default_config().import_pass_module(request["pass"])
    is_run = request["action"] == "run"
    if is_run:
        reply: Any = [run(pass_class, request, job) for job in request["jobs"]]
    else:
        reply = describe(pass_class)
    exchange.write_text(json.dumps(reply), "utf-8")


if __name__ == "__main__":
    main()
