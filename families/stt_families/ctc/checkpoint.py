"""Reads a CTC model's settings from a checkpoint in transformers' format."""

import math
from pathlib import Path

from stt_families.ctc.settings import CtcSettings
from stt_workflows.plugin import RATE, InputError, read_config

_SPECIAL = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
_ALSO_SPECIAL = ("[PAD]", "[UNK]", "<blank>", "<blk>")


def read_settings(folder: Path) -> CtcSettings:
    config = read_config(folder / "config.json")
    if not (folder / "vocab.json").is_file():
        raise InputError(
            f"{folder}: the tokenizer is missing. Add its vocab.json, or save the processor beside the model. "
            "A model that was only pre-trained has none, and cannot transcribe."
        )
    kernels, strides = config["conv_kernel"], config["conv_stride"]
    return CtcSettings(
        labels=read_labels(folder / "vocab.json", config["vocab_size"]),
        normalise=wants_normalising(folder),
        stride=math.prod(strides),
        receptive_field=1 + sum((kernel - 1) * math.prod(strides[:index]) for index, kernel in enumerate(kernels)),
    )


def wants_normalising(folder: Path) -> bool:
    features = read_config(folder / "preprocessor_config.json", optional=True)
    if features.get("sampling_rate", RATE) != RATE:
        raise InputError(f"{folder / 'preprocessor_config.json'}, at sampling_rate: only {RATE} is supported.")
    return bool(features.get("do_normalize", True))


def read_labels(vocabulary_file: Path, count: int | None) -> tuple[str, ...]:
    ids = read_config(vocabulary_file)
    if not ids or not all(isinstance(index, int) and 0 <= index < 1_000_000 for index in ids.values()):
        raise InputError(f'{vocabulary_file}: it should give each token its id, as in {{"<pad>": 0, "|": 1, "A": 2}}.')
    tokenizer = read_config(vocabulary_file.with_name("tokenizer_config.json"), optional=True)

    def named(key: str, usual: str) -> str:
        token = tokenizer.get(key) or usual
        return str(token["content"] if isinstance(token, dict) else token)

    silent = {*(named(key, usual) for key, usual in _SPECIAL.items()), *_ALSO_SPECIAL}
    delimiter = named("word_delimiter_token", "|")
    labels = [""] * max(count or 0, max(ids.values()) + 1)
    for token, index in ids.items():
        text = " " if token == delimiter else "" if token in silent else token.replace("\u2581", " ")
        labels[index] = text.lower() if tokenizer.get("do_lower_case") else text
    return tuple(labels)
