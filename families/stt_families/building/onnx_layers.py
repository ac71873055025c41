"""The layers of a transformer, over a checkpoint's weights. Names are those of its state dict."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx_ir as ir

from stt_families.building.onnx_builder import GraphBuilder, Operand


class Layers(GraphBuilder):
    def __init__(self, name: str, opset: int, weights: Mapping[str, Any]) -> None:
        super().__init__(name, opset)
        self.weights = weights

    def weight(self, name: str) -> ir.Value | None:
        return self.constant(self.weights[name], name) if name in self.weights else None

    def linear(self, x: ir.Value, name: str, scale: float = 1.0) -> ir.Value:
        weight = self.weights[f"{name}.weight"]
        bias = self.weights.get(f"{name}.bias")
        factor = np.float32(scale)
        return self.affine(x, name, weight * factor, None if bias is None else bias * factor)

    def affine(self, x: ir.Value, name: str, weight: Any, bias: Any) -> ir.Value:
        """`weight` is [outputs, ...]. A pointwise convolution becomes a MatMul, which quantisers treat far better."""
        product = self.op("MatMul", x, self.constant(weight.reshape(len(weight), -1).T, f"{name}.weight"))
        return product if bias is None else self.op("Add", product, self.constant(bias, f"{name}.bias"))

    def convolution(self, x: ir.Value, name: str, **attributes: Any) -> ir.Value:
        bias = [self.weight(f"{name}.bias")] if f"{name}.bias" in self.weights else []
        return self.op("Conv", x, self.weight(f"{name}.weight"), *bias, **attributes)

    def layer_norm(self, x: ir.Value, name: str, epsilon: float = 1e-5) -> ir.Value:
        weight = self.weight(f"{name}.weight")
        bias = self.weight(f"{name}.bias")
        return self.op("LayerNormalization", x, weight, bias, axis=-1, epsilon=epsilon)

    def gelu(self, x: ir.Value) -> ir.Value:
        gate = self.op("Add", self.op("Erf", self.op("Div", x, math.sqrt(2))), 1.0)
        return self.op("Mul", self.op("Mul", x, gate), 0.5)

    def feed_forward(self, x: ir.Value, first: str, second: str) -> ir.Value:
        return self.linear(self.gelu(self.linear(x, first)), second)

    def split_heads(self, x: ir.Value, heads: int, width: int) -> ir.Value:
        """[rows, length, width] to [rows, heads, length, head size]."""
        return self.op("Transpose", self.op("Reshape", x, [0, 0, heads, width // heads]), perm=[0, 2, 1, 3])

    def query(self, x: ir.Value, name: str, heads: int) -> ir.Value:
        """[rows, length, width], with attention's scale folded into the weights."""
        width = len(self.weights[f"{name}.q_proj.weight"])
        return self.linear(x, f"{name}.q_proj", scale=(width // heads) ** -0.5)

    def keys_and_values(self, x: ir.Value, name: str, heads: int) -> tuple[ir.Value, ir.Value]:
        width = len(self.weights[f"{name}.k_proj.weight"])
        key, value = (self.split_heads(self.linear(x, f"{name}.{part}_proj"), heads, width) for part in "kv")
        return key, value

    def attend(self, query: ir.Value, key: ir.Value, value: ir.Value, bias: Operand, name: str, heads: int) -> ir.Value:
        width = len(self.weights[f"{name}.q_proj.weight"])
        return self.linear(self.mix(self.split_heads(query, heads, width), key, value, bias, width), f"{name}.out_proj")

    def mix(self, query: ir.Value, key: ir.Value, value: ir.Value, bias: Operand, width: int) -> ir.Value:
        """Attention itself, from operands by head to [rows, length, width]."""
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 1, 3, 2]))
        mixed = self.op("MatMul", self.op("Softmax", self.op("Add", scores, bias), axis=-1), value)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, width])
