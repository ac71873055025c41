import contextlib
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from stt_workflows.plugin import Feeds, Graph, InputError, Model, Pass, PassContext, track

_LOWEST_INPUT = -100.0  # a mask of -10,000 would leave attention's scores a step of 0.15, and this one masks as well


class QnnQuantization(Pass):
    """Quantises for Qualcomm's NPU with ONNX Runtime's quantiser: 8-bit weights, and calibrated 16-bit activations."""

    takes = ("onnx",)
    refuses = ("static", "quantized", "beam_search", "fused")
    adds = ("quantized",)
    libraries = ("onnx", "onnxruntime", "av")

    data_config: str
    """The data config to calibrate on. Its recordings need no references."""
    subset_size: int = Field(32, ge=1)
    """The most recordings to transcribe, and the most inputs of each graph to calibrate on."""

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.calibration import recorded_feeds
        from stt_workflows.plugin import save_onnx_together

        if model.family.audio_role is None:
            raise InputError("this model takes no audio, so it cannot be calibrated on speech.")
        feeds = recorded_feeds(model, context, self.subset_size)
        if not all(feeds.values()):
            raise InputError(f'there is no speech in the data set "{self.data_config}". Calibrate on speech.')
        with tempfile.TemporaryDirectory(dir=context.output) as scratch, _quiet():
            graphs = track(model.manifest.graphs, "Quantising", "graph")
            made = ((graph, _quantised(model, graph, feeds[graph.file], Path(scratch))) for graph in graphs)
            result = model.changed(graphs=save_onnx_together(made, context.output))
        context.notes["difference_from_input"] = context.difference(model, context.written(result))
        return result


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The quantiser warns through the root logger of each constant that it leaves alone."""
    logging.disable(logging.WARNING)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _quantised(model: Model, graph: Graph, feeds: Sequence[Feeds], scratch: Path) -> Any:
    import numpy as np
    import onnx
    import onnx_ir as ir
    from onnxruntime import quantization
    from onnxruntime.quantization.execution_providers import qnn
    from onnxruntime.quantization.fusions import FusionGelu
    from onnxruntime.quantization.onnx_model import ONNXModel

    typed = onnx.shape_inference.infer_shapes(onnx.load(model.path(graph.file), load_external_data=False))
    onnx.load_external_data_for_model(typed, str(model.folder))
    source = ONNXModel(typed)  # inference would stop at the fused GELU, and only typed values are calibrated
    FusionGelu(source).apply()
    source.set_opset_import("com.microsoft", 1)
    source.topological_sort()
    prepared = scratch / f"prepared-{graph.role}.onnx"
    result = scratch / f"quantised-{graph.role}.onnx"
    onnx.save(source.model, prepared, save_as_external_data=True, location=f"{prepared.name}.data")
    clipped = (
        {name: np.maximum(x, _LOWEST_INPUT) if x.dtype.kind == "f" else x for name, x in each.items()} for each in feeds
    )

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Feeds | None:
            return next(clipped, None)

    wide = quantization.QuantType.QUInt16
    constants = source.get_initializer_name_set()
    # In 8 bits a normalisation's gains and the embeddings cost more accuracy than all the layers together.
    kept_wide = {
        name: [{"quant_type": wide, "symmetric": True}]
        for node in source.nodes()
        for name in {"LayerNormalization": node.input[1:2], "Gather": node.input[:1]}.get(node.op_type, ())
        if name in constants
    }
    config = qnn.get_qnn_qdq_config(
        prepared,
        Reader(),
        activation_type=wide,
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
        init_overrides=kept_wide,
    )
    quantization.quantize(prepared, result, config)
    return ir.external_data.load_to_model(ir.load(result))
