"""Composes Whisper's three graphs into the encoder and the decoder that sherpa-onnx loads.

sherpa-onnx hands the cross keys and values and the two caches from call to call without reading them. So they have our
own shapes, [layers, heads, length, head size], and are no longer than they need to be.
"""

import base64
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np
import onnx_ir as ir

from stt_families.building.onnx_builder import FLOAT, INT32, INT64, GraphBuilder
from stt_families.sherpa.building.conversion import SherpaLayout
from stt_families.whisper.building.graph_parts import folded_positions, step_inputs
from stt_families.whisper.features import DYNAMIC_RANGE, POWER_FLOOR
from stt_families.whisper.settings import FRAMES_PER_POSITION, TOKENIZER_FILE, WhisperSettings
from stt_families.whisper.vocabulary import Vocabulary
from stt_workflows.plugin import InputError, Model, read_onnx

_KINDS = ("key", "value")
_RULED_OUT = -1e30
# The features are the logarithms of the power, plus 4, divided by 4.
_LOWEST_FEATURE = float(np.log10(POWER_FLOOR) + 4) / 4
_FEATURE_RANGE = DYNAMIC_RANGE / 4
_ROUNDING = 1e-4


class _Moment(IntEnum):
    """Each moment of a search has its own tokens that are ruled out."""

    USUAL, FIRST_TOKEN, LANGUAGE, AT_THE_LIMIT = range(4)


def sherpa_layout(model: Model[WhisperSettings]) -> SherpaLayout:
    settings = model.settings
    _refuse_what_it_cannot_do(settings)
    parts = {graph.role: read_onnx(model, graph).graph for graph in model.manifest.graphs}
    opset = max(part.opset_imports[""] for part in parts.values())
    vocabulary = Vocabulary.read(model.asset(TOKENIZER_FILE), settings.tokens)
    encoder = _encoder(GraphBuilder("sherpa_encoder", opset), parts, settings)
    encoder.metadata_props.update(_metadata(settings, vocabulary))
    decoder = _decoder(GraphBuilder("sherpa_decoder", opset), parts, settings)
    return SherpaLayout({"encoder": encoder, "decoder": decoder}, _token_spellings(settings, vocabulary))


def _refuse_what_it_cannot_do(settings: WhisperSettings) -> None:
    search = settings.search
    is_in_checkpoint = {
        "num_beams": search.beams > 1,
        "return_timestamps": search.timestamps,
        "task": search.task != "transcribe",
    }
    for key, is_set in is_in_checkpoint.items():
        if is_set:
            raise InputError(
                f"the checkpoint's generation_config.json sets {key}, which a model for sherpa-onnx cannot carry. "
                "Remove the key in a copy of the model, or use whisper_cpu.json."
            )
    if settings.hard_speech:
        raise InputError("sherpa-onnx hears each piece once, with greedy search. Remove the pass HardSpeechDecoding.")
    if (settings.fft_size, settings.hop, settings.encoder_positions) != (400, 160, 1500):
        raise InputError(
            "sherpa-onnx computes Whisper's usual features, and this checkpoint has another n_fft, hop_length or "
            "max_source_positions. Use whisper_cpu.json."
        )


def _encoder(g: GraphBuilder, parts: Mapping[str, ir.Graph], settings: WhisperSettings) -> ir.Model:
    mel = g.input("mel", FLOAT, 1, settings.mel_bins, "frames")
    features, length = _padded_as_in_training(g, mel, settings)
    positions, key_bias = folded_positions(g, settings, length)
    cross = g.inline(parts["encoder"], {"features": features, "positions": positions, "key_bias": key_bias})
    for kind in _KINDS:
        stacked = g.op("Concat", *_by_layer(cross, f"cross_{kind}", settings), axis=0)
        g.output(f"cross_{kind}s", stacked, settings.decoder_layers, settings.heads, "positions", settings.head_size)
    return g.model()


