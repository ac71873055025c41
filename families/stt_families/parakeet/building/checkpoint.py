"""Reads Parakeet's settings from a checkpoint in transformers' format, as release 4 or 5 saves it."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stt_families.building.model_card import card_languages
from stt_families.parakeet.settings import TDT, FeatureSettings, ParakeetSettings, TransducerSettings
from stt_workflows.plugin import RATE, InputError, read_config

_LONGEST_S = 64
_ENCODER_DEFAULTS = {
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 8,
    "num_mel_bins": 80,
    "subsampling_factor": 8,
    "scale_input": True,
}
_ENCODER_REQUIRED = {"hidden_act": "silu", "subsampler_hidden_act": "relu", "subsampling_conv_stride": 2}
_REMEDY = "Save the model again with `save_pretrained`."
_CONTROL_TOKEN = re.compile(r"<\|.+\|>")


def read_settings(folder: Path) -> ParakeetSettings:
    try:
        return _settings(folder)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{folder / 'config.json'}, at {problem['loc'][0]}: {problem['msg']}. {_REMEDY}") from None
    except (TypeError, ZeroDivisionError) as error:
        raise InputError(f"{folder / 'config.json'}: a size is not a positive number ({error}). {_REMEDY}") from None


def _settings(folder: Path) -> ParakeetSettings:
    config = read_config(folder / "config.json")
    encoder = encoder_config(folder)
    features = _features(folder, encoder["num_mel_bins"])
    return ParakeetSettings(
        labels=_labels(folder, config["vocab_size"], blank_of(config)),
        languages=card_languages(folder),
        features=features,
        subsampling=encoder["subsampling_factor"],
        most_positions=-(-_LONGEST_S * RATE // (encoder["subsampling_factor"] * features.hop)),
        transducer=_transducer(folder, config) if config["model_type"] == TDT else None,
    )


def encoder_config(folder: Path) -> dict[str, Any]:
    file = folder / "config.json"
    encoder: dict[str, Any] = _ENCODER_DEFAULTS | read_config(file)["encoder_config"]
    heads = encoder["num_attention_heads"]
    required = _ENCODER_REQUIRED | {"num_key_value_heads": heads, "head_dim": encoder["hidden_size"] // heads}
    _require(file, encoder, required, "encoder_config.")
    factor = encoder["subsampling_factor"]
    if factor not in (2, 4, 8, 16):
        raise InputError(f"{file}, at encoder_config.subsampling_factor: it is {factor}, not 2, 4, 8 or 16.")
    return encoder


def blank_of(config: dict[str, Any]) -> int:
    return int(config["blank_token_id" if config["model_type"] == TDT else "pad_token_id"])


def _require(file: Path, found: dict[str, Any], required: dict[str, Any], prefix: str = "") -> None:
    for key, value in required.items():
        if found.get(key, value) != value:
            raise InputError(f"{file}, at {prefix}{key}: only {value!r} is supported.")


def _features(folder: Path, mel_bins: int) -> FeatureSettings:
    file = folder / "processor_config.json"
    found = read_config(file, optional=True).get("feature_extractor")
    if not found:
        file = folder / "preprocessor_config.json"
        found = read_config(file, optional=True)
    _require(file, found, {"sampling_rate": RATE, "feature_size": mel_bins})
    hop = found.get("hop_length", 160)
    window = found.get("win_length", 400)
    fft = found.get("n_fft", 512)
    if not all(isinstance(size, int) for size in (hop, window, fft)) or not 0 < hop < window <= fft:
        raise InputError(f"{file}: hop_length, win_length and n_fft should be whole numbers that rise. {_REMEDY}")
    preemphasis = found.get("preemphasis", 0.97) or 0
    return FeatureSettings(mel_bins=mel_bins, fft_size=fft, window_size=window, hop=hop, preemphasis=preemphasis)


def _transducer(folder: Path, config: dict[str, Any]) -> TransducerSettings:
    file = folder / "generation_config.json"
    generation = read_config(file, optional=True)
    greedy = {"num_beams": 1, "do_sample": False, "repetition_penalty": 1.0, "no_repeat_ngram_size": 0}
    _require(file, generation, greedy | {"decoder_start_token_id": blank_of(config)})
    _require(folder / "config.json", config, {"hidden_act": "relu"})
    return TransducerSettings(
        blank=blank_of(config),
        durations=config["durations"],
        most_tokens_at_a_position=config["max_symbols_per_step"],
        state_size=2 * config["num_decoder_layers"] * config["decoder_hidden_size"],
        suppressed=tuple(token for token in generation.get("suppress_tokens") or () if token < config["vocab_size"]),
    )


def _labels(folder: Path, count: int, blank: int) -> tuple[str, ...]:
    file = folder / "tokenizer.json"
    if not file.is_file():
        raise InputError(f"{folder}: tokenizer.json is missing. Save the processor beside the model.")
    tokenizer = read_config(file)
    try:
        is_metaspace = tokenizer["decoder"]["type"] == "Metaspace"
        added = tokenizer["added_tokens"]
        tokens = {index: token for token, index in tokenizer["model"]["vocab"].items()}
    except (KeyError, TypeError, AttributeError):
        is_metaspace = False
    if not is_metaspace:
        raise InputError(f"{file}: only a BPE tokenizer with a Metaspace decoder, as Parakeet's own, is supported.")
    for each in added:
        tokens[each["id"]] = "" if each["special"] else each["content"]
    tokens[blank] = ""
    missing = [index for index in range(count) if index not in tokens]
    if missing:
        raise InputError(
            f"{file}: it has no token {missing[0]} of the model's {count}. Copy the model's own tokenizer."
        )
    return tuple(_CONTROL_TOKEN.sub("", tokens[index]).replace("\u2581", " ") for index in range(count))
