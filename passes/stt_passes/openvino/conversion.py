from typing import Any

from stt_workflows.plugin import Graph, Model, Pass, PassContext, track


class OpenVINOConversion(Pass):
    """Converts each ONNX graph to OpenVINO's format. Tied weights are stored once."""

    takes = ("onnx",)
    gives = "openvino"
    refuses = ("beam_search", "fused")
    libraries = ("openvino",)

    compress_to_fp16: bool = False
    """Store the weights in 16 bits. Leave it off when quantisation follows."""

    def preserves_output(self) -> bool:
        return not self.compress_to_fp16

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_workflows.plugin import save_openvino

        graphs = track(model.manifest.graphs, "Converting", "graph")
        converted = ((graph, self._convert(model, graph)) for graph in graphs)
        return model.changed(graphs=save_openvino(converted, context.output))

    def _convert(self, model: Model, graph: Graph) -> Any:
        import openvino as ov
        from openvino._offline_transformations import compress_model_transformation

        converted = ov.convert_model(model.path(graph.file))
        _split_attention(converted)
        if self.compress_to_fp16:
            compress_model_transformation(converted)
        return converted


def _split_attention(model: Any) -> None:
    """Undo the converter's fusion: for a single query, the CPU would rescale and copy all the keys."""
    import openvino.opset13 as ops

    for node in model.get_ordered_ops():
        if node.get_type_name() != "ScaledDotProductAttention" or node.get_input_size() != 5:
            continue
        query, key, value, bias, scale = node.input_values()
        is_unscaled = scale.get_node().get_type_name() == "Constant" and scale.get_node().get_data() == 1
        if is_unscaled and bias.get_element_type().is_real() and not node.get_attributes()["causal"]:
            weights = ops.softmax(ops.add(ops.matmul(query, key, False, True), bias), 3)
            node.output(0).replace(ops.matmul(weights, value, False, False).output(0))
