from typing import Annotated

from pydantic import Field

from stt_workflows.plugin import Model, Pass, PassContext

Sizes = Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1, max_length=32)]


class OpenVINOPinShapes(Pass):
    """Makes a static graph for each of a few sizes, as an NPU needs. The weights are stored once.

    Each graph is checked against the original. The runtime takes the smallest that fits.
    """

    takes = ("openvino",)
    refuses = ("static",)
    adds = ("static",)
    libraries = ("openvino",)

    sizes: dict[str, Sizes] = {}
    """The sizes to build, by dimension. Whisper has `positions` (the buckets, 50 to a second), `slots` (each
    bucket's cache of tokens) and `tokens` (taken in one step, for the prompt). A CTC model has `seconds` or
    `samples`, and Parakeet `seconds`. A plain graph has its own names, and `batch`; `inspect` lists them."""

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.openvino.static_graph import pin

        return pin(model, self.sizes, context)
