"""Replaces a graph's products and tables by ONNX Runtime's operators for 8-bit weights."""

from collections.abc import Container
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes import common

from stt_passes.onnx.fusions import CONTRIB

_LARGEST_WEIGHT = 127
# Without VNNI, x86 adds two products in 16 bits. With larger weights, the operators that have one scale would overflow.
_LARGEST_SAFE_WEIGHT = 63
_BLOCK = 128
_WITH_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy level
_SMALLEST_TABLE = 2**20  # values; smaller ones, such as Whisper's positions, stay exact
_SMALLEST_SCREENED_VOCABULARY = 2**14
_CANDIDATES = 32  # the tokens that are scored again, after a screening with 4 bits


def layers_of(graph: ir.Graph) -> list[ir.Node]:
    """The products with a matrix of weights."""
    return [node for node in graph if node.op_type == "MatMul" and _constant(node.inputs[1], axes=2) is not None]


def input_and_weights(layer: ir.Node) -> tuple[ir.Value, ir.Value]:
    x, weights = layer.inputs
    assert x is not None and weights is not None
    return x, weights


def quantise(model: ir.Model, with_one_scale: Container[str]) -> None:
    """`with_one_scale` names the weights of the layers whose activations may share one scale."""
    graph = model.graph
    graph.opset_imports.setdefault(CONTRIB, 1)
    writer = _Writer(graph)
    for layer in layers_of(graph):
        x, weights = input_and_weights(layer)
        bias, result = _bias_and_result(layer)
        matrix = _values(weights)
        if weights.name in with_one_scale:
            _replace(result, writer.product_with_one_scale(x, matrix, bias))
        elif _scores_a_large_vocabulary(matrix, bias, result):
            _replace(result, writer.screened_logits(x, matrix))
        else:
            _replace(result, writer.product_by_blocks(x, matrix, bias))
    for node in [node for node in graph if node.op_type == "Gather" and not node.attributes.get_int("axis")]:
        table = _constant(node.inputs[0], axes=2)
        if table is not None and table.size >= _SMALLEST_TABLE:
            _replace(node.outputs[0], writer.rows_of_table(_values(node.inputs[0]), node.inputs[1]))
    for tidy in (common.TopologicalSortPass(), common.RemoveUnusedNodesPass(), common.NameFixPass()):
        tidy(model)


