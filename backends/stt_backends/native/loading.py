"""From the parts of a graph to the kernels' layers."""

import functools
from collections.abc import Sequence

import numpy as np

from stt_backends.native import patterns, structure
from stt_backends.native.graph_file import Node
from stt_backends.native.library import Activation, Merge, require
from stt_backends.native.operations import Floats, Layer, Norm, Table
from stt_backends.native.workers import Workers

# With VNNI, one scale for 256 activations in place of 64 spares a sixth of a layer's time. Without it, activations of
# 7 bits spare as much. Neither moved an error rate in an encoder's blocks.
_COARSE_GROUPS_PER_SCALE = 4


def table_of(weights: patterns.Weights, width: int, most_entries: int | None = None) -> Table:
    integers = weights.integers.read()
    name = weights.integers.name
    require(integers.shape[1:] == (width,), f'"{name}" has another width')
    require(len(integers) <= (most_entries or len(integers)), f'"{name}" has too many entries')
    return Table(integers, floats_of(weights.scales, len(integers)))


def norm_of(norm: patterns.Norm, width: int) -> Norm:
    return Norm(floats_of(norm.gain, width, 1), floats_of(norm.shift, width), norm.epsilon)


def layer_of(
    workers: Workers,
    linears: Sequence[patterns.Linear],
    inputs: int,
    norm: patterns.Norm | None = None,
    outputs: int | None = None,
    *,
    activation: Activation = Activation.LINEAR,
    merge: Merge = Merge.REPLACE,
    may_be_coarse: bool = False,
) -> Layer:
    """One layer for all of `linears`, each of so many `outputs`. A convolution's `inputs` are its channels."""
    weights = []
    scales = []
    biases = []
    for each in linears:
        shape = each.weights.integers.shape
        require(shape[:2] == (outputs or shape[0], inputs), f'"{each.weights.integers.name}" has another shape')
        weights.append(np.moveaxis(each.weights.integers.read(), 1, -1).reshape(shape[0], -1))
        scales.append(floats_of(each.weights.scales, shape[0]))
        biases.append(floats_of(each.bias, shape[0]))
    return Layer(
        workers,
        weights[0] if len(weights) == 1 else np.concatenate(weights),
        np.concatenate(scales),
        np.concatenate(biases),
        norm=norm_of(norm, inputs) if norm else None,
        activation=activation,
        merge=merge,
        may_take_7_bits=may_be_coarse,
        groups_per_scale=_COARSE_GROUPS_PER_SCALE if may_be_coarse else 1,
    )


def layers_of(workers: Workers, block: structure.Block, width: int, *, may_be_coarse: bool = False) -> list[Layer]:
    """In the order that they run: two for each attention, and two for the feed-forward network."""
    layer = functools.partial(layer_of, workers, may_be_coarse=may_be_coarse)
    layers = []
    for attention in filter(None, (block.own, block.audio)):
        require(attention.heads == block.own.heads, "the attentions have different heads")
        require_heads(workers, attention.heads, width)
        layers.append(layer(attention.projections, width, attention.norm, width))
        layers.append(layer([attention.output], width, outputs=width, merge=Merge.ADD))
    expand = layer([block.expand], width, block.norm, activation=Activation.GELU)
    return [*layers, expand, layer([block.contract], expand.outputs, outputs=width, merge=Merge.ADD)]


def require_heads(workers: Workers, heads: int, width: int) -> None:
    fits = heads > 0 and width % heads == 0 and width // heads <= workers.library.layout.most_head_size
    require(fits, "the heads do not fit")


def floats_of(node: Node | None, count: int, default: float = 0) -> Floats:
    """OpenVINO may store equal values as one."""
    values = np.full(1, default) if node is None else node.read().ravel()
    require(len(values) in (1, count), f"a constant has {len(values)} values in place of {count}")
    return np.broadcast_to(values, count).astype(np.float32)
