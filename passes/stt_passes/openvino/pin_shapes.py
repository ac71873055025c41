from stt_passes.pin_shapes import PinShapes
from stt_workflows.plugin import Model, PassContext


class OpenVINOPinShapes(PinShapes):
    """Makes a static graph for each of a few sizes, as an NPU needs. The weights are stored once.

    Each graph is checked against the original. The runtime takes the smallest that fits.
    """

    takes = ("openvino",)
    refuses = ("static",)
    libraries = ("openvino",)

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.openvino.static_graph import OpenVINOPinner

        context.allow_inexact_padding = self.allow_inexact_padding
        return OpenVINOPinner(model, context).pin(self.sizes)