class _Writer:
    def __init__(self, graph: ir.Graph) -> None:
        self._graph = graph
        self._quantised_inputs: dict[ir.Value, ir.Node] = {}

    def product_with_one_scale(self, x: ir.Value, weights: NDArray[Any], bias: ir.Value | None) -> ir.Value:
        """Layers with the same input, such as attention's three, quantise it once."""
        integers, scales = _rounded(weights, _LARGEST_SAFE_WEIGHT, axis=0)
        if x not in self._quantised_inputs:
            self._quantised_inputs[x] = self._node("DynamicQuantizeLinear", x, outputs=3)
        activations, scale, zero = self._quantised_inputs[x].outputs
        operands = (activations, integers, scale, scales.ravel(), zero, None, bias)
        return self._node("MatMulIntegerToFloat", *operands, domain=CONTRIB).outputs[0]

    def product_by_blocks(self, x: ir.Value, weights: NDArray[Any], bias: ir.Value | None, bits: int = 8) -> ir.Value:
        inputs, outputs = weights.shape
        blocks = np.pad(weights.T, [(0, 0), (0, -inputs % _BLOCK)]).reshape(outputs, -1, _BLOCK)
        middle = 2 ** (bits - 1)
        integers, scales = _rounded(blocks, middle - 1, axis=2)
        unsigned = (integers.astype(np.int16) + middle).astype(np.uint8)
        if bits == 4:
            unsigned = unsigned[..., 0::2] | unsigned[..., 1::2] << 4
        sizes = {"K": inputs, "N": outputs, "bits": bits, "block_size": _BLOCK}
        operands = (x, unsigned, scales.ravel(), None, None, bias)
        attributes = sizes | {"accuracy_level": _WITH_INT8_ACTIVATIONS}
        return self._node("MatMulNBits", *operands, domain=CONTRIB, attributes=attributes).outputs[0]

    def screened_logits(self, hidden: ir.Value, weights: NDArray[Any]) -> ir.Value:
        """A step's time goes into reading weights. So 4 bits find the likeliest tokens, and 8 bits score only those."""
        mean = weights.mean(axis=1, keepdims=True)  # what all tokens share would use up the 4 bits
        rough = self.product_by_blocks(hidden, weights - mean, None, bits=4)  # [rows, vocabulary]
        likeliest = self._node("TopK", rough, np.array([_CANDIDATES]), outputs=2, attributes={"sorted": 0}).outputs[1]
        rows = self._op("Sub", self.rows_of_table(weights.T, likeliest), mean.T)  # [rows, candidates, width]
        last_axis = np.array([2])
        exact = self._op("Squeeze", self._op("MatMul", rows, self._op("Unsqueeze", hidden, last_axis)), last_axis)
        logits = self._op("ScatterElements", rough, likeliest, exact, axis=1)
        return self._op("Add", logits, self._op("MatMul", hidden, mean))

    def rows_of_table(self, table: NDArray[Any], indices: ir.Value | None) -> ir.Value:
        integers, scales = _rounded(table, _LARGEST_WEIGHT, axis=1)
        rows = self._op("Cast", self._op("Gather", integers, indices), to=ir.DataType.FLOAT)
        return self._op("Mul", rows, self._op("Gather", scales, indices))

    def _op(self, op_type: str, *operands: ir.Value | NDArray[Any] | None, **attributes: Any) -> ir.Value:
        return self._node(op_type, *operands, attributes=attributes).outputs[0]

    def _node(
        self,
        op_type: str,
        *operands: ir.Value | NDArray[Any] | None,
        domain: str = "",
        outputs: int = 1,
        attributes: dict[str, Any] | None = None,
    ) -> ir.Node:
        inputs = [self._initializer(each) if isinstance(each, np.ndarray) else each for each in operands]
        node = ir.node(op_type, inputs, attributes, domain=domain, num_outputs=outputs)
        self._graph.append(node)
        return node

    def _initializer(self, array: NDArray[Any]) -> ir.Value:
        name = f"int8/{len(self._graph.initializers)}"
        tensor = ir.tensor(np.ascontiguousarray(array), name=name)
        value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
        self._graph.register_initializer(value)
        return value


def _scores_a_large_vocabulary(weights: NDArray[Any], bias: ir.Value | None, result: ir.Value) -> bool:
    gives_logits = any(value.name == "logits" for node in result.consumers() for value in node.outputs)
    return gives_logits and bias is None and weights.shape[1] >= _SMALLEST_SCREENED_VOCABULARY


def _rounded(values: NDArray[Any], largest: int, axis: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The integers, and the scale that those along the axis share."""
    scales = np.maximum(np.abs(values).max(axis=axis, keepdims=True), 1e-30) / np.float32(largest)
    return np.rint(values / scales).astype(np.int8), scales.astype(np.float32)


def _bias_and_result(layer: ir.Node) -> tuple[ir.Value | None, ir.Value]:
    """The new operators add a bias themselves."""
    product = layer.outputs[0]
    readers = product.consumers()
    if len(readers) == 1 and readers[0].op_type == "Add" and not product.is_graph_output():
        bias = _constant(readers[0].inputs[1], axes=1)
        weights = _constant(layer.inputs[1], axes=2)
        if bias is not None and weights is not None and bias.shape[0] == weights.shape[1]:
            return readers[0].inputs[1], readers[0].outputs[0]
    return None, product


def _replace(old: ir.Value, new: ir.Value) -> None:
    new.type = old.type
    new.shape = old.shape
    if old.is_graph_output():
        new.name, old.name = old.name, f"{old.name}/in_float"
    old.replace_all_uses_with(new, replace_graph_outputs=True)


def _constant(value: ir.Value | None, axes: int) -> ir.TensorProtocol | None:
    """Its tensor, if it is a constant of floats with so many axes."""
    tensor = None if value is None else value.const_value
    if tensor is None or tensor.dtype != ir.DataType.FLOAT or len(tensor.shape) != axes:
        return None
    return tensor


def _values(value: ir.Value | None) -> NDArray[Any]:
    assert value is not None and value.const_value is not None
    return value.const_value.numpy()
