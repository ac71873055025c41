import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import field_validator

from stt_passes.onnx.conversion import OnnxConversion
from stt_passes.onnx.transformers_optimization import OrtTransformersOptimization
from stt_workflows.plugin import Model, Pass, PassContext


class ModelBuilder(Pass):
    """OnnxConversion and then OrtTransformersOptimization, under the name that Olive's recipes use."""

    takes = ("pytorch",)
    gives = "onnx"
    adds = ("fused",)
    libraries = tuple(dict.fromkeys(OnnxConversion.libraries + OrtTransformersOptimization.libraries))
    stands_in = (
        "OnnxConversion and OrtTransformersOptimization stand in for ModelBuilder. The result is a package for our "
        "runtime, which onnxruntime-genai cannot load."
    )

    precision: str = "fp32"
    """fp32 or fp16. For 8 or 4 bits, add a pass such as OnnxKQuantQuantization after this one."""

    @field_validator("precision")
    @classmethod
    def _is_float(cls, precision: str) -> str:
        if precision not in ("fp32", "fp16"):
            raise ValueError("give fp32 or fp16. For 8 or 4 bits, add OnnxKQuantQuantization after this pass.")
        return precision

    def added_traits(self) -> Any:
        return self._fusion().added_traits()

    def preserves_output(self) -> bool:
        return True

    def run(self, model: Model, context: PassContext) -> Model:
        with tempfile.TemporaryDirectory(dir=context.output) as scratch:
            first = replace(context, output=Path(scratch))
            exported = first.written(OnnxConversion().run(model, first))
            exported.copy_assets(context.output)
            return self._fusion().run(exported, context)

    def _fusion(self) -> OrtTransformersOptimization:
        return OrtTransformersOptimization(float16=self.precision == "fp16")
