"""Recognises a transformer in its graphs, from the outputs back. Any node that does not fit refuses the graph.

Each function takes the node that gives a value, and returns what made it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from stt_backends.native.graph_file import Node
from stt_backends.native.library import require

_SWAP_HEADS = [0, 2, 1, 3]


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


@dataclass(frozen=True)
class Convolution(Linear):
    stride: int
    padding: int


@dataclass(frozen=True)
class Attention:
    norm: Norm
    projections: tuple[Linear, ...]
    """The queries, then any keys and values of the same tokens."""
    output: Linear
    heads: int


@dataclass(frozen=True)
class Block:
    own: Attention
    audio: Attention | None
    norm: Norm
    expand: Linear
    contract: Linear


@dataclass(frozen=True)
class Encoder:
    convolutions: tuple[Convolution, ...]
    positions: Weights
    blocks: tuple[Block, ...]
    norm: Norm
    keys_and_values: tuple[tuple[Linear, Linear], ...]
    """For each of the decoder's blocks."""


@dataclass(frozen=True)
class Decoder:
    tokens: Weights
    positions: Weights
    blocks: tuple[Block, ...]
    norm: Norm


def encoder_of(outputs: Mapping[str, Node], decoder: Decoder) -> Encoder:
    heads, layers = decoder.blocks[0].own.heads, range(len(decoder.blocks))
    pairs = [[_split(outputs[f"cross_{kind}_{layer}"], heads) for kind in ("key", "value")] for layer in layers]
    (source,) = {each.source for pair in pairs for each in pair}
    norm = _norm(source)
    x, blocks = _blocks(norm.source, None)
    transposed, positions = x.expect("Add")
    x, convolutions = _transposed(transposed, [0, 2, 1]), list[Convolution]()
    while x.kind != "Parameter":
        convolutions.insert(0, _convolution(_before_gelu(x)))
        x = convolutions[0].source
    _expect_input(x, "features")
    table = _gathered(positions, "positions")
    return Encoder(tuple(convolutions), table, blocks, norm, tuple((keys, values) for keys, values in pairs))


def decoder_of(outputs: Mapping[str, Node]) -> Decoder:
    norm = _norm(outputs["hidden"])
    x, blocks = _blocks(norm.source, sum(name.startswith("new_key_") for name in outputs))
    tokens, positions = x.expect("Add")
    return Decoder(_gathered(tokens, "tokens"), _gathered(positions, "token_positions"), blocks, norm)


def head_of(outputs: Mapping[str, Node]) -> Weights:
    linear = _linear(outputs["logits"])
    _expect_input(linear.source, "hidden")
    require(linear.bias is None, "the output projection has a bias")
    return linear.weights


def _blocks(x: Node, decoder_layers: int | None) -> tuple[Node, tuple[Block, ...]]:
    blocks: list[Block] = []
    while x.expect("Add")[1].kind != "Gather":
        x, fed_forward = x.inputs
        contract = _linear(fed_forward)
        expand = _linear(_before_gelu(contract.source))
        norm, audio = _norm(expand.source), None
        require(norm.source is x, f'"{x.name}" is not normalised')
        layer = None if decoder_layers is None else decoder_layers - 1 - len(blocks)
        if layer is not None:
            audio = _attention(x, "key_bias", f"cross_{{}}_{layer}", is_own=False)
            x = audio.norm.source
        bias, cache = ("key_bias", None) if layer is None else ("mask", f"past_{{}}_{layer}")
        own = _attention(x, bias, cache, is_own=True)
        x = own.norm.source
        blocks.insert(0, Block(own, audio, norm, expand, contract))
    require(blocks and decoder_layers in (None, len(blocks)), "the blocks are not those of its outputs")
    return x, tuple(blocks)


