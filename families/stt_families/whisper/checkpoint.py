"""Reads Whisper's settings from a checkpoint in transformers' format."""

from pathlib import Path
from typing import Any

from stt_families.whisper.settings import SpecialTokens, WhisperSettings
from stt_workflows.plugin import RATE, InputError, one_line, read_config

_MULTILINGUAL_VOCABULARY = 51865  # the English-only models have one token fewer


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
        from transformers import WhisperTokenizerFast

        return WhisperTokenizerFast.from_pretrained(folder).backend_tokenizer
    except Exception as error:  # neither library raises anything more specific
        raise InputError(f"{folder}: its tokenizer cannot be read ({one_line(error)}). Copy it again.") from None


def read_settings(folder: Path) -> WhisperSettings:
    config = read_config(folder / "config.json")
    generation = config | read_config(folder / "generation_config.json", optional=True)
    features = read_config(folder / "preprocessor_config.json", optional=True)
    if features.get("sampling_rate", RATE) != RATE:
        raise InputError(f"{folder / 'preprocessor_config.json'}, at sampling_rate: only {RATE} is supported.")
    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    size = config["vocab_size"]
    special = _special_tokens(folder, generation.get("is_multilingual", size >= _MULTILINGUAL_VOCABULARY))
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
        language=_fine_tuned_language(generation.get("language"), special),
    )


def _special_tokens(folder: Path, is_multilingual: bool) -> SpecialTokens:
    added = load_tokenizer(folder).get_added_tokens_decoder()
    ids = {token.content.strip("<|>"): index for index, token in sorted(added.items())}
    for name in ("endoftext", "startoftranscript", "notimestamps", "translate", "transcribe"):
        if name not in ids:
            raise InputError(f"{folder}: the tokenizer has no <|{name}|>. Use the base Whisper model's.")
    languages = {name: index for name, index in ids.items() if ids["startoftranscript"] < index < ids["translate"]}
    return SpecialTokens(
        end=ids["endoftext"],
        start=ids["startoftranscript"],
        previous=ids.get("startofprev"),
        no_speech=ids.get("nospeech", ids.get("nocaptions")),
        no_timestamps=ids["notimestamps"],
        languages=languages if is_multilingual else {},
        tasks={task: ids[task] for task in ("transcribe", "translate") if is_multilingual},
    )


def _fine_tuned_language(named: object, special: SpecialTokens) -> str | None:
    """Training scripts store it as "hi", "<|hi|>" or "hindi"."""
    if not isinstance(named, str) or not special.languages:
        return None
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    name = named.lower().strip("<|>")
    code = TO_LANGUAGE_CODE.get(name, name)
    return code if code in special.languages else None
