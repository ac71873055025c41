"""Recognises the layers that models have in common, from a graph's outputs back. A node that does not fit refuses it.

Each function takes the node that gives a value, and returns what made it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from stt_backends.native.graph_file import Node
from stt_backends.native.library import require

SWAP_HEADS = [0, 2, 1, 3]


@dataclass(frozen=True)
class Weights:
    """INT8, with a scale for each row."""

    integers: Node
    scales: Node


@dataclass(frozen=True)
class Norm:
    source: Node
    gain: Node | None
    shift: Node | None
    epsilon: float


@dataclass(frozen=True)
class Linear:
    source: Node
    weights: Weights
    bias: Node | None


def attended(node: Node) -> tuple[Node, Node, Node, Node]:
    """The queries, keys and values, each by head, and the bias of the scores."""
    merged, shape = node.expect("Reshape", special_zero="true")
    require(shape.read().tolist()[:-1] == [0, 0], f'"{merged.name}" is not merged')
    weights, values = factors(before_transpose(merged, SWAP_HEADS), transposed=False)
    (biased,) = weights.expect("SoftMax")
    require(weights.attributes["axis"] in ("3", "-1"), f'"{weights.name}" is not over the keys')
    scores, bias = biased.expect("Add")
    queries, keys = factors(scores, transposed=True)
    return queries, keys, values, bias


def head_count(node: Node) -> int:
    return int(before_transpose(node, SWAP_HEADS).expect("Reshape")[1].read()[2])


def split_into_heads(node: Node, heads: int) -> Linear:
    source, shape = before_transpose(node, SWAP_HEADS).expect("Reshape", special_zero="true")
    require(shape.read().tolist()[:-1] == [0, 0, heads], f'"{node.name}" has other heads')
    return linear_of(source)


def linear_of(node: Node) -> Linear:
    node, bias = with_constant(node, "Add")
    source, weights = factors(node, transposed=True)
    return Linear(source, weights_of(weights), bias)


def norm_of(node: Node) -> Norm:
    node, shift = with_constant(node, "Add")
    node, gain = with_constant(node, "Multiply")
    source, axes = node.expect("MVN", normalize_variance="true", eps_mode="INSIDE_SQRT")
    require(axes.read().tolist() in ([-1], [2]), f'"{node.name}" is not over the channels')
    epsilon = float(node.attributes["eps"])
    if source.kind == "Multiply" and source.inputs[1].kind == "Const" and math.prod(source.inputs[1].shape) == 1:
        factor = source.inputs[1].read().item()  # it keeps the squares inside fp16, and changes nothing else
        require(factor > 0, f'"{source.name}" changes the sign')
        source = source.inputs[0]
        epsilon = epsilon / factor**2
    return Norm(source, gain, shift, epsilon)


def norm_before(layers: Sequence[Linear], x: Node) -> Norm:
    """The one normalisation of `x` that all these layers take."""
    (source,) = {each.source for each in layers}
    norm = norm_of(source)
    require(norm.source is x, f'"{x.name}" is not normalised')
    return norm


def gathered(node: Node, input_name: str) -> Weights:
    table, indices, axis = node.expect("Gather", batch_dims="0")
    expect_input(indices, input_name)
    require(axis.read().item() == 0, f'"{node.name}" does not gather rows')
    return weights_of(table)


def weights_of(node: Node) -> Weights:
    """As NNCF writes them."""
    converted, scales = (node.inputs[0] if node.kind == "Convert" else node).expect("Multiply")
    (integers,) = converted.expect("Convert")
    integers.expect("Const", element_type="i8")
    by_row = (integers.shape[0], *[1] * (len(integers.shape) - 1))
    require(scales.shape == by_row, f'"{integers.name}" has no scale for each row')
    return Weights(integers, scales)


def with_constant(node: Node, kind: str) -> tuple[Node, Node | None]:
    """OpenVINO leaves out an addition of zeros, and a multiplication by ones."""
    is_there = node.kind == kind and node.inputs[1].kind == "Const"
    return (node.inputs[0], node.inputs[1]) if is_there else (node, None)


def factors(node: Node, transposed: bool) -> list[Node]:
    return node.expect("MatMul", transpose_a="false", transpose_b=str(transposed).lower())


def before(node: Node, kind: str, *constants: object) -> Node:
    """Its first input, where the others are these constants."""
    source, *others = node.expect(kind)
    require(tuple(each.read().tolist() for each in others) == constants, f'"{node.name}" has other operands')
    return source


def before_transpose(node: Node, order: list[int]) -> Node:
    return before(node, "Transpose", order)


def expect_input(node: Node, name: str) -> None:
    require((node.kind, node.name) == ("Parameter", name), f'"{node.name}" is not the input "{name}"')
