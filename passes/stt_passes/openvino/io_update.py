from typing import Literal

from stt_workflows.plugin import Family, Model, Pass, PassContext


class OpenVINOIoUpdate(Pass):
    """Pins every shape to one size: Olive's pass, and the one-size case of OpenVINOPinShapes."""

    takes = ("openvino",)
    refuses = ("static",)
    adds = ("static",)
    libraries = ("openvino",)

    input_shapes: tuple[tuple[int, ...], ...] | None = None
    """The shape of each input, in order. For Whisper, that of the features alone; default: its full window."""
    static: Literal[True] = True
    """Olive's option. This pass always makes the shapes static."""

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.openvino.static_graph import OpenVINOPinner

        return OpenVINOPinner(model, context).pin(Family.of(model).sizes_of_shapes(model, self.input_shapes))
