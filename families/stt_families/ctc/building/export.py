"""The forward pass of wav2vec2, HuBERT and WavLM, as one graph that padding does not disturb.

Padded frames are zeroed before the positional convolution and masked in attention. The base layout's
GroupNorm averages over time, so its scale and shift are inputs, which the host takes over the real samples.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
import torch
import transformers

from stt_families.building.checkpoints import load_checkpoint, weights_of
from stt_families.building.onnx_builder import FLOAT
from stt_families.building.onnx_layers import Layers
from stt_families.ctc.building.checkpoint import has_language_model
from stt_families.ctc.settings import GROUP_NORM_FILE, CtcSettings
from stt_workflows.plugin import Model, PassContext, save_onnx

_MASKED = -1e4  # inside the range of an NPU's fp16
_FIRST = "feature_extractor.conv_layers.0"


def export(model: Model[CtcSettings], context: PassContext, opset: int) -> Model:
    transformers.logging.set_verbosity_error()  # it warns of a weight that only training uses
    checkpoint = load_checkpoint(transformers.AutoModelForCTC, model.folder)
    config = checkpoint.config
    body = checkpoint.base_model
    if has_language_model(model.folder):
        context.warnings.append(
            "The checkpoint's language_model is not used, by the package or by the original that it is compared with. "
            "Both decode greedily, so expect more errors than with it."
        )
    weights = {
        name.removeprefix(f"{checkpoint.base_model_prefix}."): each for name, each in weights_of(checkpoint).items()
    }
    weights["encoder.pos_conv_embed.conv.weight"] = body.encoder.pos_conv_embed.conv.weight.detach().numpy()
    has_group_norm = config.feat_extract_norm == "group"
    if has_group_norm:
        weights.pop(f"{_FIRST}.conv.bias", None)  # the normalisation takes it out again
        norm: dict[str, Any] = {part: weights[f"{_FIRST}.layer_norm.{part}"] for part in ("weight", "bias")}
        kernel = weights[f"{_FIRST}.conv.weight"][:, 0]
        np.savez(context.asset(GROUP_NORM_FILE), kernel=kernel, stride=config.conv_stride[0], **norm)

    g = Layers("acoustic", opset, weights)
    samples = g.input("samples", FLOAT, 1, "samples")
    frame_mask = g.input("frame_mask", FLOAT, 1, "frames")
    x = _convolutions(g, g.op("Unsqueeze", samples, [1]), config)
    if "feature_projection.layer_norm.weight" in weights:
        x = g.layer_norm(x, "feature_projection.layer_norm", config.layer_norm_eps)
    x = g.op("Mul", g.linear(x, "feature_projection.projection"), g.op("Unsqueeze", frame_mask, [2]))
    x = _transformer(g, x, frame_mask, config, body)
    g.output("logits", g.linear(x, "lm_head"), 1, "frames", config.vocab_size)
    graph = save_onnx(g.model(), context.output, "acoustic")
    return model.changed(graphs=(graph,), settings=model.settings.changed(group_norm=has_group_norm))


def _convolutions(g: Layers, x: ir.Value, config: Any) -> ir.Value:
    """[1, 1, samples] to [1, frames, channels]."""
    for index, stride in enumerate(config.conv_stride):
        layer = f"feature_extractor.conv_layers.{index}"
        x = g.convolution(x, f"{layer}.conv", strides=[stride])
        if config.feat_extract_norm == "layer":
            x = _transposed(g, g.layer_norm(_transposed(g, x), f"{layer}.layer_norm"))
        elif index == 0:
            scale, shift = (g.input(name, FLOAT, 1, config.conv_dim[0], 1) for name in ("norm_scale", "norm_shift"))
            x = g.op("Add", g.op("Mul", x, scale), shift)
        x = g.gelu(x)
    return _transposed(g, x)


def _transformer(g: Layers, x: ir.Value, frame_mask: ir.Value, config: Any, body: Any) -> ir.Value:
    size = config.num_conv_pos_embeddings
    heads = config.num_attention_heads
    epsilon = config.layer_norm_eps
    norm_first = config.do_stable_layer_norm
    pads = [size // 2, (size - 1) // 2]
    placed = g.convolution(
        _transposed(g, x), "encoder.pos_conv_embed.conv", pads=pads, group=config.num_conv_pos_embedding_groups
    )
    x = g.op("Add", x, _transposed(g, g.gelu(placed)))
    if not norm_first:
        x = g.layer_norm(x, "encoder.layer_norm", epsilon)
    mask = g.op("Unsqueeze", g.op("Mul", g.op("Sub", 1.0, frame_mask), _MASKED), [1, 2])
    distances = _relative_positions(g, frame_mask, config, body) if config.model_type == "wavlm" else None
    for index in range(config.num_hidden_layers):
        layer = f"encoder.layers.{index}"
        name = f"{layer}.attention"
        dense = [f"{layer}.feed_forward.{part}_dense" for part in ("intermediate", "output")]
        seen = g.layer_norm(x, f"{layer}.layer_norm", epsilon) if norm_first else x
        bias = mask if distances is None else g.op("Add", g.op("Mul", _gate(g, seen, name, config), distances), mask)
        x = g.op(
            "Add", x, g.attend(g.query(seen, name, heads), *g.keys_and_values(seen, name, heads), bias, name, heads)
        )
        if norm_first:
            x = g.op("Add", x, g.feed_forward(g.layer_norm(x, f"{layer}.final_layer_norm", epsilon), *dense))
            x = _with_adapter(g, x, f"{layer}.adapter_layer")
        else:
            x = g.layer_norm(x, f"{layer}.layer_norm", epsilon)
            x = g.layer_norm(g.op("Add", x, g.feed_forward(x, *dense)), f"{layer}.final_layer_norm", epsilon)
    return g.layer_norm(x, "encoder.layer_norm", epsilon) if norm_first else x


def _with_adapter(g: Layers, x: ir.Value, name: str) -> ir.Value:
    """MMS's small layer for one language."""
    if f"{name}.norm.weight" not in g.weights:
        return x
    narrow = g.op("Relu", g.linear(g.layer_norm(x, f"{name}.norm"), f"{name}.linear_1"))
    return g.op("Add", x, g.linear(narrow, f"{name}.linear_2"))


