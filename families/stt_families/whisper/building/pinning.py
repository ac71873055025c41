"""The static graphs that Whisper needs: for each bucket an encoder and decoders, and one head for all."""

import json
from collections.abc import Iterator, Sequence

from stt_families.whisper.settings import FRAMES_PER_POSITION, WhisperSettings
from stt_workflows.plugin import Graph, InputError, Model, Sizes

_USUAL_POSITIONS = (256, 384, 512, 768, 1024)
_SHORTEST_USEFUL = 50  # positions of audio: one second
_PASSES = {
    "export": "OnnxConversion",
    "convert": "OpenVINOConversion",
    "fold": "FoldPadding",
    "pin": "OpenVINOPinShapes",
}
ADVICE = (
    "This is Whisper, whose decoder needs a cache of fixed size. Start from its checkpoint, with\n"
    "`run whisper_npu.json --model CHECKPOINT`, or with these passes:\n"
) + json.dumps({"passes": {name: {"type": each} for name, each in _PASSES.items()}}, indent=2)


def has_whispers_shapes(graph: Graph) -> bool:
    """Many models have inputs of these names, but none of the others has Whisper's window."""
    ports = graph.inputs
    takes_window = "input_features" in ports and ports["input_features"].shape[1:] in ((80, 3000), (128, 3000))
    return takes_window or ("encoder_hidden_states" in ports and ports["encoder_hidden_states"].shape[1:2] == (1500,))


def static_graphs(model: Model[WhisperSettings], sizes: Sizes) -> Iterator[Graph]:
    settings = model.settings
    lengths = _lengths(settings, sizes.get("positions"))
    slots = sizes.get("slots") or [_usual_slots(settings, length, length == max(lengths)) for length in lengths]
    if len(slots) not in (1, len(lengths)) or min(slots) < 8:
        raise InputError(f"sizes.slots needs one size of 8 or more, or one for each of the {len(lengths)} lengths.")
    prompt_length = 4 if settings.tokens.languages else 2
    (encoder,), (decoder,), (head,) = (model.graphs(role) for role in ("encoder", "decoder", "head"))
    for index, length in enumerate(lengths):
        cache = min(slots[index % len(slots)], settings.decoder_positions)
        yield _pinned(encoder, f"encoder_{length}", positions=length, frames=length * FRAMES_PER_POSITION)
        for count in sorted({1, *sizes.get("tokens", [prompt_length])}):
            name = f"decoder_{length}" + (f"_x{count}" if count > 1 else "")
            yield _pinned(decoder, name, positions=length, slots=cache, tokens=count, keys=cache + count)
    yield _pinned(head, "head")


def sizes_of_shapes(model: Model[WhisperSettings], shapes: Sequence[Sequence[int]] | None) -> Sizes:
    """The first of Olive's `input_shapes` is that of the features: [1, mel bins, frames]."""
    settings = model.settings
    if not shapes:
        return {"positions": [settings.encoder_positions]}
    if len(shapes) != 1 or list(shapes[0][:-1]) != [1, settings.mel_bins]:
        raise InputError(f"for Whisper, input_shapes is [[1, {settings.mel_bins}, FRAMES]], with 100 frames a second.")
    return {"positions": [shapes[0][-1] // FRAMES_PER_POSITION]}


def _lengths(settings: WhisperSettings, asked: Sequence[int] | None) -> list[int]:
    full = settings.encoder_positions
    shortest = settings.positions_needed(_SHORTEST_USEFUL * settings.samples_per_position)
    if asked is None:
        return [*(length for length in _USUAL_POSITIONS if shortest <= length < full), full]
    for length in asked:
        if not shortest <= length <= full:
            remedy = f"Give {shortest} to {full}." if settings.folding else f"Without FoldPadding only {full} works."
            raise InputError(f"a length of {length} positions does not fit this model. {remedy}")
    return list(dict.fromkeys(asked))


def _usual_slots(settings: WhisperSettings, length: int, is_largest: bool) -> int:
    """About 11 tokens a second. When that is too few a larger bucket takes over, so the largest has all."""
    return settings.decoder_positions if is_largest else 32 * -(-length * 7 // 1024)


def _pinned(graph: Graph, name: str, **sizes: int) -> Graph:
    return graph.changed(file=name, sizes={"rows": 1, **sizes})
