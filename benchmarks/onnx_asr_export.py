"""Parakeet for onnx-asr, one of the peers.

It gets our own ONNX export behind the inputs that it expects. So it has the export's gains too: distances that are
projected beforehand, and pointwise convolutions that ONNX Runtime can quantise as MatMuls.
"""

import json
import tempfile
from pathlib import Path

import onnx_ir as ir

from stt_families.building.onnx_builder import FLOAT, INT32, INT64, GraphBuilder
from stt_passes.onnx.conversion import OnnxConversion
from stt_workflows.plugin import read_onnx, run_passes


def export_for_onnx_asr(name, folder):
    from onnxruntime.quantization import quantize_dynamic

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        model = run_passes(name, [OnnxConversion()], Path(scratch))
        graphs = {graph.role: read_onnx(model, graph).graph for graph in model.manifest.graphs}
        for stem, make in (("encoder-model", _encoder), ("decoder_joint-model", _decoder_joint)):
            ir.save(make(graphs, model.settings), folder / f"{stem}.onnx", external_data=f"{stem}.onnx.data")
            files = (folder / f"{stem}.onnx", folder / f"{stem}.int8.onnx")
            quantize_dynamic(*files, op_types_to_quantize=["MatMul"], per_channel=True)
    settings = model.settings
    pieces = [label.replace(" ", "\u2581") or "<unk>" for label in settings.labels]
    pieces[settings.transducer.blank] = "<blk>"
    (folder / "vocab.txt").write_text("".join(f"{piece} {index}\n" for index, piece in enumerate(pieces)), "utf-8")
    config = {"features_size": settings.features.mel_bins, "subsampling_factor": settings.subsampling}
    (folder / "config.json").write_text(json.dumps(config), "utf-8")


def _encoder(graphs, settings):
    g = GraphBuilder("encoder", 17)
    signal, length = (
        g.input("audio_signal", FLOAT, 1, settings.features.mel_bins, "frames"),
        g.input("length", INT64, 1),
    )

    def positions(frames):
        return g.op("Div", g.op("Add", frames, settings.subsampling - 1), settings.subsampling)

    frames = g.op("Squeeze", g.op("Shape", signal, start=2))
    reach = [g.op(kind, settings.most_positions, positions(frames)) for kind in ("Sub", "Add")]
    mask = g.op("Cast", g.op("Less", g.op("Range", 0, frames, 1), length), to=FLOAT)
    inputs = {
        "features": g.op("Transpose", signal, perm=[0, 2, 1]),
        "frame_mask": g.op("Unsqueeze", mask, [0]),
        "distances": g.op("Cast", g.op("Range", *reach, 1), to=INT32),
    }
    encoded = g.inline(graphs["conformer"], inputs)["encoded"]
    g.output("outputs", g.op("Transpose", encoded, perm=[0, 2, 1]), 1, "width", "positions")
    g.output("encoded_lengths", positions(length), 1, dtype=INT64)
    return g.model()


def _decoder_joint(graphs, settings):
    """Our one state goes through its first, and its second is handed back unused."""
    g, size = GraphBuilder("decoder_joint", 17), settings.transducer.state_size
    encoded, targets = g.input("encoder_outputs", FLOAT, 1, "width", 1), g.input("targets", INT32, 1, 1)
    g.input("target_length", INT32, 1)
    state, unused = g.input("input_states_1", FLOAT, 1, 1, size), g.input("input_states_2", FLOAT, 1, 1, 1)
    step = g.inline(
        graphs["predictor"], {"tokens": g.op("Squeeze", targets, [0]), "state": g.op("Squeeze", state, [0])}
    )
    joint = g.inline(graphs["joint"], {"encoded": g.op("Squeeze", encoded, [2]), "predicted": step["predicted"]})
    g.output("outputs", joint["logits"], 1, "outputs")
    g.output("output_states_1", g.op("Unsqueeze", step["new_state"], [0]), 1, 1, size)
    g.output("output_states_2", unused, 1, 1, 1)
    return g.model()
