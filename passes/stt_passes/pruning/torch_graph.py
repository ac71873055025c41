"""Runs an exported ONNX encoder in PyTorch, a stretch of its nodes at a time.

ONNX Runtime can neither stop in the middle of a graph nor give gradients, and pruning needs both.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor
from torch.nn import functional

from stt_workflows.plugin import Feeds, InputError

Values: TypeAlias = dict[ir.Value, Tensor]
"""For one chunk of audio: the values that have been computed, and that later nodes still need."""


class TorchGraph:
    def __init__(self, graph: ir.Graph) -> None:
        unknown = sorted({node.op_type for node in graph} - set(_OPERATORS))
        if unknown:
            raise InputError(f"it cannot run the operator {unknown[0]}. Put it straight after OnnxConversion.")
        self.graph = graph
        self.nodes = list(graph)
        self._last_readers = {value: node for node in graph for value in node.inputs if value is not None}

    def start(self, feeds: Feeds) -> Values:
        return {value: torch.from_numpy(np.array(feeds[str(value.name)])) for value in self.graph.inputs}

    def run(self, batches: Iterable[Sequence[Values]], first: int, stop: int) -> None:
        """Takes each batch of chunks through the nodes from `first` up to `stop`."""
        nodes = self.nodes[first:stop]
        constants = {}
        for node in nodes:
            for value in node.inputs:
                if value is not None and value.const_value is not None:
                    constant = constant_of(value)
                    constants[value] = for_products(constant) if node.op_type == "MatMul" else constant
        for chunks in batches:
            for node in nodes:
                self._run_node(node, chunks, constants)

    def place_of(self, value: ir.Value) -> int:
        """How many nodes have to run until the value is there."""
        producer = value.producer()
        assert producer is not None
        return self.nodes.index(producer) + 1

    def _run_node(self, node: ir.Node, chunks: Sequence[Values], constants: Values) -> None:
        inputs = [value for value in node.inputs if value is not None]
        attributes = {name: attribute.value for name, attribute in node.attributes.items()}
        if node.op_type == "MatMul" and inputs[1] in constants:  # one large product is far quicker than many small
            sequences = [values[inputs[0]] for values in chunks]  # each [1, positions, channels]
            together = product(torch.cat(sequences, dim=1), constants[inputs[1]])
            results = torch.split(together, [sequence.shape[1] for sequence in sequences], dim=1)
        else:
            operator = _OPERATORS[node.op_type]
            known = [ChainMap(values, constants) for values in chunks]
            results = tuple(operator(*(own[value] for value in inputs), **attributes) for own in known)
        for values, result in zip(chunks, results, strict=True):
            values[node.outputs[0]] = result
            for value in inputs:
                if self._last_readers[value] is node and not value.is_graph_output():
                    values.pop(value, None)


def constant_of(value: ir.Value) -> Tensor:
    assert value.const_value is not None
    return torch.from_numpy(np.array(value.const_value.numpy()))


def for_products(matrix: Tensor) -> Tensor:
    """In bfloat16 where the processor has it. That is four times as quick, and finer than the INT8 that follows."""
    return matrix.bfloat16() if torch.cpu._is_avx512_bf16_supported() else matrix


def product(x: Tensor, matrix: Tensor) -> Tensor:
    """In the matrix's precision."""
    return (x.to(matrix.dtype) @ matrix).float()


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    axes = weight.ndim - 2
    convolve = functional.conv1d if axes == 1 else functional.conv2d
    padding = tuple(attributes.get("pads", [0] * axes)[:axes])  # our exports pad both ends alike
    strides = tuple(attributes.get("strides", [1] * axes))
    return convolve(x, weight, bias, strides, padding, groups=attributes.get("group", 1))


def _layer_norm(x: Tensor, gain: Tensor, shift: Tensor | None = None, *, axis: int, epsilon: float) -> Tensor:
    return functional.layer_norm(x, x.shape[axis:], gain, shift, epsilon)


def _reshape(x: Tensor, shape: Tensor) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape.tolist())])


def _slice(x: Tensor, starts: Tensor, stops: Tensor, axes: Tensor, steps: Tensor | None = None) -> Tensor:
    index = [slice(None)] * x.ndim
    for place, axis in enumerate(axes.tolist()):
        step = 1 if steps is None else int(steps[place])
        index[axis] = slice(int(starts[place]), int(stops[place]), step)
    return x[tuple(index)]


def _unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    for axis in sorted(axes.tolist()):
        x = x.unsqueeze(axis)
    return x


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolution,
    "Div": torch.div,
    "Erf": torch.erf,
    "Gather": lambda table, indices: table[indices],
    "Identity": lambda x: x,
    "LayerNormalization": _layer_norm,
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Shape": lambda x, start=0: torch.tensor(x.shape[start:]),
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis: torch.softmax(x, axis),
    "Sub": torch.sub,
    "Transpose": lambda x, perm: x.permute(*perm),
    "Unsqueeze": _unsqueeze,
}
