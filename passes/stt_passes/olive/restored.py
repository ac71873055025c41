"""InsertBeamSearch and AppendPrePostProcessingOps as Olive passes, for `olive run --package-config`."""

from pathlib import Path
from typing import Any

from olive.model import HfModelHandler, ONNXModelHandler
from olive.passes import Pass as OlivePass
from olive.passes.pass_config import PassConfigParam

from stt_passes.onnx.conversion import OnnxConversion
from stt_passes.onnx.transformers_optimization import OrtTransformersOptimization
from stt_passes.whisper import append_pre_post, insert_beam_search
from stt_workflows.engine.cache import Cache
from stt_workflows.engine.chain import Chain
from stt_workflows.engine.input_model import open_input_model
from stt_workflows.engine.packaging import copy_model
from stt_workflows.errors import InputError
from stt_workflows.plugin import Model, Pass
from stt_workflows.workflow.loading import Step
from stt_workflows.workflow.spec import InputModel


class _Restored(OlivePass):  # type: ignore[misc]
    ours: type[Pass]

    @classmethod
    def _default_config(cls, accelerator_spec: Any) -> dict[str, Any]:
        return {
            name: PassConfigParam(type_=Any, default_value=None, description=field.description)
            for name, field in cls.ours.model_fields.items()
        }

    def _finish(self, model: Model, before: list[Pass], config: Any, output_model_path: str) -> Any:
        options = {name: value for name in self.ours.model_fields if (value := getattr(config, name)) is not None}
        steps = [
            Step(type(each).__name__, type(each).__name__, each)
            for each in [*before, self.ours.model_validate(options)]
        ]
        *_, last = Chain(Cache(), {}, None).run(model, steps)
        copy = copy_model(last.model, Path(output_model_path).with_suffix(""))
        copy.save_manifest()
        return ONNXModelHandler(
            copy.folder, copy.manifest.graphs[0].file, use_ort_extensions="end_to_end" in copy.manifest.traits
        )


class InsertBeamSearch(_Restored):
    """Takes the HfModel itself, and exports and fuses it first: Olive's own OnnxConversion fails on Whisper."""

    ours = insert_beam_search.InsertBeamSearch

    def _run_for_config(self, model: Any, config: Any, output_model_path: str) -> Any:
        if not isinstance(model, HfModelHandler):
            raise InputError("InsertBeamSearch takes the HfModel itself. Make it the first pass.")
        checkpoint = open_input_model(InputModel(model_path=str(model.model_name_or_path)))
        return self._finish(checkpoint, [OnnxConversion(), OrtTransformersOptimization()], config, output_model_path)


class AppendPrePostProcessingOps(_Restored):
    """Takes the result of InsertBeamSearch."""

    ours = append_pre_post.AppendPrePostProcessingOps

    def _run_for_config(self, model: Any, config: Any, output_model_path: str) -> Any:
        folder = Path(model.model_path).parent
        if not (folder / "model.json").is_file():
            raise InputError("AppendPrePostProcessingOps must come directly after InsertBeamSearch.")
        return self._finish(Model.open(folder), [], config, output_model_path)
