"""Rewrites attention, layer normalisation and GELU into ONNX Runtime's fused operators."""

import math
from typing import Any

import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript.rewriter import pattern

CONTRIB = "com.microsoft"


def fuse(model: ir.Model, kinds: list[str]) -> dict[str, int]:
    """Returns how many of each kind were fused."""
    rules = {
        "attention": [pattern.RewriteRule(_attention, _fused_attention, _has_known_heads)],
        "layer_norm": [pattern.RewriteRule(_residual_norm, _fused_residual_norm, _is_residual)],
        "gelu": [pattern.RewriteRule(each, _fused_gelu) for each in (_gelu, _gelu_halved_first)],
    }
    common.ShapeInferencePass()(model)
    counts = {kind: int(pattern.RewriteRuleSet(rules[kind]).apply_to_model(model)) for kind in kinds}
    for tidy in (common.RemoveUnusedNodesPass(), common.TopologicalSortPass(), common.NameFixPass()):
        tidy(model)
    return counts


def count_unfused_attention(model: ir.Model) -> int:
    return sum(
        node.op_type == "Softmax" and any(user.op_type == "MatMul" for user in node.successors())
        for node in model.graph.all_nodes()
    )


def _attention(op: Any, query: Any, heads_shape: Any, key: Any, value: Any, bias: Any, merged_shape: Any) -> Any:
    split = op.Transpose(op.Reshape(query, heads_shape), perm=[0, 2, 1, 3])
    scores = op.Add(op.MatMul(split, op.Transpose(key, perm=[0, 1, 3, 2])), bias)
    mixed = op.MatMul(op.Softmax(scores, axis=-1), value)
    return op.Reshape(op.Transpose(mixed, perm=[0, 2, 1, 3]), merged_shape)


def _has_known_heads(context: Any, heads_shape: ir.Value, merged_shape: ir.Value, **_: Any) -> bool:
    heads, merged = (ir.convenience.get_const_tensor(shape) for shape in (heads_shape, merged_shape))
    return heads is not None and merged is not None and merged.size == 3 and heads.numpy()[2] > 0


def _fused_attention(op: Any, query: Any, heads_shape: Any, key: Any, value: Any, bias: Any, **_: Any) -> Any:
    # The operator broadcasts a bias over rows and heads, but not over queries.
    per_query = op.Concat(
        op.Constant(value_ints=[1, 1]), op.Shape(query, start=1, end=2), op.Constant(value_ints=[1]), axis=0
    )
    heads = int(heads_shape.const_value.numpy()[2])
    return op.MultiHeadAttention(
        query, key, value, None, None, op.Expand(bias, per_query), num_heads=heads, scale=1.0, _domain=CONTRIB
    )


def _residual_norm(op: Any, x: Any, skip: Any, weight: Any, bias: Any, epsilon: Any) -> Any:
    total = op.Add(x, skip)
    return op.LayerNormalization(total, weight, bias, axis=-1, epsilon=epsilon), total


def _is_residual(context: Any, x: ir.Value, skip: ir.Value, **_: Any) -> bool:
    """Both are [rows, length, width]. Adding a bias or a table of positions is not a residual."""
    has_three_axes = all(value.shape is not None and len(value.shape) == 3 for value in (x, skip))
    return has_three_axes and not x.is_initializer() and not skip.is_initializer()


def _fused_residual_norm(op: Any, x: Any, skip: Any, weight: Any, bias: Any, epsilon: Any) -> Any:
    normed, _, _, total = op.SkipLayerNormalization(x, skip, weight, bias, epsilon=epsilon, _domain=CONTRIB, _outputs=4)
    return normed, total


def _gate(op: Any, x: Any) -> Any:
    return op.Add(op.Erf(op.Div(x, math.sqrt(2))), 1.0)


def _gelu(op: Any, x: Any) -> Any:
    return op.Mul(op.Mul(x, _gate(op, x)), 0.5)


def _gelu_halved_first(op: Any, x: Any) -> Any:
    return op.Mul(op.Mul(x, 0.5), _gate(op, x))


def _fused_gelu(op: Any, x: Any) -> Any:
    return op.Gelu(x, _domain=CONTRIB)