def _relative_positions(g: Layers, frame_mask: ir.Value, config: Any, body: Any) -> ir.Value:
    """WavLM's bias for the distance between two frames, [1, heads, frames, frames]."""
    attention = body.encoder.layers[0].attention
    reach = config.max_bucket_distance
    buckets = attention._relative_positions_bucket(torch.arange(-reach, reach + 1)).numpy()
    table = g.weights["encoder.layers.0.attention.rel_attn_embed.weight"][buckets].T[None]  # [1, heads, distances]
    frames = g.op("Range", 0, g.op("Squeeze", g.op("Shape", frame_mask, start=1)), 1)
    distance = g.op("Min", g.op("Max", g.op("Sub", frames, g.op("Unsqueeze", frames, [1])), -reach), reach)
    return g.op("Gather", table, g.op("Add", distance, reach), axis=2)


def _gate(g: Layers, x: ir.Value, name: str, config: Any) -> ir.Value:
    """How much of that bias each query takes, [1, heads, frames, 1]."""
    weight, bias = (g.weights[f"{name}.gru_rel_pos_linear.{part}"] for part in ("weight", "bias"))
    by_head = g.split_heads(x, config.num_attention_heads, config.hidden_size)
    halves = (slice(0, 4), slice(4, 8))
    sums = [(weight[half].sum(axis=0)[:, None], bias[half].sum(keepdims=True)) for half in halves]
    first, second = (g.op("Sigmoid", g.op("Add", g.op("MatMul", by_head, column), shift)) for column, shift in sums)
    return g.op(
        "Add", g.op("Mul", first, g.op("Sub", g.op("Mul", second, g.weight(f"{name}.gru_rel_pos_const")), 1.0)), 2.0
    )


def _transposed(g: Layers, x: ir.Value) -> ir.Value:
    return g.op("Transpose", x, perm=[0, 2, 1])
