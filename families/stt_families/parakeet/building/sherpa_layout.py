"""Puts Parakeet's three graphs behind the inputs and outputs of sherpa-onnx's `nemo_transducer`."""

import numpy as np
import onnx_ir as ir

from stt_families.building.onnx_builder import FLOAT, INT32, INT64, GraphBuilder
from stt_families.parakeet.building.ort_rewrites import rewrite_for_onnxruntime
from stt_families.parakeet.settings import CONFORMER, JOINT, PREDICTOR, ParakeetSettings, TransducerSettings
from stt_families.sherpa.building.conversion import SherpaLayout
from stt_workflows.plugin import InputError, Model, read_onnx

_RULED_OUT = -1e30
_WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
_INSTEAD = "Use parakeet_cpu.json or parakeet_onnx_int8.json."


def sherpa_layout(model: Model[ParakeetSettings]) -> SherpaLayout:
    settings = model.settings
    transducer = _checked_transducer(settings)
    parts = {graph.role: read_onnx(model, graph) for graph in model.manifest.graphs}
    rewrite_for_onnxruntime(parts[CONFORMER])
    encoder = encoder_for_sherpa(parts[CONFORMER].graph, settings)
    encoder.metadata_props.update(_metadata(settings, transducer))
    graphs = {
        "encoder": encoder,
        "decoder": _decoder(parts[PREDICTOR].graph, transducer),
        "joiner": _joiner(parts[JOINT].graph, settings, transducer),
    }
    spellings = {token: label.replace(" ", _WORD_START) or f"<{token}>" for token, label in enumerate(settings.labels)}
    return SherpaLayout(graphs, spellings | {transducer.blank: "<blk>"})


def _checked_transducer(settings: ParakeetSettings) -> TransducerSettings:
    transducer = settings.transducer
    if transducer is None:
        raise InputError(f"this Parakeet has a CTC head, and the layout for sherpa-onnx is a transducer's. {_INSTEAD}")
    if transducer.blank != len(settings.labels) - 1:
        raise InputError(f"sherpa-onnx takes the last token for the blank, and blank_token_id is another. {_INSTEAD}")
    if transducer.durations != tuple(range(len(transducer.durations))):
        raise InputError(f"sherpa-onnx takes only durations that count up from 0, and these have gaps. {_INSTEAD}")
    features = settings.features
    if (features.fft_size, features.window_size, features.hop, features.preemphasis) != (512, 400, 160, 0.97):
        raise InputError(
            "sherpa-onnx computes Parakeet's usual features, and this checkpoint has another n_fft, win_length, "
            f"hop_length or preemphasis. {_INSTEAD}"
        )
    return transducer


def encoder_for_sherpa(conformer: ir.Graph, settings: ParakeetSettings) -> ir.Model:
    g = GraphBuilder("sherpa_encoder", conformer.opset_imports[""])
    features = g.input("audio_signal", FLOAT, "rows", settings.features.mel_bins, "frames")
    lengths = g.input("length", INT64, "rows")

    def positions_in(frames: ir.Value) -> ir.Value:
        return g.op("Div", g.op("Add", frames, settings.subsampling - 1), settings.subsampling)

    frames = g.op("Squeeze", g.op("Shape", features, start=2))
    is_real = g.op("Less", g.op("Range", 0, frames, 1), g.op("Unsqueeze", lengths, [1]))
    middle = settings.most_positions
    distances = g.op("Range", g.op("Sub", middle, positions_in(frames)), g.op("Add", middle, positions_in(frames)), 1)
    # An app may pass more audio than the table of distances covers. Those beyond it then count as its longest.
    within_table = g.op("Clip", distances, 0, 2 * middle - 1)
    inputs = {
        "features": g.op("Transpose", features, perm=[0, 2, 1]),
        "frame_mask": g.op("Cast", is_real, to=FLOAT),
        "distances": g.op("Cast", within_table, to=INT32),
    }
    encoded = g.inline(conformer, inputs)["encoded"]
    g.output("outputs", g.op("Transpose", encoded, perm=[0, 2, 1]), "rows", "width", "positions")
    g.output("encoded_lengths", positions_in(lengths), "rows", dtype=INT64)
    return g.model()


def _decoder(predictor: ir.Graph, transducer: TransducerSettings) -> ir.Model:
    """sherpa-onnx keeps two states, and never reads them. So each holds half of our one."""
    g = GraphBuilder("sherpa_decoder", predictor.opset_imports[""])
    half = transducer.state_size // 2
    tokens = g.input("targets", INT32, "rows", 1)
    lengths = g.input("target_length", INT32, "rows")
    halves = [g.input(f"state_{number}", FLOAT, 1, "rows", half) for number in (1, 2)]
    state = g.op("Squeeze", g.op("Concat", *halves, axis=2), [0])
    step = g.inline(predictor, {"tokens": g.op("Squeeze", tokens, [1]), "state": state})
    g.output("outputs", g.op("Unsqueeze", step["predicted"], [2]), "rows", "width", 1)
    g.output("prednet_lengths", lengths, "rows", dtype=INT32)
    new_state = g.op("Unsqueeze", step["new_state"], [0])
    g.output("new_state_1", g.op("Slice", new_state, [0], [half], [2]), 1, "rows", half)
    g.output("new_state_2", g.op("Slice", new_state, [half], [2 * half], [2]), 1, "rows", half)
    return g.model()


def _joiner(joint: ir.Graph, settings: ParakeetSettings, transducer: TransducerSettings) -> ir.Model:
    g = GraphBuilder("sherpa_joiner", joint.opset_imports[""])
    encoded = g.input("encoder_outputs", FLOAT, "rows", "width", 1)
    predicted = g.input("decoder_outputs", FLOAT, "rows", "width", 1)
    inputs = {"encoded": g.op("Squeeze", encoded, [2]), "predicted": g.op("Squeeze", predicted, [2])}
    logits = g.inline(joint, inputs)["logits"]

    # sherpa-onnx would write a special token, such as the one for an unknown character, into the text.
    special = [token for token, label in enumerate(settings.labels) if not label and token != transducer.blank]
    bias = np.zeros(len(settings.labels) + len(transducer.durations), np.float32)
    bias[[*special, *transducer.suppressed]] = _RULED_OUT
    g.output("outputs", g.op("Unsqueeze", g.op("Add", logits, bias), [1, 2]), "rows", 1, 1, len(bias))
    return g.model()


def _metadata(settings: ParakeetSettings, transducer: TransducerSettings) -> dict[str, str]:
    values = {
        "model_type": "EncDecRNNTBPEModel",
        "url": "tdt",  # sherpa-onnx reads durations only where this holds "tdt"
        "vocab_size": len(settings.labels) - 1,  # without the blank
        "feat_dim": settings.features.mel_bins,
        "normalize_type": "per_feature",
        "subsampling_factor": settings.subsampling,
        "pred_rnn_layers": 1,
        "pred_hidden": transducer.state_size // 2,
    }
    return {key: str(value) for key, value in values.items()}
