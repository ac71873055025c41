"""Recognises an encoder and a decoder of transformer blocks in their graphs."""

from collections.abc import Mapping
from dataclasses import dataclass

from stt_backends.native import patterns
from stt_backends.native.graph_file import Node
from stt_backends.native.library import require
from stt_backends.native.patterns import Linear, Norm, Weights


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
    heads = decoder.blocks[0].own.heads
    layers = range(len(decoder.blocks))
    pairs = [
        [patterns.split_into_heads(outputs[f"cross_{kind}_{layer}"], heads) for kind in ("key", "value")]
        for layer in layers
    ]
    (source,) = {each.source for pair in pairs for each in pair}
    norm = patterns.norm_of(source)
    x, blocks = _blocks(norm.source, None)
    transposed, positions = x.expect("Add")
    x = patterns.before_transpose(transposed, [0, 2, 1])
    convolutions = list[Convolution]()
    while x.kind != "Parameter":
        convolutions.insert(0, _convolution(_before_gelu(x)))
        x = convolutions[0].source
    patterns.expect_input(x, "features")
    table = patterns.gathered(positions, "positions")
    return Encoder(tuple(convolutions), table, blocks, norm, tuple((keys, values) for keys, values in pairs))


def decoder_of(outputs: Mapping[str, Node]) -> Decoder:
    norm = patterns.norm_of(outputs["hidden"])
    x, blocks = _blocks(norm.source, sum(name.startswith("new_key_") for name in outputs))
    tokens, positions = x.expect("Add")
    return Decoder(patterns.gathered(tokens, "tokens"), patterns.gathered(positions, "token_positions"), blocks, norm)


def head_of(outputs: Mapping[str, Node]) -> Weights:
    linear = patterns.linear_of(outputs["logits"])
    patterns.expect_input(linear.source, "hidden")
    require(linear.bias is None, "the output projection has a bias")
    return linear.weights


def _blocks(x: Node, decoder_layers: int | None) -> tuple[Node, tuple[Block, ...]]:
    blocks: list[Block] = []
    while x.expect("Add")[1].kind != "Gather":
        x, fed_forward = x.inputs
        contract = patterns.linear_of(fed_forward)
        expand = patterns.linear_of(_before_gelu(contract.source))
        norm = patterns.norm_before([expand], x)
        audio = None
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
    output = patterns.linear_of(attended)
    queries, keys, values, bias = patterns.attended(output.source)
    patterns.expect_input(bias, bias_name)
    heads = patterns.head_count(queries)
    projections = [patterns.split_into_heads(queries, heads)]
    for kind, each in (("key", keys), ("value", values)):
        if cache_name:
            cache, each = each.expect("Concat", axis="2") if is_own else (each, each)
            patterns.expect_input(cache, cache_name.format(kind))
        projections += [patterns.split_into_heads(each, heads)] if is_own else []
    return Attention(patterns.norm_before(projections, x), tuple(projections), output, heads)


def _convolution(node: Node) -> Convolution:
    node, bias = patterns.with_constant(node, "Add")
    padding = node.attributes.get("pads_begin", "")
    source, weights = node.expect("Convolution", dilations="1", auto_pad="explicit", pads_end=padding)
    return Convolution(source, patterns.weights_of(weights), bias, int(node.attributes["strides"]), int(padding))


def _before_gelu(node: Node) -> Node:
    return node.expect("Gelu", approximation_mode="ERF")[0]
