"""Reads Whisper's settings from a checkpoint in transformers' format."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stt_families.building.feature_config import feature_config
from stt_families.whisper.building.generation import Generation
from stt_families.whisper.settings import SpecialTokens, WhisperSettings
from stt_workflows.plugin import InputError, one_line, read_config

_MULTILINGUAL_VOCABULARY = 51865  # the English-only models have one token fewer
_ENGLISH_END = 50256
_CONTROL = re.compile(r"<\|(.+)\|>")


def library_tokenizer(folder: Path) -> Any:
    from transformers import WhisperTokenizer

    return WhisperTokenizer.from_pretrained(folder)


def load_tokenizer(folder: Path) -> Any:
    """As a `tokenizers.Tokenizer`. Many fine-tuned checkpoints have only the older pair of files."""
    from tokenizers import Tokenizer

    has_pair = (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file()
    if not (folder / "tokenizer.json").is_file() and not has_pair:
        raise InputError(
            f"{folder}: the tokenizer is missing. Add tokenizer.json (or vocab.json and merges.txt) "
            "from the model that this one was trained from, or save the processor beside the model."
        )
    try:
        if (folder / "tokenizer.json").is_file():
            return Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        return library_tokenizer(folder).backend_tokenizer
    except Exception as error:  # neither library raises anything more specific
        raise InputError(f"{folder}: its tokenizer cannot be read ({one_line(error)}). Copy it again.") from None


def read_settings(folder: Path) -> WhisperSettings:
    config = read_config(folder / "config.json")
    defaults = Generation(folder, config)
    features = feature_config(folder)
    generation = defaults.merged
    if config.get("activation_function", "gelu") != "gelu":
        raise InputError(f'{folder / "config.json"}, at activation_function: only "gelu" is supported.')
    layers = config["decoder_layers"]
    heads = config["decoder_attention_heads"]
    size = config["vocab_size"]
    special = _special_tokens(folder, generation, size)
    # Distilled checkpoints keep their teacher's list, which names layers that they do not have.
    listed = [
        (layer, head) for layer, head in generation.get("alignment_heads") or () if layer < layers and head < heads
    ]
    later_layers = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
    return WhisperSettings(
        mel_bins=config["num_mel_bins"],
        fft_size=features.get("n_fft", 400),
        hop=features.get("hop_length", 160),
        encoder_positions=config["max_source_positions"],
        decoder_positions=config["max_target_positions"],
        decoder_layers=layers,
        heads=heads,
        width=config["d_model"],
        vocabulary_size=size,
        tokens=special,
        suppressed=tuple(token for token in generation.get("suppress_tokens") or () if 0 <= token < size),
        suppressed_at_start=tuple(token for token in generation.get("begin_suppress_tokens") or () if token < size),
        alignment_heads=tuple(listed or later_layers),
        language=defaults.language(special),
        search=defaults.search(special, config["max_target_positions"]),
    )


def _special_tokens(folder: Path, generation: Mapping[str, Any], size: int) -> SpecialTokens:
    added = dict(sorted(load_tokenizer(folder).get_added_tokens_decoder().items()))
    matches = {index: _CONTROL.fullmatch(token.content) for index, token in added.items()}
    ids = {match[1]: index for index, match in matches.items() if match}
    for name in ("endoftext", "startoftranscript", "notimestamps", "translate", "transcribe"):
        if name not in ids:
            raise InputError(f"{folder}: the tokenizer has no <|{name}|>. Use the base Whisper model's.")
    languages = {name: index for name, index in ids.items() if ids["startoftranscript"] < index < ids["translate"]}
    listed = (generation.get("lang_to_id") or {}).items()  # a fine-tune's own language comes after the timestamps
    languages |= {name.strip("<|>"): index for name, index in listed if index < size}
    is_multilingual = generation.get(
        "is_multilingual", size >= _MULTILINGUAL_VOCABULARY and ids["endoftext"] != _ENGLISH_END
    )
    text = {index for index, token in added.items() if not token.special and not _CONTROL.fullmatch(token.content)}
    return SpecialTokens(
        added=frozenset(index for index in text if ids["endoftext"] < index < size),
        end=ids["endoftext"],
        start=ids["startoftranscript"],
        previous=ids.get("startofprev"),
        no_speech=ids.get("nospeech", ids.get("nocaptions")),
        no_timestamps=ids["notimestamps"],
        languages=languages if is_multilingual else {},
        tasks={task: ids[task] for task in ("transcribe", "translate") if is_multilingual},
    )
