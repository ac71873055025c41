from stt_passes.pin_shapes import PinShapes
from stt_workflows.plugin import Model, PassContext


class OnnxPinShapes(PinShapes):
    """Makes a static ONNX graph for each of a few sizes, as Qualcomm's NPU needs. The weights are stored once.

    Each graph is checked against the original. The runtime takes the smallest that fits.
    """

    takes = ("onnx",)
    refuses = ("static", "beam_search", "fused")
    libraries = ("onnx", "onnx-ir", "onnxscript")

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.onnx.static_graph import OnnxPinner

        context.allow_inexact_padding = self.allow_inexact_padding
        return OnnxPinner(model, context).pin(self.sizes)
