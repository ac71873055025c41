"""Recognises a FastConformer encoder in its graph."""

from collections.abc import Mapping
from dataclasses import dataclass

from stt_backends.native import patterns
from stt_backends.native.graph_file import Node
from stt_backends.native.library import require
from stt_backends.native.patterns import Linear, Norm, Weights

_END = 2**31 - 1


@dataclass(frozen=True)
class FeedForward:
    norm: Norm
    expand: Linear
    contract: Linear


@dataclass(frozen=True)
class RelativeAttention:
    norm: Norm
    projections: tuple[Linear, ...]
    """The queries, keys and values."""
    distances: Weights
    query_shift: Node | None
    """What is added to the queries that meet the distances."""
    output: Linear
    heads: int


@dataclass(frozen=True)
class ConvolutionModule:
    norm: Norm
    value: Linear
    gate: Linear
    depthwise: Linear
    output: Linear


@dataclass(frozen=True)
class Block:
    before: FeedForward
    attention: RelativeAttention
    convolution: ConvolutionModule
    after: FeedForward
    norm: Norm


@dataclass(frozen=True)
class Subsampling:
    first: Linear
    separable: tuple[tuple[Linear, Linear], ...]
    """Each depthwise convolution, with the pointwise one after it."""
    output: Linear


@dataclass(frozen=True)
class Conformer:
    subsampling: Subsampling
    blocks: tuple[Block, ...]
    head: Linear


def conformer_of(outputs: Mapping[str, Node]) -> Conformer:
    head = patterns.linear_of(outputs["encoded"])
    x = head.source
    blocks = list[Block]()
    masks = set[Node]()
    while patterns.with_constant(x, "Add")[0].kind != "MatMul":
        norm = patterns.norm_of(x)
        after = _feed_forward(norm.source)
        convolution = _convolution_module(after.norm.source, masks)
        attention = _attention(convolution.norm.source, masks)
        before = _feed_forward(attention.norm.source)
        blocks.insert(0, Block(before, attention, convolution, after, norm))
        x = before.norm.source
    (mask,) = masks
    return Conformer(_subsampling(x, mask), tuple(blocks), head)


def _feed_forward(node: Node) -> FeedForward:
    x, added = node.expect("Add")
    contract = patterns.linear_of(added)
    (before_silu,) = contract.source.expect("Swish")
    expand = patterns.linear_of(before_silu)
    return FeedForward(patterns.norm_before([expand], x), expand, contract)


def _convolution_module(node: Node, masks: set[Node]) -> ConvolutionModule:
    x, added = node.expect("Add")
    output = patterns.linear_of(added)
    (before_silu,) = output.source.expect("Swish")
    depthwise = _convolution(patterns.before_transpose(before_silu, [0, 2, 1]), "GroupConvolution", stride=1)
    gated, mask = depthwise.source.expect("Multiply")
    masks.add(patterns.before(mask, "Unsqueeze", [1]))
    linear, sigmoid = patterns.before_transpose(gated, [0, 2, 1]).expect("Multiply")
    value = patterns.linear_of(linear)
    gate = patterns.linear_of(sigmoid.expect("Sigmoid")[0])
    return ConvolutionModule(patterns.norm_before([value, gate], x), value, gate, depthwise, output)


def _attention(node: Node, masks: set[Node]) -> RelativeAttention:
    x, added = node.expect("Add")
    output = patterns.linear_of(added)
    *by_head, bias = patterns.attended(output.source)
    heads = patterns.head_count(by_head[0])
    projections = [patterns.split_into_heads(each, heads) for each in by_head]

    by_key, key_bias = bias.expect("Add")
    is_padding, masked = patterns.before(key_bias, "Unsqueeze", [1, 2]).expect("Multiply")
    one, mask = is_padding.expect("Subtract")
    is_mask = one.read().item() == 1 and masked.read().item() < -1000
    require(is_mask, f'"{key_bias.name}" is not a mask')
    masks.add(mask)
    shifted, keys = patterns.factors(_before_skew(by_key, mask), transposed=False)
    queries, shift = patterns.with_constant(shifted, "Add")
    gathered, shape = patterns.before_transpose(keys, [0, 2, 3, 1]).expect("Reshape")
    require(queries is by_head[0] and shape.read().tolist()[:3] == [1, -1, heads], f'"{by_key.name}" has other heads')
    distances = patterns.gathered(gathered, "distances")
    return RelativeAttention(patterns.norm_before(projections, x), tuple(projections), distances, shift, output, heads)


def _before_skew(node: Node, mask: Node) -> Node:
    """The scores by distance, of those by key."""
    skewed, _, count, _, _ = node.expect("Slice")
    shorter, skewed_shape = skewed.expect("Reshape", special_zero="true")
    by_distance, turned_shape = patterns.before(shorter, "Slice", [1], [_END], [1], [2]).expect(
        "Reshape", special_zero="true"
    )
    found = [
        ["count" if each is count else each.read().tolist() for each in own]
        for own in (node.inputs[1:], skewed_shape.expect("Concat"), turned_shape.expect("Concat"))
    ]
    expected = [[[0], "count", [1], [3]], [[0, 0], "count", [-1]], [[0, 0, -1], "count"]]
    is_length = patterns.before(count, "Gather", [1], 0).expect("ShapeOf") == [mask]
    require(is_length and found == expected, f'"{node.name}" is not the shift of relative attention')
    return by_distance


def _subsampling(node: Node, mask: Node) -> Subsampling:
    output = patterns.linear_of(node)
    flattened, shape = output.source.expect("Reshape", special_zero="true")
    require(shape.read().tolist()[:-1] == [0, 0], f'"{flattened.name}" is not flattened')
    x = patterns.before_transpose(flattened, [0, 2, 3, 1])
    separable = list[tuple[Linear, Linear]]()
    while True:
        mask = patterns.before(mask, "Slice", [0], [_END], [2], [1])
        if mask.kind == "Parameter":
            break
        pointwise = _convolution(x.expect("ReLU")[0], "Convolution", stride=1)
        depthwise = _convolution(pointwise.source, "GroupConvolution", stride=2)
        separable.insert(0, (depthwise, pointwise))
        x, own_mask = depthwise.source.expect("Multiply")
        require(patterns.before(own_mask, "Unsqueeze", [1, 3]) is mask, f'"{x.name}" has another mask')
    first = _convolution(x.expect("ReLU")[0], "Convolution", stride=2)
    patterns.expect_input(mask, "frame_mask")
    patterns.expect_input(patterns.before(first.source, "Unsqueeze", [1]), "features")
    return Subsampling(first, tuple(separable), output)


def _convolution(node: Node, kind: str, stride: int) -> Linear:
    """One that pads by half its size."""
    node, bias = patterns.with_constant(node, "Add")
    source, weights = node.expect(kind, auto_pad="explicit")
    found = patterns.weights_of(weights)
    sizes = found.integers.shape[3 if kind == "GroupConvolution" else 2 :]
    padding = ", ".join(str(size // 2) for size in sizes)
    strides = ", ".join(str(stride) for _ in sizes)
    ones = ", ".join("1" for _ in sizes)
    node.expect(kind, pads_begin=padding, pads_end=padding, strides=strides, dilations=ones)
    return Linear(source, found, bias)