def _attention(node: Node, bias_name: str, cache_name: str | None, is_own: bool) -> Attention:
    """`cache_name` has a place for "key" or "value"."""
    x, attended = node.expect("Add")
    output = _linear(attended)
    merged, shape = output.source.expect("Reshape", special_zero="true")
    require(shape.read().tolist()[:-1] == [0, 0], f'"{merged.name}" is not merged')
    weights, values = _product(_transposed(merged, _SWAP_HEADS), transposed=False)
    (biased,) = weights.expect("SoftMax")
    require(weights.attributes["axis"] in ("3", "-1"), f'"{weights.name}" is not over the keys')
    scores, bias = biased.expect("Add")
    _expect_input(bias, bias_name)
    queries, keys = _product(scores, transposed=True)
    heads = int(_transposed(queries, _SWAP_HEADS).expect("Reshape")[1].read()[2])
    projections = [_split(queries, heads)]
    for kind, each in (("key", keys), ("value", values)):
        if cache_name:
            cache, each = each.expect("Concat", axis="2") if is_own else (each, each)
            _expect_input(cache, cache_name.format(kind))
        projections += [_split(each, heads)] if is_own else []
    (source,) = {each.source for each in projections}
    norm = _norm(source)
    require(norm.source is x, f'"{x.name}" is not normalised')
    return Attention(norm, tuple(projections), output, heads)


def _split(node: Node, heads: int) -> Linear:
    source, shape = _transposed(node, _SWAP_HEADS).expect("Reshape", special_zero="true")
    require(shape.read().tolist()[:-1] == [0, 0, heads], f'"{node.name}" has other heads')
    return _linear(source)


def _linear(node: Node) -> Linear:
    node, bias = _with_constant(node, "Add")
    source, weights = _product(node, transposed=True)
    return Linear(source, _weights(weights), bias)


def _convolution(node: Node) -> Convolution:
    node, bias = _with_constant(node, "Add")
    padding = node.attributes.get("pads_begin", "")
    source, weights = node.expect("Convolution", dilations="1", auto_pad="explicit", pads_end=padding)
    return Convolution(source, _weights(weights), bias, int(node.attributes["strides"]), int(padding))


def _norm(node: Node) -> Norm:
    node, shift = _with_constant(node, "Add")
    node, gain = _with_constant(node, "Multiply")
    source, axes = node.expect("MVN", normalize_variance="true", eps_mode="INSIDE_SQRT")
    require(axes.read().tolist() in ([-1], [2]), f'"{node.name}" is not over the channels')
    return Norm(source, gain, shift, float(node.attributes["eps"]))


def _gathered(node: Node, input_name: str) -> Weights:
    table, indices, axis = node.expect("Gather", batch_dims="0")
    _expect_input(indices, input_name)
    require(axis.read().item() == 0, f'"{node.name}" does not gather rows')
    return _weights(table)


def _weights(node: Node) -> Weights:
    """As NNCF writes them."""
    converted, scales = (node.inputs[0] if node.kind == "Convert" else node).expect("Multiply")
    (integers,) = converted.expect("Convert")
    integers.expect("Const", element_type="i8")
    by_row = (integers.shape[0], *[1] * (len(integers.shape) - 1))
    require(scales.shape == by_row, f'"{integers.name}" has no scale for each row')
    return Weights(integers, scales)


def _with_constant(node: Node, kind: str) -> tuple[Node, Node | None]:
    """OpenVINO leaves out an addition of zeros, and a multiplication by ones."""
    is_there = node.kind == kind and node.inputs[1].kind == "Const"
    return (node.inputs[0], node.inputs[1]) if is_there else (node, None)


def _product(node: Node, transposed: bool) -> list[Node]:
    return node.expect("MatMul", transpose_a="false", transpose_b=str(transposed).lower())


def _transposed(node: Node, order: list[int]) -> Node:
    source, found = node.expect("Transpose")
    require(found.read().tolist() == order, f'"{node.name}" has another order')
    return source


def _before_gelu(node: Node) -> Node:
    return node.expect("Gelu", approximation_mode="ERF")[0]


def _expect_input(node: Node, name: str) -> None:
    require((node.kind, node.name) == ("Parameter", name), f'"{node.name}" is not the input "{name}"')