def _padded_as_in_training(g: GraphBuilder, mel: ir.Value, settings: WhisperSettings) -> tuple[ir.Value, ir.Value]:
    """The features, and their number of positions as [1].

    sherpa-onnx appends frames of zeros, which Whisper takes for a hum. They are replaced by silence, which folding
    then shortens. Total silence at the end of the audio itself counts as padding too.
    """
    is_given = g.op("Greater", g.op("ReduceMax", g.op("Abs", mel), axes=[1]), 0.0)  # [1, 1, frames]
    loudest = g.op("Where", is_given, g.op("ReduceMax", mel, axes=[1]), _LOWEST_FEATURE)  # of each frame
    silence = g.op("Max", g.op("Sub", g.op("ReduceMax", loudest, keepdims=0), _FEATURE_RANGE), _LOWEST_FEATURE)
    has_sound = g.op("Greater", loudest, g.op("Add", silence, _ROUNDING))
    frames_so_far = g.op("Range", 1, g.op("Squeeze", g.op("Add", g.op("Shape", mel, start=2), 1)), 1)
    sound_frames = g.op("Reshape", g.op("ReduceMax", g.op("Where", has_sound, frames_so_far, 1)), [1])

    length = g.constant(np.array([settings.encoder_positions], np.int64))
    if settings.folding:
        filled = g.op("Div", g.op("Add", sound_frames, FRAMES_PER_POSITION - 1), FRAMES_PER_POSITION)
        length = g.op("Min", g.op("Add", filled, settings.folding.margin + settings.folding.stand_ins), length)
    missing = g.op("Sub", g.op("Mul", length, FRAMES_PER_POSITION), sound_frames)
    sound = g.op("Slice", mel, [0], sound_frames, [2])
    return g.op("Pad", sound, g.op("Concat", [0, 0, 0, 0, 0], missing, axis=0), silence), length


def _decoder(g: GraphBuilder, parts: Mapping[str, ir.Graph], settings: WhisperSettings) -> ir.Model:
    layers = settings.decoder_layers
    tokens = g.input("tokens", INT64, 1, "tokens")
    given_caches = {kind: g.input(f"past_{kind}s", FLOAT, layers, "parts", "slots", "part_size") for kind in _KINDS}
    cross = {
        kind: g.input(f"cross_{kind}s", FLOAT, layers, settings.heads, "positions", settings.head_size)
        for kind in _KINDS
    }
    offset = g.input("offset", INT64, 1)

    inputs = step_inputs(g, g.op("Cast", tokens, to=INT32), offset)
    _, inputs["key_bias"] = folded_positions(g, settings, g.op("Shape", cross["key"], start=2, end=3))
    # The first call's caches are sherpa-onnx's own, which are all zeros and in another shape.
    cache_shape = g.op("Concat", [layers, settings.heads], offset, [settings.head_size], axis=0)
    # Given constant bounds, ONNX Runtime cuts out all layers first, and they leave the processor's cache before use.
    zero = g.op("Sub", offset, offset)
    caches = {}
    for kind in _KINDS:
        caches[kind] = g.op("Reshape", g.op("Slice", given_caches[kind], [0], offset, [2]), cache_shape, allowzero=1)
        for layer in range(layers):
            inputs[f"past_{kind}_{layer}"] = g.op("Slice", caches[kind], [layer], [layer + 1], [0])
            inputs[f"cross_{kind}_{layer}"] = g.op("Slice", cross[kind], [layer], g.op("Add", zero, layer + 1), [0])
    step = g.inline(parts["decoder"], inputs)

    # sherpa-onnx reads only the last token's logits.
    logits = g.inline(parts["head"], {"hidden": g.op("Gather", step["hidden"], -1, axis=1)})["logits"]
    allowed = g.op("Add", logits, _suppression(g, tokens, offset, settings))
    g.output("logits", g.op("Unsqueeze", allowed, [0]), 1, 1, settings.vocabulary_size)
    for kind in _KINDS:
        new = g.op("Concat", *_by_layer(step, f"new_{kind}", settings), axis=0)
        cache = g.op("Concat", caches[kind], new, axis=2)
        g.output(f"present_{kind}s", cache, layers, settings.heads, "keys", settings.head_size)
    return g.model()


