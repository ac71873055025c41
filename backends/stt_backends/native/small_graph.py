"""Runs a small graph over rows, such as a transducer's: its products on the kernels, and the rest in NumPy."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from stt_backends.native import patterns
from stt_backends.native.graph_file import Node
from stt_backends.native.library import require
from stt_backends.native.loading import layer_of, table_of
from stt_backends.native.operations import Floats, Layer
from stt_backends.native.workers import Workers
from stt_workflows.plugin import Session, Tensor

_MOST_NODES = 500
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Multiply": np.multiply,
    "ReLU": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: np.tanh(x * 0.5) * 0.5 + 0.5,
    "Tanh": np.tanh,
}


class SmallGraphSession(Session):
    keeps_rows_apart = True

    def __init__(self, workers: Workers, outputs: Mapping[str, Node]) -> None:
        self._workers = workers
        self._outputs = outputs
        self.output_names = list(outputs)
        self._inputs: dict[str, Node] = {}
        self._steps: dict[Node, tuple[Callable[..., Any], Sequence[Node]]] = {}
        self._met: set[Node] = set()
        for node in outputs.values():
            self._plan(node)

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        values = {node: feeds[name] for name, node in self._inputs.items()}
        for node, (function, sources) in self._steps.items():
            values[node] = function(*[values[source] for source in sources])
        return [values[self._outputs[name]] for name in outputs]

    def _plan(self, node: Node) -> None:
        if node.kind == "Parameter":
            self._inputs[node.name] = node
        elif node not in self._met:
            self._met.add(node)
            require(len(self._met) < _MOST_NODES, "the graph is too large")
            step = self._step(node)
            for source in step[1]:
                self._plan(source)
            self._steps[node] = step

    def _step(self, node: Node) -> tuple[Callable[..., Any], Sequence[Node]]:
        """What computes the node, and from which others."""
        if patterns.with_constant(node, "Add")[0].kind == "MatMul":
            linear = patterns.linear_of(node)
            layer = layer_of(self._workers, [linear], linear.weights.integers.shape[1])
            return functools.partial(_product, layer), [linear.source]
        if node.kind == "Gather":
            weights = patterns.gathered(node, node.inputs[1].name)
            return table_of(weights, weights.integers.shape[1]).__getitem__, node.inputs[1:2]
        if node.kind == "Slice":
            start, stop, step, axis = (each.read().item() for each in node.inputs[1:])
            require(axis == 1, f'"{node.name}" does not slice the channels')
            return lambda x: x[:, start:stop:step], node.inputs[:1]
        if node.kind == "Concat":
            return lambda *parts: np.concatenate(parts, axis=1), node.expect("Concat", axis="1")
        return _ELEMENTWISE[node.kind], node.inputs


def _product(layer: Layer, x: Floats) -> Floats:
    return layer(np.ascontiguousarray(x), np.empty((len(x), layer.outputs), np.float32))
