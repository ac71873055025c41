"""Reads a CTC model's settings from a checkpoint in transformers' format."""

import math
from pathlib import Path

from stt_families.building.feature_config import feature_config
from stt_families.building.model_card import card_languages
from stt_families.ctc.settings import CtcSettings
from stt_workflows.plugin import InputError, language_code, read_config

_SPECIAL = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
_ALSO_SPECIAL = ("[PAD]", "[UNK]", "<blank>", "<blk>")
_REQUIRED = {
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "add_adapter": False,
    "conv_pos_batch_norm": False,
}


def read_settings(folder: Path) -> CtcSettings:
    config = read_config(folder / "config.json")
    if not (folder / "vocab.json").is_file():
        raise InputError(
            f"{folder}: the tokenizer is missing. Add its vocab.json, or save the processor beside the model. "
            "A model that was only pre-trained has none, and cannot transcribe."
        )
    for key, value in _REQUIRED.items():
        if config.get(key, value) != value:
            raise InputError(f"{folder / 'config.json'}, at {key}: only {value!r} is supported.")
    kernels = config["conv_kernel"]
    strides = config["conv_stride"]
    return CtcSettings(
        labels=read_labels(folder / "vocab.json", config["vocab_size"]),
        normalise=wants_normalising(folder),
        languages=_languages(folder),
        stride=math.prod(strides),
        receptive_field=1 + sum((kernel - 1) * math.prod(strides[:index]) for index, kernel in enumerate(kernels)),
    )


def _languages(folder: Path) -> tuple[str, ...]:
    """MMS's card lists a thousand, of which its tokenizer names the one in use."""
    chosen = read_config(folder / "tokenizer_config.json", optional=True).get("target_lang")
    return (language_code(str(chosen)),) if chosen else card_languages(folder)


def wants_normalising(folder: Path) -> bool:
    return bool(feature_config(folder).get("do_normalize", True))


def has_language_model(folder: Path) -> bool:
    """From the Hub only the files at the top are fetched, and alphabet.json is the sign there."""
    return (folder / "language_model").is_dir() or (folder / "alphabet.json").is_file()


def gives_phonemes(folder: Path) -> bool:
    files = (read_config(folder / name, optional=True) for name in ("tokenizer_config.json", "config.json"))
    return any("Phoneme" in str(each.get("tokenizer_class")) for each in files)


def read_labels(vocabulary_file: Path, count: int | None) -> tuple[str, ...]:
    ids = read_config(vocabulary_file)
    tokenizer = read_config(vocabulary_file.with_name("tokenizer_config.json"), optional=True)
    if ids and all(isinstance(each, dict) for each in ids.values()):  # MMS has one for each language
        language = tokenizer.get("target_lang")
        if language not in ids:
            raise InputError(f"{vocabulary_file}: it has several languages. Set input_model.target_lang to one.")
        ids = ids[language]
    if not ids or not all(isinstance(index, int) and 0 <= index < 1_000_000 for index in ids.values()):
        raise InputError(f'{vocabulary_file}: it should give each token its id, as in {{"<pad>": 0, "|": 1, "A": 2}}.')
    for index, token in (tokenizer.get("added_tokens_decoder") or {}).items():
        if token.get("special"):
            continue
        is_new_class = int(index) not in ids.values() and int(index) < (count or 0)
        if is_new_class:
            ids[token["content"]] = int(index)

    def named(key: str, usual: str) -> str:
        token = tokenizer.get(key) or usual
        return str(token["content"] if isinstance(token, dict) else token)

    silent = {*(named(key, usual) for key, usual in _SPECIAL.items()), *_ALSO_SPECIAL}
    delimiter = named("word_delimiter_token", "|")
    is_phonetic = gives_phonemes(vocabulary_file.parent)
    labels = [""] * max(count or 0, max(ids.values()) + 1)
    for token, index in ids.items():
        text = "" if token in silent else token.replace("\u2581", " ")
        if token == delimiter:
            text = " "
        if is_phonetic:  # each stands alone, and nothing marks the words
            text = f" {text}" if text.strip() else ""
        labels[index] = text.lower() if tokenizer.get("do_lower_case") else text
    return tuple(labels)
