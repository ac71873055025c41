from typing import Any

from stt_workflows.plugin import Model, Pass, PassContext

_SWITCHES = {"attention": "enable_attention", "layer_norm": "enable_skip_layer_norm", "gelu": "enable_gelu"}


class OrtTransformersOptimization(Pass):
    """Fuses attention, layer normalisation and GELU into ONNX Runtime's own operators.

    The report gives the counts, and the result is checked against the input.
    """

    takes = ("onnx",)
    refuses = ("beam_search", "quantized", "fused")
    adds = ("fused",)
    libraries = ("onnxscript", "onnx-ir", "onnxruntime")

    optimization_options: dict[str, bool] = {}
    """`enable_attention`, `enable_skip_layer_norm` and `enable_gelu` switch a fusion off when false."""
    float16: bool = False
    """Then convert to fp16, for a GPU. Inputs and outputs stay float32."""
    use_gpu: bool = False
    """Olive's option. The fused operators are the same for every device."""
    model_type: str | None = None
    """Olive's option. This and the next two are read from the graph."""
    num_heads: int | None = None
    hidden_size: int | None = None

    def added_traits(self) -> Any:
        return (*self.adds, "quantized") if self.float16 else self.adds

    def preserves_output(self) -> bool:
        return True

    def ignored_options(self) -> dict[str, str]:
        honoured = {*_SWITCHES.values()} | {
            name for name in ["use_multi_head_attention"] if self.optimization_options.get(name)
        }
        given = [name for name in ("model_type", "num_heads", "hidden_size") if getattr(self, name)]
        ignored = dict.fromkeys(given, "it is read from the graph.")
        others = [name for name in self.optimization_options if name not in honoured]
        if others:
            ignored["optimization_options"] = (
                f"{', '.join(others)} cannot be honoured; the switches are {', '.join(_SWITCHES.values())}."
            )
        return ignored

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.onnx.fusions import count_unfused_attention, fuse
        from stt_workflows.plugin import read_onnx, save_onnx

        kinds = [kind for kind, switch in _SWITCHES.items() if self.optimization_options.get(switch, True)]
        graphs = []
        for graph in model.manifest.graphs:
            onnx_model = read_onnx(model, graph)
            counts = fuse(onnx_model, kinds)
            context.notes[graph.role] = counts
            left = count_unfused_attention(onnx_model) if "attention" in counts else 0
            if left:
                context.warnings.append(f"{left} attention blocks in {graph.file} have a form that cannot be fused.")
            fused = _to_float16(onnx_model) if self.float16 else onnx_model
            graphs.append(save_onnx(fused, context.output, graph.role, like=graph))
        for kind in kinds:
            if not any(context.notes[graph.role][kind] for graph in graphs):
                context.warnings.append(f"No {kind.replace('_', ' ')} was fused in any graph.")
        return model.changed(graphs=tuple(graphs))


def _to_float16(model: Any) -> Any:
    import onnx_ir as ir
    from onnxruntime.transformers.float16 import convert_float_to_float16

    proto = ir.to_proto(ir.external_data.load_to_model(model))
    converted = ir.from_proto(
        convert_float_to_float16(proto, keep_io_types=True, disable_shape_infer=True, force_fp16_initializers=True)
    )
    converted.graph.sort()
    return converted
