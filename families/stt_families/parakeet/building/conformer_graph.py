"""The FastConformer encoder, as a graph that padding does not disturb.

Padded frames are zeroed before every convolution that looks at its neighbours, and masked in attention.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from stt_families.building.onnx_builder import FLOAT, INT32
from stt_families.building.onnx_layers import Layers
from stt_families.parakeet.settings import CONFORMER, ParakeetSettings
from stt_workflows.plugin import track

_MASKED = -1e4  # inside the range of an NPU's fp16
_EPSILON = 1e-5
_END = np.iinfo(np.int32).max


@dataclass(frozen=True)
class _Positions:
    """What every block needs to know of the sequence."""

    mask: ir.Value  # [1, 1, positions]
    key_bias: ir.Value  # [1, 1, 1, positions]
    count: ir.Value  # [1]
    distances: ir.Value  # [2 * positions]: rows of `sinusoids`
    sinusoids: NDArray[np.float32]


class ConformerGraph(Layers):
    def __init__(self, opset: int, weights: Mapping[str, Any], config: Mapping[str, Any]) -> None:
        super().__init__(CONFORMER, opset, weights)
        self._config = config
        self._width = config["hidden_size"]
        self._heads = config["num_attention_heads"]

    def build(self, settings: ParakeetSettings) -> ir.Model:
        features = self.input("features", FLOAT, 1, "frames", settings.features.mel_bins)
        x, mask = self._subsampled(features, self.input("frame_mask", FLOAT, 1, "frames"), settings.subsampling)
        positions = _Positions(
            mask=self.op("Unsqueeze", mask, [1]),
            key_bias=self.op("Unsqueeze", self.op("Mul", self.op("Sub", 1.0, mask), _MASKED), [1, 2]),
            count=self.op("Shape", mask, start=1),
            distances=self.input("distances", INT32, "distances"),
            sinusoids=_sinusoids(settings.most_positions, self._width),
        )
        for index in track(range(self._config["num_hidden_layers"]), "Exporting", "layer"):
            is_shrunk = self._config["scale_input"] and not index
            x = self._block(x, f"encoder.layers.{index}", positions, self._width**-0.5 if is_shrunk else 1)
        head = "encoder_projector" if settings.transducer else "ctc_head"
        self.output("encoded", self.linear(x, head), 1, "positions", len(self.weights[f"{head}.bias"]))
        return self.model()

    def _subsampled(self, features: ir.Value, mask: ir.Value, factor: int) -> tuple[ir.Value, ir.Value]:
        """[1, positions, width], and its mask."""
        name = "encoder.subsampling"
        x = self.op("Unsqueeze", features, [1])
        channels, _, size, _ = self.weights[f"{name}.layers.0.weight"].shape
        halving = {"strides": [2, 2], "pads": [(size - 1) // 2] * 4}
        for level in range(factor.bit_length() - 1):
            if level:
                x = self.op("Mul", x, self.op("Unsqueeze", mask, [1, 3]))
                x = self.convolution(x, f"{name}.layers.{3 * level - 1}", group=channels, **halving)
            x = self.op("Relu", self.convolution(x, f"{name}.layers.{3 * level}", **({} if level else halving)))
            mask = self.op("Slice", mask, [0], [_END], [1], [2])
        weight = self.weights[f"{name}.linear.weight"].reshape(self._width, channels, -1).swapaxes(1, 2)
        x = self.op("Reshape", self.op("Transpose", x, perm=[0, 2, 3, 1]), [0, 0, weight[0].size])
        return self.affine(x, f"{name}.linear", weight, self.weights[f"{name}.linear.bias"]), mask

    def _block(self, x: ir.Value, name: str, positions: _Positions, scale: float) -> ir.Value:
        """The running sum is `scale` times the checkpoint's, which its normalisations hide.

        That stands in for scaling up the encoder's input, which would take parakeet-ctc far beyond fp16.
        """

        def normed(x: ir.Value, part: str) -> ir.Value:
            return self.layer_norm(x, f"{name}.norm_{part}", _EPSILON * scale**2)

        def added(x: ir.Value, branch: ir.Value, last_layer: str, share: float = 1) -> ir.Value:
            return self.op("Add", x, self.linear(branch, f"{name}.{last_layer}", scale * share))

        def fed_forward(x: ir.Value, part: str) -> ir.Value:
            return added(x, self._silu(self.linear(normed(x, part), f"{name}.{part}.linear1")), f"{part}.linear2", 0.5)

        x = fed_forward(x, "feed_forward1")
        x = added(x, self._attention(normed(x, "self_att"), name, positions), "self_attn.o_proj")
        x = added(x, self._convolution_module(normed(x, "conv"), name, positions), "conv.pointwise_conv2")
        return normed(fed_forward(x, "feed_forward2"), "out")

    def _attention(self, x: ir.Value, block: str, positions: _Positions) -> ir.Value:
        """The scale and the content bias are folded into the queries, and the distances are projected beforehand."""
        name = f"{block}.self_attn"
        heads = self._heads
        width = self._width
        scale = np.float32((width // heads) ** -0.5)
        for_content, for_distance = (self.weights[f"{name}.bias_{part}"].reshape(1, heads, 1, -1) for part in "uv")
        bias = for_content.ravel() + self.weights.get(f"{name}.q_proj.bias", 0)
        projected = self.affine(x, f"{name}.q_proj", self.weights[f"{name}.q_proj.weight"] * scale, bias * scale)
        query = self.split_heads(projected, heads, width)
        key, value = self.keys_and_values(x, name, heads)

        table = self.constant(positions.sinusoids @ self.weights[f"{name}.relative_k_proj.weight"].T, f"{name}.table")
        distances = self.op("Reshape", self.op("Gather", table, positions.distances), [1, -1, heads, width // heads])
        shifted_query = self.op("Add", query, (for_distance - for_content) * scale)
        by_distance = self.op("MatMul", shifted_query, self.op("Transpose", distances, perm=[0, 2, 3, 1]))
        bias_of_pairs = self.op("Add", self._by_key(by_distance, positions.count), positions.key_bias)
        return self.mix(query, key, value, bias_of_pairs, width)

    def _by_key(self, scores: ir.Value, count: ir.Value) -> ir.Value:
        """[queries, distances] to [queries, keys]: rows that are one shorter move each query's scores by one."""
        turned = self.op("Reshape", scores, self.op("Concat", [0, 0, -1], count, axis=0))
        shorter = self.op("Slice", turned, [1], [_END], [2])
        skewed = self.op("Reshape", shorter, self.op("Concat", [0, 0], count, [-1], axis=0))
        return self.op("Slice", skewed, [0], count, [3])

    def _convolution_module(self, x: ir.Value, block: str, positions: _Positions) -> ir.Value:
        name = f"{block}.conv"
        weights = self.weights
        width = self._width
        both = weights[f"{name}.pointwise_conv1.weight"], weights.get(f"{name}.pointwise_conv1.bias")
        value, gate = (
            self.affine(x, f"{name}.{part}", *(None if each is None else each[rows] for each in both))
            for part, rows in (("value", slice(width)), ("gate", slice(width, None)))
        )
        x = self.op("Transpose", self.op("Mul", value, self.op("Sigmoid", gate)), perm=[0, 2, 1])
        x = self.op("Mul", x, positions.mask)  # after the Transpose, or NNCF calibrates the channels on the wrong axis

        gain = weights[f"{name}.norm.weight"] / np.sqrt(weights[f"{name}.norm.running_var"] + _EPSILON)
        centred = weights.get(f"{name}.depthwise_conv.bias", 0) - weights[f"{name}.norm.running_mean"]
        kernel = weights[f"{name}.depthwise_conv.weight"] * gain[:, None, None]
        operands = (self.constant(kernel, f"{name}.depthwise"), centred * gain + weights[f"{name}.norm.bias"])
        pads = [kernel.shape[-1] // 2] * 2
        x = self.op("Conv", x, *operands, group=width, pads=pads)
        return self._silu(self.op("Transpose", x, perm=[0, 2, 1]))

    def _silu(self, x: ir.Value) -> ir.Value:
        return self.op("Mul", x, self.op("Sigmoid", x))


def _sinusoids(reach: int, width: int) -> NDArray[np.float32]:
    """[2 * reach, width], for a key from `reach` positions before its query to one less after it."""
    distances = np.arange(reach, -reach, -1)
    frequencies = 10_000 ** -(np.arange(0, width, 2) / width)
    angles = distances[:, None] * frequencies
    return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(2 * reach, width).astype(np.float32)
