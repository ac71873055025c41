"""From the parts of a graph to the kernels' layers."""

from collections.abc import Sequence

import numpy as np

from stt_backends.native import structure
from stt_backends.native.graph_file import Node
from stt_backends.native.library import require
from stt_backends.native.operations import Floats, Layer, Norm, Table
from stt_backends.native.workers import Workers


def table_of(weights: structure.Weights, width: int, most_entries: int | None = None) -> Table:
    integers, name = weights.integers.read(), weights.integers.name
    require(integers.shape[1:] == (width,), f'"{name}" has another width')
    require(len(integers) <= (most_entries or len(integers)), f'"{name}" has too many entries')
    return Table(integers, _floats(weights.scales, len(integers)))


def norm_of(norm: structure.Norm, width: int) -> Norm:
    return Norm(_floats(norm.gain, width, 1), _floats(norm.shift, width), norm.epsilon)


def layer_of(
    workers: Workers,
    linears: Sequence[structure.Linear],
    inputs: int,
    norm: structure.Norm | None = None,
    outputs: int | None = None,
    *,
    has_gelu: bool = False,
    adds_to_output: bool = False,
) -> Layer:
    """One layer for all of `linears`, each of so many `outputs`. A convolution's `inputs` are its channels."""
    weights, scales, biases = [], [], []
    for each in linears:
        shape = each.weights.integers.shape
        require(shape[:2] == (outputs or shape[0], inputs), f'"{each.weights.integers.name}" has another shape')
        weights.append(np.moveaxis(each.weights.integers.read(), 1, -1).reshape(shape[0], -1))
        scales.append(_floats(each.weights.scales, shape[0]))
        biases.append(_floats(each.bias, shape[0]))
    return Layer(
        workers,
        np.concatenate(weights),
        np.concatenate(scales),
        np.concatenate(biases),
        norm=norm_of(norm, inputs) if norm else None,
        has_gelu=has_gelu,
        adds_to_output=adds_to_output,
    )


def layers_of(workers: Workers, block: structure.Block, width: int) -> list[Layer]:
    """In the order that they run: two for each attention, and two for the feed-forward network."""
    layers = []
    for attention in filter(None, (block.own, block.audio)):
        fits = attention.heads == block.own.heads > 0 and width % attention.heads == 0
        require(fits and width // attention.heads <= workers.library.layout.most_head_size, "the heads do not fit")
        layers.append(layer_of(workers, attention.projections, width, attention.norm, width))
        layers.append(layer_of(workers, [attention.output], width, outputs=width, adds_to_output=True))
    expand = layer_of(workers, [block.expand], width, block.norm, has_gelu=True)
    return [*layers, expand, layer_of(workers, [block.contract], expand.outputs, outputs=width, adds_to_output=True)]


def _floats(node: Node | None, count: int, default: float = 0) -> Floats:
    """OpenVINO may store equal values as one."""
    values = np.full(1, default) if node is None else node.read().ravel()
    require(len(values) in (1, count), f"a constant has {len(values)} values in place of {count}")
    return np.broadcast_to(values, count).astype(np.float32)
