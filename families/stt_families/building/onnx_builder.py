"""Writes an ONNX graph operator by operator, so that no tracer bakes a shape into it."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

Operand: TypeAlias = ir.Value | NDArray[Any] | float | int | Sequence[int] | None
IR_VERSION = 10
CONTRIB = "com.microsoft"
FLOAT = ir.DataType.FLOAT
INT32 = ir.DataType.INT32
INT64 = ir.DataType.INT64


class GraphBuilder:
    def __init__(self, name: str, opset: int, graph: ir.Graph | None = None) -> None:
        """With `graph`, it adds to that one."""
        self.graph = ir.Graph([], [], nodes=[], opset_imports={"": opset}) if graph is None else graph
        self.graph.name = name

    def input(self, name: str, dtype: ir.DataType, *shape: int | str) -> ir.Value:
        value = ir.val(name, dtype, shape)
        self.graph.inputs.append(value)
        return value

    def optional_input(self, name: str, default: NDArray[Any]) -> ir.Value:
        value = self.constant(default, name)
        self.graph.inputs.append(value)
        return value

    def output(self, name: str, value: ir.Value, *shape: int | str, dtype: ir.DataType = FLOAT) -> None:
        named = self.op("Identity", value)
        named.name = name
        named.dtype = dtype
        named.shape = ir.Shape(shape)
        self.graph.outputs.append(named)

    def constant(self, array: NDArray[Any], name: str | None = None) -> ir.Value:
        name = name or f"{self.graph.name}/constant_{len(self.graph.initializers)}"
        if name not in self.graph.initializers:
            tensor = ir.tensor(array.copy(order="C"), name=name)
            self.graph.register_initializer(ir.val(name, tensor.dtype, array.shape, const_value=tensor))
        return self.graph.initializers[name]

    def op(self, op_type: str, *operands: Operand, **attributes: Any) -> ir.Value:
        return self.node(op_type, operands, attributes).outputs[0]

    def node(
        self, op_type: str, operands: Sequence[Operand], attributes: Mapping[str, Any], domain: str = ""
    ) -> ir.Node:
        """A Python float becomes a float32 constant, and an int or a list an int64 one."""
        name = f"{self.graph.name}/{op_type}_{len(self.graph)}"
        node = ir.node(op_type, [self._value(each) for each in operands], attributes, domain=domain, name=name)
        node.outputs[0].name = f"{name}:0"
        self.graph.opset_imports.setdefault(domain, 1)
        self.graph.append(node)
        return node

    def inline(self, graph: ir.Graph, inputs: Mapping[str, ir.Value]) -> dict[str, ir.Value]:
        """Copy another graph in, and return its outputs by name."""
        prefix = f"{self.graph.name}/{len(self.graph)}"
        copy = graph.clone()
        self.graph.opset_imports.update({domain: version for domain, version in graph.opset_imports.items() if domain})
        outputs = {str(value.name): value for value in copy.outputs}
        for value in copy.inputs:
            value.replace_all_uses_with(inputs[str(value.name)])
        copy.outputs.clear()
        for value in list(copy.initializers.values()):
            del copy.initializers[str(value.name)]
            if value not in copy.inputs:
                value.name = f"{prefix}/{value.name}"
                self.graph.register_initializer(value)
        for node in list(copy):
            copy.remove(node)
            node.name = f"{prefix}/{node.name}"
            for value in node.outputs:
                value.name = value.name and f"{prefix}/{value.name}"
                value.shape = None  # its dimensions' names mean other sizes here
            self.graph.append(node)
        return outputs

    def model(self) -> ir.Model:
        return ir.Model(self.graph, ir_version=IR_VERSION, producer_name="stt-workflows")

    def _value(self, operand: Operand) -> ir.Value | None:
        if operand is None or isinstance(operand, ir.Value):
            return operand
        if isinstance(operand, np.ndarray):
            return self.constant(operand)
        return self.constant(np.array(operand, np.float32 if isinstance(operand, float) else np.int64))
