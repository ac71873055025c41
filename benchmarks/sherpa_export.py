"""The usual kind of export for sherpa-onnx, one of the peers.

That kind has ONNX Runtime's dynamic INT8. Its Whisper keeps the zeros that sherpa-onnx appends to the features, has
caches of the full length, rules out no token, and leaves the output projection in float. With `int8_head` that is
quantised too, which makes a stronger peer. Both are made from our own ONNX export, and share what it computes early.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx_ir as ir

from stt_families.building.onnx_builder import FLOAT, INT32, INT64, GraphBuilder
from stt_families.parakeet.building.sherpa_layout import encoder_for_sherpa
from stt_families.whisper.building.graph_parts import step_inputs
from stt_passes.onnx.conversion import OnnxConversion
from stt_workflows.plugin import read_onnx, run_passes

_KINDS = ("key", "value")


def export_for_sherpa(name, folder, int8_head=False):
    from onnxruntime.quantization import quantize_dynamic

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        model = run_passes(name, [OnnxConversion()], Path(scratch))
        layout = model.family.sherpa_layout(model)
        parts = {graph.role: read_onnx(model, graph).graph for graph in model.manifest.graphs}
        if model.manifest.family == "whisper":
            graphs = {"encoder": _encoder(parts, model.settings), "decoder": _decoder(parts, model.settings)}
        else:  # without our rewrites for ONNX Runtime
            graphs = dict(layout.graphs) | {"encoder": encoder_for_sherpa(parts["conformer"], model.settings)}
        graphs["encoder"].metadata_props.update(layout.graphs["encoder"].metadata_props)
        for role, graph in graphs.items():
            in_float = Path(scratch, f"float_{role}.onnx")
            ir.save(graph, in_float, external_data=f"{in_float.name}.data")
            head = [node.name for node in graph.graph if "/head/MatMul" in node.name]
            options = {"op_types_to_quantize": ["MatMul"], "nodes_to_exclude": [] if int8_head else head}
            quantize_dynamic(in_float, folder / f"{role}.onnx", **options)
    lines = [f"{spelling} {token}\n" for token, spelling in layout.tokens.items()]
    (folder / "tokens.txt").write_text("".join(lines), "utf-8")


def _encoder(parts, settings):
    g = GraphBuilder("usual_encoder", 17)
    mel = g.input("mel", FLOAT, 1, settings.mel_bins, "frames")
    length = g.op("Div", g.op("Add", g.op("Shape", mel, start=2), 1), 2)
    positions = g.op("Cast", g.op("Range", 0, g.op("Squeeze", length), 1), to=INT32)
    cross = g.inline(parts["encoder"], {"features": mel, "positions": positions, "key_bias": _no_bias(g)})
    for kind in _KINDS:
        layers = [_merged(g, cross[f"cross_{kind}_{layer}"], settings) for layer in range(settings.decoder_layers)]
        g.output(f"cross_{kind}s", g.op("Concat", *layers, axis=0), len(layers), 1, "positions", settings.width)
    return g.model()


def _decoder(parts, settings):
    g = GraphBuilder("usual_decoder", 17)
    layers = settings.decoder_layers
    cache_shape = (layers, 1, settings.decoder_positions, settings.width)
    tokens = g.input("tokens", INT64, 1, "tokens")
    caches = {kind: g.input(f"past_{kind}s", FLOAT, *cache_shape) for kind in _KINDS}
    cross = {kind: g.input(f"cross_{kind}s", FLOAT, layers, 1, "positions", settings.width) for kind in _KINDS}
    offset = g.input("offset", INT64, 1)

    inputs = step_inputs(g, g.op("Cast", tokens, to=INT32), offset) | {"key_bias": _no_bias(g)}
    filled = {kind: g.op("Slice", caches[kind], [0], offset, [2]) for kind in _KINDS}
    for kind in _KINDS:
        for layer in range(layers):
            inputs[f"past_{kind}_{layer}"] = _by_head(g, g.op("Gather", filled[kind], layer), settings)
            inputs[f"cross_{kind}_{layer}"] = _by_head(g, g.op("Gather", cross[kind], layer), settings)
    step = g.inline(parts["decoder"], inputs)
    logits = g.inline(parts["head"], {"hidden": g.op("Squeeze", step["hidden"], [0])})["logits"]
    g.output("logits", g.op("Unsqueeze", logits, [0]), 1, "tokens", settings.vocabulary_size)
    end = g.op("Add", offset, g.op("Shape", tokens, start=1))
    for kind in _KINDS:
        new = g.op("Concat", *(_merged(g, step[f"new_{kind}_{layer}"], settings) for layer in range(layers)), axis=0)
        rest = g.op("Slice", caches[kind], end, [settings.decoder_positions], [2])
        g.output(f"present_{kind}s", g.op("Concat", filled[kind], new, rest, axis=2), *cache_shape)
    return g.model()


def _no_bias(g):
    return g.constant(np.zeros(1, np.float32))


def _by_head(g, x, settings):
    """From [1, length, width] to [1, heads, length, head size]."""
    return g.op("Transpose", g.op("Reshape", x, [0, 0, settings.heads, settings.head_size]), perm=[0, 2, 1, 3])


def _merged(g, x, settings):
    """From [1, heads, length, head size] to [1, 1, length, width]."""
    return g.op("Reshape", g.op("Transpose", x, perm=[0, 2, 1, 3]), [1, 1, -1, settings.width])
