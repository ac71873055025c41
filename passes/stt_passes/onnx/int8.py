from pydantic import Field

from stt_workflows.plugin import Model, Pass, PassContext


class OnnxInt8Quantization(Pass):
    """Rounds the matrices and tables to 8 bits, for ONNX Runtime on any CPU. It needs no Olive.

    Activations are quantised as they come. In the graph that takes the audio, a layer's share one scale, which is
    fastest. A layer in which that loses too much gets a scale for each block of them, as do those of the other graphs.
    """

    takes = ("onnx",)
    refuses = ("quantized", "beam_search", "static")
    adds = ("quantized",)
    libraries = ("onnx-ir", "onnxruntime", "av")

    data_config: str
    """The data config on which the layers' errors are measured. Its recordings need no references."""
    subset_size: int = Field(4, ge=1)
    """The most segments to measure them on."""
    largest_error: float = Field(0.07, ge=0)
    """The error that one scale may cause in a layer's output, as a share of its size. Less is slower and more exact."""

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.onnx.int8_errors import errors_with_one_scale
        from stt_passes.onnx.int8_graphs import quantise
        from stt_workflows.plugin import read_onnx, save_onnx

        errors = errors_with_one_scale(model, context, self.subset_size)
        with_one_scale = {name for name, error in errors.items() if error <= self.largest_error}
        context.notes["layers_with_one_scale"] = f"{len(with_one_scale)} of {len(errors)}"
        graphs = []
        for graph in model.manifest.graphs:
            onnx_model = read_onnx(model, graph)
            quantise(onnx_model, with_one_scale if graph.role == model.family.audio_role else set())
            graphs.append(save_onnx(onnx_model, context.output, graph.role, like=graph))
        return model.changed(graphs=tuple(graphs))
