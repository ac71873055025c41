"""Whisper's front end and tokenizer as ONNX operators."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from stt_families.building.onnx_builder import FLOAT, INT64, GraphBuilder
from stt_families.whisper.byte_pairs import SPELLING
from stt_families.whisper.features import DYNAMIC_RANGE, POWER_FLOOR
from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import RATE

EXTENSIONS = "ai.onnx.contrib"
_DECODER_LIMIT = 480_000


def decoded_audio(g: GraphBuilder) -> tuple[ir.Value, ir.Value]:
    """The samples, and how many the file holds, as [1]."""
    stream = g.input("audio_stream", ir.DataType.UINT8, 1, "bytes")
    samples = _decoded(g, stream, RATE)
    length = g.op("Shape", samples, start=1)
    # AudioDecoder silently stops at 480,000 samples. At half the rate that is a minute, which shows any excess.
    full = GraphBuilder("decoder_is_full", 17)
    short = GraphBuilder("decoder_has_room", 17)
    halved = full.op("Shape", _decoded(full, stream, RATE // 2), start=1)
    full.output("length_if_full", full.op("Mul", full.op("Sub", halved, 1), 2), 1, dtype=INT64)  # it may round up
    short.output("length_otherwise", length, 1, dtype=INT64)
    is_full = g.op("GreaterOrEqual", length, _DECODER_LIMIT)
    return samples, g.op("If", is_full, then_branch=full.graph, else_branch=short.graph)


def _decoded(g: GraphBuilder, stream: ir.Value, rate: int) -> ir.Value:
    (samples,) = g.node("AudioDecoder", [stream], {"downsampling_rate": rate, "stereo_to_mono": 1}, EXTENSIONS).outputs
    samples.dtype = FLOAT
    samples.shape = ir.Shape([1, f"samples_at_{rate}"])
    return samples


def log_mel(
    g: GraphBuilder, samples: ir.Value, whole_length: ir.Value, settings: WhisperSettings, mel_filters: NDArray[Any]
) -> ir.Value:
    """From [1, samples] to [1, mel bins, frames], padded only as far as the model needs."""
    length = _within_window(g, g.op("Shape", samples, start=1), whole_length, settings)
    positions: ir.Value | list[int] = [settings.encoder_positions]
    folding = settings.folding
    if folding:
        filled = g.op("Div", g.op("Add", length, settings.samples_per_position - 1), settings.samples_per_position)
        positions = g.op("Min", g.op("Add", filled, folding.margin + folding.stand_ins), positions)
    missing = g.op("Sub", g.op("Mul", positions, settings.samples_per_position), length)
    padded = g.op("Pad", samples, g.op("Concat", [0, 0, 0], missing, axis=0))
    size = settings.fft_size
    # The right edge gets a hop less than the left, which leaves out the frame that Whisper drops.
    centred = g.op("Pad", padded, [0, size // 2, 0, size // 2 - settings.hop], mode="reflect")

    # A convolution with the Fourier basis is ten times as fast as ONNX's STFT.
    angles = 2 * np.pi * np.outer(np.arange(size // 2 + 1), np.arange(size)) / size
    basis = np.concatenate([np.cos(angles), np.sin(angles)]) * np.hanning(size + 1)[:-1]
    parts = g.op("Conv", g.op("Unsqueeze", centred, [1]), basis[:, None].astype(np.float32), strides=[settings.hop])
    mel = g.op("MatMul", np.tile(mel_filters, 2), g.op("Mul", parts, parts))
    logs = g.op("Div", g.op("Log", g.op("Max", mel, POWER_FLOOR)), math.log(10))
    floored = g.op("Max", logs, g.op("Sub", g.op("ReduceMax", logs), DYNAMIC_RANGE))
    return g.op("Div", g.op("Add", floored, 4.0), 4.0)


def _within_window(g: GraphBuilder, length: ir.Value, whole_length: ir.Value, settings: WhisperSettings) -> ir.Value:
    """ONNX has no assertion, but a failing node's name is in the error, so the name is the message."""
    window = settings.samples_held(settings.encoder_positions)
    check = g.node("Gather", [length, g.op("Cast", g.op("Greater", whole_length, window), to=INT64)], {})
    check.name = (
        f"The audio is longer than {window / RATE:g} seconds, the most that this file takes at once. "
        "Cut it at pauses, or use stt_workflows.load(), which takes any length"
    )
    return check.outputs[0]


def detokenised(g: GraphBuilder, sequences: ir.Value, settings: WhisperSettings, tokenizer_file: Path) -> ir.Value:
    """The best sequence's text, without special tokens."""
    tokenizer = json.loads(tokenizer_file.read_text("utf-8"))
    end = settings.tokens.end
    vocabulary = tokenizer["model"]["vocab"]
    by_index = sorted(vocabulary.items(), key=lambda pair: pair[1])
    pieces = [piece for piece, index in by_index if index < end]
    best = g.op("Cast", g.op("Gather", sequences, 0, axis=1), to=INT64)
    places = g.op("Min", best, end)
    added = {each["id"]: each["content"] for each in tokenizer["added_tokens"] if each["id"] in settings.tokens.added}
    if added:  # they follow the end token in the operator's own list
        table = np.minimum(np.arange(settings.vocabulary_size, dtype=np.int64), end)
        table[list(added)] = end + 1 + np.arange(len(added))
        places = g.op("Gather", table, best)
    spelt = ["".join(SPELLING[byte] for byte in text.encode()) for text in added.values()]
    attributes = {
        "id_vocab": "\n".join([*pieces, "<|endoftext|>", *spelt]),
        "byte_decoder": "\n".join(f"{ord(character)}\t{byte}" for byte, character in SPELLING.items()),
        "added_tokens": f"{end}\t<|endoftext|>",
        "all_special_ids": str(end),
        "skip_special_tokens": 1,
    }
    return g.node("BpeDecoder", [places], attributes, EXTENSIONS).outputs[0]
