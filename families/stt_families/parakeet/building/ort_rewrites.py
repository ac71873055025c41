"""Rewrites the conformer into forms with the same results, which ONNX Runtime computes faster on a CPU."""

from typing import Any

import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript.rewriter import pattern

from stt_families.building.onnx_builder import CONTRIB


def rewrite_for_onnxruntime(conformer: ir.Model) -> None:
    rules = [
        pattern.RewriteRule(_depthwise, _depthwise_in_two_dimensions),
        pattern.RewriteRule(_product_with_keys, _product_with_keys_in_place),
        pattern.RewriteRule(_product_with_distances, _product_with_distances_in_place),
    ]
    pattern.RewriteRuleSet(rules).apply_to_model(conformer)
    for tidy in (common.RemoveUnusedNodesPass(), common.TopologicalSortPass(), common.NameFixPass()):
        tidy(conformer)


def _depthwise(op: Any, x: Any, mask: Any, kernel: Any, bias: Any, group: Any, pads: Any) -> Any:
    by_channel = op.Mul(op.Transpose(x, perm=[0, 2, 1]), mask)
    return op.Transpose(op.Conv(by_channel, kernel, bias, group=group, pads=pads), perm=[0, 2, 1])


def _depthwise_in_two_dimensions(op: Any, x: Any, mask: Any, kernel: Any, bias: Any, group: Any, pads: Any) -> Any:
    """It has a fast kernel only for those, and that one needs neither transposition."""
    second_axis = op.Constant(value_ints=[1])
    masked = op.Mul(x, op.Transpose(mask, perm=[0, 2, 1]))
    image = op.Transpose(op.Unsqueeze(masked, second_axis), perm=[0, 3, 1, 2])
    before, after = pads.as_ints()
    flat_kernel = op.Unsqueeze(kernel, second_axis)
    convolved = op.Conv(image, flat_kernel, bias, group=group.as_int(), pads=[0, before, 0, after])
    return op.Squeeze(op.Transpose(convolved, perm=[0, 2, 3, 1]), second_axis)


def _product_with_keys(op: Any, query: Any, keys: Any) -> Any:
    return op.MatMul(query, op.Transpose(keys, perm=[0, 1, 3, 2]))


def _product_with_keys_in_place(op: Any, query: Any, keys: Any) -> Any:
    """A transposition that moves the last axis is several times as slow as one that keeps it."""
    return op.FusedMatMul(query, keys, transB=1, _domain=CONTRIB)


def _product_with_distances(op: Any, query: Any, distances: Any) -> Any:
    return op.MatMul(query, op.Transpose(distances, perm=[0, 2, 3, 1]))


def _product_with_distances_in_place(op: Any, query: Any, distances: Any) -> Any:
    return _product_with_keys_in_place(op, query, op.Transpose(distances, perm=[0, 2, 1, 3]))
