"""InsertBeamSearch and AppendPrePostProcessingOps as Olive passes, for `olive run --package-config`."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from olive.model import HfModelHandler, ONNXModelHandler
from olive.passes import Pass as OlivePass
from olive.passes.pass_config import PassConfigParam

from stt_passes.onnx.conversion import OnnxConversion
from stt_passes.onnx.transformers_optimization import OrtTransformersOptimization
from stt_workflows.plugin import InputError, Model, Pass, run_passes

_INSTALLED = entry_points(group="stt_workflows.passes")


class _Restored(OlivePass):  # type: ignore[misc]
    ours: type[Pass]

    @classmethod
    def _default_config(cls, accelerator_spec: Any) -> dict[str, Any]:
        return {
            name: PassConfigParam(type_=Any, default_value=None, description=field.description)
            for name, field in cls.ours.model_fields.items()
        }

    def _finish(self, model: Model | str, before: list[Pass], config: Any, output_model_path: str) -> Any:
        values = {name: getattr(config, name) for name in self.ours.model_fields}
        options = {name: value for name, value in values.items() if value is not None}
        copy = run_passes(model, [*before, self.ours.model_validate(options)], Path(output_model_path).with_suffix(""))
        return ONNXModelHandler(
            copy.folder, copy.manifest.graphs[0].file, use_ort_extensions="end_to_end" in copy.manifest.traits
        )


class InsertBeamSearch(_Restored):
    """Takes the HfModel itself, and exports and fuses it first: Olive's own OnnxConversion fails on Whisper."""

    ours = _INSTALLED["InsertBeamSearch"].load()

    def _run_for_config(self, model: Any, config: Any, output_model_path: str) -> Any:
        if not isinstance(model, HfModelHandler):
            raise InputError("InsertBeamSearch takes the HfModel itself. Make it the first pass.")
        checkpoint = str(model.model_name_or_path)
        return self._finish(checkpoint, [OnnxConversion(), OrtTransformersOptimization()], config, output_model_path)


class AppendPrePostProcessingOps(_Restored):
    """Takes the result of InsertBeamSearch."""

    ours = _INSTALLED["AppendPrePostProcessingOps"].load()

    def _run_for_config(self, model: Any, config: Any, output_model_path: str) -> Any:
        folder = Path(model.model_path).parent
        if not (folder / "model.json").is_file():
            raise InputError("AppendPrePostProcessingOps must come directly after InsertBeamSearch.")
        return self._finish(Model.open(folder), [], config, output_model_path)
