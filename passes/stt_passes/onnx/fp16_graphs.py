"""Edits of an ONNX graph for fp16: to watch its values, to keep them in range, and to round them as an NPU does."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes import common

from stt_passes.fp16 import FP16_MAX, PEAKS, Peak, watch_sample
from stt_workflows.plugin import Family, Graph, Model, PassContext, read_onnx

FLOAT = ir.DataType.FLOAT
HALF = ir.DataType.FLOAT16
_NORMALISATION = "LayerNormalization"
_GROWING = "Add Sub Mul Div Pow Exp MatMul Gemm Conv ConvTranspose ReduceSum".split()
_MOVING = "Identity Reshape Transpose Concat Slice Split Squeeze Unsqueeze Gather Pad Expand".split()
_SAFE_DEVIATION = 128  # half of what can be squared, since other audio reaches further than the sample
_SMALLEST_COMPRESSED = 1024


def watch(model: Model, context: PassContext) -> tuple[list[Peak], NDArray[Any]]:
    """The peaks on the sample, and the probe's outputs in fp32."""
    peaks, loaded = watch_sample(model, context, functools.partial(_with_peaks, model))
    return peaks, loaded.probe()


def rescale_normalisations(model: ir.Model, peaks: Sequence[Peak]) -> Iterator[str]:
    """By a power of two, which is exact. `peaks` are this graph's. Yields the name of each."""
    deviations = {each.node: each.peak for each in peaks if each.is_squared and math.isfinite(each.peak)}
    for node in list(model.graph):
        peak = deviations.get(_name(node), 0)
        if peak > _SAFE_DEVIATION:
            factor = 2.0 ** -math.ceil(math.log2(peak / _SAFE_DEVIATION))
            edit = _Edit(model, f"{_name(node)}/fitted")
            node.replace_input_with(0, edit.op("Mul", node.inputs[0], edit.constant(np.float32(factor))))
            node.attributes["epsilon"] = ir.AttrFloat32("epsilon", _epsilon(node) * factor**2)
            model.graph.insert_before(node, edit.nodes)
            yield _name(node)


def compress_weights(model: ir.Model) -> None:
    """ONNX Runtime folds the casts as it loads the graph, and computes in its device's precision."""
    for value in list(model.graph.initializers.values()):
        tensor = value.const_value
        if tensor is None or tensor.dtype != FLOAT or tensor.size < _SMALLEST_COMPRESSED or value.is_graph_input():
            continue
        if np.abs(tensor.numpy()).max() <= FP16_MAX:
            readers = value.uses()
            edit = _Edit(model, f"{value.name}/widened")
            value.const_value = ir.tensor(tensor.numpy().astype(np.float16), name=value.name)
            value.dtype = HALF
            widened = edit.op("Cast", value, to=FLOAT)
            for reader, index in readers:
                reader.replace_input_with(index, widened)
            model.graph.insert_before(model.graph[0], edit.nodes)


def probe_in_fp16(model: Model, context: PassContext) -> NDArray[Any]:
    backend = context.backend(model)
    for graph in model.manifest.graphs:
        backend.placement.compiled[graph.file] = backend.compile_edited(graph, _rounding(_typed(model, graph)))
    return Family.of(model).load(model, backend).probe()


def _with_peaks(model: Model, graph: Graph) -> tuple[Any, Sequence[str], Sequence[Peak]]:
    read = _typed(model, graph)
    names = [str(value.name) for value in read.graph.outputs]
    peaks = []
    largest = []
    for node in list(read.graph):
        if node.outputs[0].dtype == FLOAT and (node.op_type in _GROWING or _is_normalisation(node)):
            edit = _Edit(read, f"{_name(node)}/peak")
            value = edit.deviations(node.inputs[0]) if _is_normalisation(node) else node.outputs[0]
            peak = edit.op("ReduceMax", edit.op("Abs", value), keepdims=0)
            largest.append(edit.op("Reshape", peak, edit.constant(np.array([1]))))
            peaks.append(Peak(graph.role, _name(node), is_squared=_is_normalisation(node)))
            read.graph.insert_after(node, edit.nodes)
    edit = _Edit(read, PEAKS)
    output = edit.op("Concat", edit.constant(np.zeros(0, np.float32)), *largest, axis=0)
    output.name = PEAKS
    output.dtype = FLOAT
    read.graph.extend(edit.nodes)
    read.graph.outputs.append(output)
    return read, names, peaks


def _rounding(model: ir.Model) -> ir.Model:
    """Each operator reads fp16. Its own sums stay wide, as on an NPU; a normalisation's squares do not."""
    rounded: dict[ir.Value, ir.Value] = {}
    for node in list(model.graph):
        edit = _Edit(model, f"{_name(node)}/fp16")
        for index, value in enumerate(node.inputs):
            if value is not None and value.dtype == FLOAT and node.op_type not in _MOVING:
                if value not in rounded:
                    rounded[value] = edit.rounded(value)
                node.replace_input_with(index, rounded[value])
        if _is_normalisation(node):
            deviations = edit.rounded(edit.deviations(node.inputs[0]))
            variance = edit.mean(edit.rounded(edit.op("Mul", deviations, deviations)))
            spread = edit.op("Sqrt", edit.rounded(edit.op("Add", variance, edit.constant(np.float32(_epsilon(node))))))
            result = edit.op("Mul", edit.op("Div", deviations, spread), node.inputs[1])
            result = edit.op("Add", result, node.inputs[2]) if any(node.inputs[2:]) else result
            node.op_type = "Identity"
            node.attributes.clear()
            node.resize_inputs(1)
            node.replace_input_with(0, result)
        model.graph.insert_before(node, edit.nodes)
    return model


class _Edit:
    """New nodes, with names that are free."""

    def __init__(self, model: ir.Model, name: str) -> None:
        self._name = name
        self._takes_axes_as_input = model.opset_imports[""] >= 18
        self.nodes: list[ir.Node] = []

    def op(self, op_type: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        node = ir.node(op_type, inputs, attributes, name=f"{self._name}_{len(self.nodes)}")
        node.outputs[0].name = f"{node.name}:0"
        self.nodes.append(node)
        return node.outputs[0]

    def constant(self, array: Any) -> ir.Value:
        return self.op("Constant", value=ir.tensor(np.asarray(array)))

    def rounded(self, value: ir.Value) -> ir.Value:
        return self.op("Cast", self.op("Cast", value, to=HALF), to=FLOAT)

    def deviations(self, value: ir.Value | None) -> ir.Value:
        return self.op("Sub", value, self.mean(value))

    def mean(self, value: ir.Value | None) -> ir.Value:
        if self._takes_axes_as_input:
            return self.op("ReduceMean", value, self.constant(np.array([-1])))
        return self.op("ReduceMean", value, axes=[-1])


def _typed(model: Model, graph: Graph) -> ir.Model:
    return common.ShapeInferencePass(check_type=False, strict_mode=False)(read_onnx(model, graph)).model


def _is_normalisation(node: ir.Node) -> bool:
    return node.op_type == _NORMALISATION and node.attributes.get_int("axis", -1) == -1 and len(node.outputs) == 1


def _epsilon(node: ir.Node) -> float:
    return node.attributes.get_float("epsilon", 1e-5)


def _name(node: ir.Node) -> str:
    return node.name or str(node.outputs[0].name)
