from typing import Any

from pydantic import Field

from stt_workflows.plugin import Graph, Model, Pass, PassContext, WorkError

_REMEDY = "For a CPU alone, remove this pass."


class OnnxFitFp16(Pass):
    """Makes the graphs fit for fp16, in which Intel's and Qualcomm's NPUs compute, and then runs them that way.

    A layer normalisation squares its input, so a value above 256 overflows. Such inputs are scaled down, which does not
    change the result. Then every operator's result is rounded to fp16, and the logits must stay near those in fp32.
    """

    takes = ("onnx",)
    refuses = ("static", "quantized", "beam_search", "fused")
    libraries = ("onnx", "onnx-ir", "onnxruntime")

    compress_to_fp16: bool = False
    """Also store the weights in 16 bits, which halves the package. Leave it off when quantisation follows."""
    max_difference: float = Field(0.1, gt=0)
    """How far fp16 may move the logits, as a share of their size. It moves wav2vec2-base's by 5%."""

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.fp16 import FP16_MAX
        from stt_passes.onnx import fp16_graphs
        from stt_workflows.plugin import read_onnx, relative_difference, save_onnx_together

        peaks, expected = fp16_graphs.watch(model, context)
        rescaled: list[str] = []

        def fitted(graph: Graph) -> Any:
            onnx_model = read_onnx(model, graph)
            own = [each for each in peaks if each.role == graph.role]
            rescaled.extend(fp16_graphs.rescale_normalisations(onnx_model, own))
            if self.compress_to_fp16:
                fp16_graphs.compress_weights(onnx_model)
            return onnx_model

        graphs = save_onnx_together(((graph, fitted(graph)) for graph in model.manifest.graphs), context.output)
        result = model.changed(graphs=graphs)
        if rescaled:
            context.notes["rescaled_for_fp16"] = rescaled
        peak, node = max(((each.peak, each.node) for each in peaks if not each.is_squared), default=(0.0, ""))
        if not peak <= FP16_MAX:
            raise WorkError(
                f"{node} reaches {peak:.0f}, beyond fp16's {FP16_MAX:.0f}, so an NPU would be wrong. {_REMEDY}"
            )
        difference = relative_difference(expected, fp16_graphs.probe_in_fp16(context.written(result), context))
        if difference > self.max_difference:
            raise WorkError(f"in fp16 its logits move by {difference:.1%}, which is over max_difference. {_REMEDY}")
        context.notes["difference_in_fp16"] = float(f"{difference:.2g}")
        return result
