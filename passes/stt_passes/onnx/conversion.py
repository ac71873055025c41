from typing import Literal

from pydantic import Field

from stt_workflows.plugin import Family, Model, Pass, PassContext


class OnnxConversion(Pass):
    """Exports a checkpoint to ONNX, with our own forward pass over its weights.

    The result is checked against the logits that transformers gives.
    """

    takes = ("pytorch",)
    gives = "onnx"
    libraries = ("transformers", "torch", "onnx-ir", "tokenizers")

    target_opset: int = Field(17, ge=7, le=23)
    """The ONNX opset. Anything below 17 is raised to 17, the first with LayerNormalization."""
    use_dynamo_exporter: bool | None = None
    """Olive's option. It has no effect, since nothing is traced."""
    torch_dtype: Literal["float32"] | None = None
    """Olive's option. The export is always float32; later passes lower the precision."""

    def preserves_output(self) -> bool:
        return True

    def ignored_options(self) -> dict[str, str]:
        ignored = {"use_dynamo_exporter": "nothing is traced."} if self.use_dynamo_exporter is not None else {}
        return ignored | ({"target_opset": "17 is the oldest supported."} if self.target_opset < 17 else {})

    def run(self, model: Model, context: PassContext) -> Model:
        return Family.of(model).export(model, context, max(17, self.target_opset))
