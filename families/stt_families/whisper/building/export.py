"""Whisper's forward pass as three graphs: encoder, decoder step and output projection ("head").

The encoder gives the cross-attention keys and values. The decoder reads a cache that its caller owns, and
gives only the new tokens' entries. Positions and the key bias are inputs, which is all that folding needs.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
import transformers

from stt_families.building.checkpoints import load_checkpoint, weights_of
from stt_families.building.onnx_builder import FLOAT, INT32
from stt_families.building.onnx_layers import Layers
from stt_families.whisper.building.checkpoint import load_tokenizer
from stt_families.whisper.building.pytorch import feature_extractor
from stt_families.whisper.settings import MEL_FILTERS_FILE, TOKENIZER_FILE, WhisperSettings
from stt_workflows.plugin import Model, PassContext, save_onnx


def export(model: Model[WhisperSettings], context: PassContext, opset: int) -> Model:
    settings = model.settings
    checkpoint = load_checkpoint(transformers.WhisperForConditionalGeneration, model.folder)
    context.asset(TOKENIZER_FILE).write_bytes(load_tokenizer(model.folder).to_str().encode())
    mel_filters = feature_extractor(settings).mel_filters.T
    np.save(context.asset(MEL_FILTERS_FILE), np.ascontiguousarray(mel_filters, np.float32))
    graphs = []
    for role, build in (("encoder", _encoder), ("decoder", _decoder), ("head", _head)):
        layers = Layers(role, opset, weights_of(checkpoint))
        build(layers, settings, checkpoint.config)
        graphs.append(save_onnx(layers.model(), context.output, role))
    return model.changed(graphs=tuple(graphs))


def _encoder(g: Layers, settings: WhisperSettings, config: Any) -> None:
    features = g.input("features", FLOAT, "rows", settings.mel_bins, "frames")
    positions = g.input("positions", INT32, "positions")
    key_bias = g.input("key_bias", FLOAT, 1, 1, 1, "positions")
    x = g.gelu(g.convolution(features, "model.encoder.conv1", pads=[1, 1]))
    x = g.gelu(g.convolution(x, "model.encoder.conv2", pads=[1, 1], strides=[2]))
    embedding = g.op("Gather", g.weight("model.encoder.embed_positions.weight"), positions)
    x = g.op("Add", g.op("Transpose", x, perm=[0, 2, 1]), embedding)  # [rows, positions, width]
    heads = config.encoder_attention_heads
    for index in range(config.encoder_layers):
        layer = f"model.encoder.layers.{index}"
        name = f"{layer}.self_attn"
        normed = g.layer_norm(x, f"{layer}.self_attn_layer_norm")
        key, value = g.keys_and_values(normed, name, heads)
        x = g.op("Add", x, g.attend(g.query(normed, name, heads), key, value, key_bias, name, heads))
        x = _with_feed_forward(g, x, layer)
    x = g.layer_norm(x, "model.encoder.layer_norm")
    for index in range(settings.decoder_layers):
        cross = g.keys_and_values(x, f"model.decoder.layers.{index}.encoder_attn", settings.heads)
        for kind, value in zip(("key", "value"), cross, strict=True):
            g.output(f"cross_{kind}_{index}", value, "rows", settings.heads, "positions", settings.head_size)


def _decoder(g: Layers, settings: WhisperSettings, config: Any) -> None:
    heads = settings.heads
    tokens = g.input("tokens", INT32, "rows", "tokens")
    positions = g.input("token_positions", INT32, "tokens")
    mask = g.input("mask", FLOAT, 1, 1, "tokens", "keys")  # the cache's slots, then the new tokens
    key_bias = g.input("key_bias", FLOAT, "rows", 1, 1, "positions")
    embedded = g.op("Gather", g.weight("model.decoder.embed_tokens.weight"), tokens)
    x = g.op("Add", embedded, g.op("Gather", g.weight("model.decoder.embed_positions.weight"), positions))
    for index in range(settings.decoder_layers):
        layer = f"model.decoder.layers.{index}"
        name = f"{layer}.self_attn"
        normed = g.layer_norm(x, f"{layer}.self_attn_layer_norm")
        own = []
        cross = []
        for kind, new in zip(("key", "value"), g.keys_and_values(normed, name, heads), strict=True):
            past = g.input(f"past_{kind}_{index}", FLOAT, "rows", heads, "slots", settings.head_size)
            own.append(g.op("Concat", past, new, axis=2))
            cross.append(g.input(f"cross_{kind}_{index}", FLOAT, "rows", heads, "positions", settings.head_size))
            g.output(f"new_{kind}_{index}", new, "rows", heads, "tokens", settings.head_size)
        x = g.op("Add", x, g.attend(g.query(normed, name, heads), own[0], own[1], mask, name, heads))

        name = f"{layer}.encoder_attn"
        query = g.query(g.layer_norm(x, f"{layer}.encoder_attn_layer_norm"), name, heads)
        if any(layer_index == index for layer_index, _ in settings.alignment_heads):
            g.output(f"query_{index}", query, "rows", "tokens", settings.width)
        x = g.op("Add", x, g.attend(query, cross[0], cross[1], key_bias, name, heads))
        x = _with_feed_forward(g, x, layer)
    g.output("hidden", g.layer_norm(x, "model.decoder.layer_norm"), "rows", "tokens", settings.width)


def _head(g: Layers, settings: WhisperSettings, config: Any) -> None:
    hidden = g.input("hidden", FLOAT, "rows", settings.width)
    g.output("logits", g.linear(hidden, "proj_out"), "rows", settings.vocabulary_size)


def _with_feed_forward(g: Layers, x: ir.Value, layer: str) -> ir.Value:
    normed = g.layer_norm(x, f"{layer}.final_layer_norm")
    return g.op("Add", x, g.feed_forward(normed, f"{layer}.fc1", f"{layer}.fc2"))
