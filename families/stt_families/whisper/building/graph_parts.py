"""What our runtime computes around Whisper's graphs, as operators, for graphs that another runtime runs."""

import numpy as np
import onnx_ir as ir

from stt_families.building.onnx_builder import FLOAT, INT32, GraphBuilder
from stt_families.whisper.runners.decoder_state import MASKED
from stt_families.whisper.settings import WhisperSettings


def folded_positions(g: GraphBuilder, settings: WhisperSettings, length: ir.Value) -> tuple[ir.Value, ir.Value]:
    """`features.folded_positions` for a `length` [1] that is known only at run time: the positions and the key bias."""
    full = settings.encoder_positions
    folding = settings.folding
    if folding is None:
        return g.constant(np.arange(full, dtype=np.int32)), g.constant(np.zeros((1, 1, 1, full), np.float32))
    spread = folding.stand_ins - 1
    kept = g.op("Sub", length, folding.stand_ins)
    rest = g.op("Sub", full - 1, kept)
    offsets = g.op("Div", g.op("Mul", 2 * np.arange(spread, dtype=np.int64) + 1, rest), 2 * spread)
    own_positions = g.op("Range", 0, g.op("Squeeze", kept), 1)
    positions = g.op("Concat", own_positions, g.op("Add", kept, offsets), [full - 1], axis=0)
    weight = g.op("Log", g.op("Div", g.op("Cast", rest, to=FLOAT), float(spread)))
    weights = g.op("Expand", weight, [spread])
    bias = g.op("Concat", g.op("ConstantOfShape", kept), weights, np.zeros(1, np.float32), axis=0)
    return g.op("Cast", positions, to=INT32), g.op("Reshape", bias, [1, 1, 1, -1])


def step_inputs(g: GraphBuilder, tokens: ir.Value, held: ir.Value) -> dict[str, ir.Value]:
    """The decoder's inputs for new tokens [rows, count], after a cache of the length `held` [1]."""
    end = g.op("Squeeze", g.op("Add", held, g.op("Shape", tokens, start=1)))
    positions = g.op("Range", g.op("Squeeze", held), end, 1)
    is_later = g.op("Greater", g.op("Range", 0, end, 1), g.op("Unsqueeze", positions, [0, 1, 3]))
    return {
        "tokens": tokens,
        "token_positions": g.op("Cast", positions, to=INT32),
        "mask": g.op("Where", is_later, MASKED, 0.0),
    }