def _suppression(g: GraphBuilder, tokens: ir.Value, offset: ir.Value, settings: WhisperSettings) -> ir.Value:
    """A bias [1, vocabulary] that rules out tokens as transformers does. sherpa-onnx itself rules out none."""
    special = settings.tokens
    biases = np.zeros((len(_Moment), settings.vocabulary_size), np.float32)
    last_token = g.op("Gather", tokens, -1, axis=1)

    biases[_Moment.USUAL, list(settings.suppressed)] = _RULED_OUT
    biases[_Moment.FIRST_TOKEN, [*settings.suppressed, *settings.suppressed_at_start]] = _RULED_OUT
    moment = g.op("Where", g.op("Equal", last_token, special.no_timestamps), _Moment.FIRST_TOKEN, _Moment.USUAL)

    if special.languages:
        if settings.language:  # a fine-tune's own language is the only one that is detected
            others = [token for code, token in special.languages.items() if code != settings.language]
            biases[_Moment.LANGUAGE, others] = _RULED_OUT
        moment = g.op("Where", g.op("Equal", last_token, special.start), _Moment.LANGUAGE, moment)

    if settings.search.max_new_tokens:
        biases[_Moment.AT_THE_LIMIT] = _RULED_OUT
        biases[_Moment.AT_THE_LIMIT, special.end] = 0
        prompt_length = 4 if special.languages else 2
        length = g.op("Add", offset, g.op("Shape", tokens, start=1))
        is_at_limit = g.op("GreaterOrEqual", length, prompt_length + settings.search.max_new_tokens)
        moment = g.op("Where", is_at_limit, _Moment.AT_THE_LIMIT, moment)
    return g.op("Gather", g.constant(biases, "suppression"), moment)


def _by_layer(values: Mapping[str, ir.Value], name: str, settings: WhisperSettings) -> Sequence[ir.Value]:
    return [values[f"{name}_{layer}"] for layer in range(settings.decoder_layers)]


def _metadata(settings: WhisperSettings, vocabulary: Vocabulary) -> dict[str, str]:
    special = settings.tokens
    first_language = next(iter(special.languages), None)
    prompt = vocabulary.prompt(first_language, "transcribe", timestamps=True)  # sherpa-onnx adds the last token
    values = {
        "model_type": "whisper",
        "n_mels": settings.mel_bins,
        "n_audio_ctx": settings.encoder_positions,
        "n_text_layer": settings.decoder_layers,
        "n_text_ctx": settings.decoder_positions,
        "n_text_state": settings.width,
        "n_vocab": settings.vocabulary_size,
        "sot": special.start,
        "eot": special.end,
        "no_timestamps": special.no_timestamps,
        "sot_sequence": ",".join(map(str, prompt)),
        "is_multilingual": int(bool(special.languages)),
        "all_language_tokens": ",".join(map(str, special.languages.values())),
        "all_language_codes": ",".join(special.languages),
        # It insists on these, also where the model has none.
        "blank_id": next(iter(settings.suppressed_at_start), special.end),
        "no_speech": special.no_speech or special.end,
        "transcribe": special.tasks.get("transcribe", special.end),
        "translate": special.tasks.get("translate", special.end),
    }
    return {key: str(value) for key, value in values.items()}


def _token_spellings(settings: WhisperSettings, vocabulary: Vocabulary) -> dict[int, str]:
    """Its bytes in base64. sherpa-onnx leaves a token out of the text if the list lacks it."""
    spellings = {}
    for token in filter(settings.tokens.is_text, range(settings.vocabulary_size)):
        utf8 = vocabulary.bytes_of(token)
        if utf8:
            spellings[token] = base64.b64encode(utf8).decode()
    return spellings
