"""Finds the feed-forward networks in a graph, and gives them new weights."""

from dataclasses import dataclass

import onnx_ir as ir
from torch import Tensor

from stt_passes.pruning.torch_graph import constant_of

_ELEMENTWISE = {"Add", "Div", "Erf", "Mul", "Relu", "Sigmoid"}


@dataclass(frozen=True)
class Linear:
    """A product with a matrix of weights, [inputs, outputs], and perhaps a bias."""

    product: ir.Node
    weights: ir.Value
    bias: ir.Value | None
    result: ir.Value

    @property
    def input(self) -> ir.Value:
        value = self.product.inputs[0]
        assert value is not None
        return value


@dataclass(frozen=True)
class FeedForward:
    """output = residual + contract(activation(expand(x))). Its neurons are the values between the two layers."""

    expand: Linear
    contract: Linear
    residual: ir.Value
    output: ir.Value

    @property
    def neurons(self) -> int:
        assert self.contract.weights.const_value is not None
        return self.contract.weights.const_value.shape.numpy()[0]

    def keep(self, neurons: Tensor, contracting_weights: Tensor) -> None:
        _set(self.expand.weights, constant_of(self.expand.weights)[:, neurons])
        if self.expand.bias is not None:
            _set(self.expand.bias, constant_of(self.expand.bias)[neurons])
        _set(self.contract.weights, contracting_weights)


def feed_forward_networks(graph: ir.Graph) -> list[FeedForward]:
    """In the order that they run."""
    linears = {linear.product: linear for linear in map(_linear_of, graph) if linear}
    networks = []
    for expand in linears.values():
        reader = _reader_of_activation(expand.result)
        contract = linears.get(reader) if reader else None
        readers = contract.result.consumers() if contract else ()
        if contract and len(readers) == 1 and readers[0].op_type == "Add":
            (residual,) = (value for value in readers[0].inputs if value is not None and value is not contract.result)
            networks.append(FeedForward(expand, contract, residual, readers[0].outputs[0]))
    return networks


def _linear_of(node: ir.Node) -> Linear | None:
    weights = node.inputs[1] if node.op_type == "MatMul" else None
    if weights is None or weights.const_value is None:
        return None
    readers = node.outputs[0].consumers()
    bias = readers[0].inputs[1] if len(readers) == 1 and readers[0].op_type == "Add" else None
    if bias is None or bias.const_value is None:
        return Linear(node, weights, None, node.outputs[0])
    return Linear(node, weights, bias, readers[0].outputs[0])


def _reader_of_activation(x: ir.Value) -> ir.Node | None:
    """The one node that takes an elementwise function of `x` alone, if nothing else uses `x`."""
    functions = {x}
    readers = set(x.consumers())
    while True:
        elementwise = [node for node in readers if _is_function_of(node, functions)]
        if not elementwise:
            return readers.pop() if len(readers) == 1 else None
        for node in elementwise:
            functions.add(node.outputs[0])
            readers.remove(node)
        for node in elementwise:
            readers.update(node.outputs[0].consumers())


def _is_function_of(node: ir.Node, values: set[ir.Value]) -> bool:
    others = [value for value in node.inputs if value is not None and value not in values]
    are_scalars = all(value.const_value is not None and value.const_value.size == 1 for value in others)
    return node.op_type in _ELEMENTWISE and are_scalars


def _set(value: ir.Value, tensor: Tensor) -> None:
    value.const_value = ir.tensor(tensor.contiguous().numpy(), name=value.name)
    value.shape = ir.Shape(tensor.shape)
