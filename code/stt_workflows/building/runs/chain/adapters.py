"""Makes a plain checkpoint of one with an adapter: a LoRA, merged by peft, or one of MMS's languages."""

import json
import logging
import os
import re
import shutil
from pathlib import Path
from typing import Any

from stt_workflows.building.evaluation.machine import library_versions
from stt_workflows.building.model_files.checkpoint import ADAPTER_CONFIG, Checkpoint, licence_files, read_config
from stt_workflows.errors import InputError, one_line, suggest
from stt_workflows.extras import require_extra
from stt_workflows.files import hash_files, hash_json, write_text

_LORA_WEIGHTS = (["adapter_model.safetensors"], ["adapter_model.bin"])
_TOKENIZER_FILES = {"tokenizer.json", "vocab.json", "merges.txt", "added_tokens.json", "special_tokens_map.json"}
_NOT_COPIED = re.compile(rf"config\.json|{re.escape(ADAPTER_CONFIG)}|.*\.index\.json|trainer_state\.json")
_CHANGED_KEYS = ("vocab_size", "tie_word_embeddings", "dtype")
_EMBEDDINGS = re.compile(r"\b(embed_tokens|proj_out)\b")

log = logging.getLogger(__name__)


def base_of(adapter: Checkpoint) -> Checkpoint:
    file = adapter.folder / ADAPTER_CONFIG
    config = read_config(file)
    name = config.get("base_model_name_or_path")
    if not name:
        raise InputError(f"{file}: it names no base model. Give that as model_path, and this folder as adapter_path.")
    beside = adapter.folder.parent / name  # a training script's relative path
    try:
        return Checkpoint.find(str(beside) if beside.is_dir() else name, config.get("revision"))
    except InputError as error:
        raise InputError(
            f"{file}, at base_model_name_or_path: {error} Or give the base as model_path, and this as adapter_path."
        ) from None


def adapted(base: Checkpoint, lora: Checkpoint | None, language: str | None, cache: Path) -> Checkpoint:
    """The result is kept in `cache`, under the content of all that it is made from."""
    if lora:
        require_extra("lora", "peft", f"{lora.name}: merging this adapter")
    language_files = _language_files(base, language) if language else []
    lora_files = lora.files_of(_LORA_WEIGHTS) if lora else []
    if lora and not lora_files:
        raise InputError(f"{lora.name}: it has no adapter_model.safetensors. Give the folder that peft saved.")
    content = [base.hashes(), hash_files(base.folder, language_files), language]
    content += [hash_files(lora.folder, [*lora.description_files(), *lora_files])] if lora else []
    folder = cache / hash_json([content, library_versions(("peft", "transformers"))])[:24]
    if not folder.is_dir():
        log.info("Applying the adapter to %s", base.name)
        partial = folder.with_suffix(f".{os.getpid()}")
        try:
            _model(base, lora, language).save_pretrained(partial)
            _copy_description(base, lora, language, partial)
            if not folder.is_dir():  # another run may have been quicker
                partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    name = (lora or base).name
    return Checkpoint(f"{name} ({language})" if language else name, folder)


def _language_files(base: Checkpoint, language: str) -> list[Path]:
    vocabularies = read_config(base.folder / "vocab.json", optional=True)
    languages = [name for name, each in vocabularies.items() if isinstance(each, dict)]
    if not languages:
        raise InputError(f"{base.name}: it has no adapters for languages, as MMS has. Remove target_lang.")
    if language not in languages:
        raise InputError(f'{base.name}: it has no target_lang "{language}". {suggest(language, languages)}')
    files = base.files_of([[f"adapter.{language}.safetensors"], [f"adapter.{language}.bin"]])
    if not files:
        raise InputError(f"{base.name}: it has no adapter.{language}.safetensors. Add that file.")
    return files


def _model(base: Checkpoint, lora: Checkpoint | None, language: str | None) -> Any:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    try:
        config = transformers.AutoConfig.from_pretrained(base.folder)
        kind = transformers.AutoModelForSpeechSeq2Seq if config.is_encoder_decoder else transformers.AutoModelForCTC
        options = {"target_lang": language, "ignore_mismatched_sizes": True} if language else {}
        model, info = kind.from_pretrained(base.folder, dtype=torch.float32, output_loading_info=True, **options)
        model = _merged(model, lora.folder, info["missing_keys"]) if lora else model
    except InputError:
        raise
    except Exception as error:  # torch, transformers and peft each raise their own
        name = lora.name if lora else f"adapter.{language}"
        raise InputError(f"{name}: it does not fit {base.name} ({one_line(error)}). Check the base model.") from None
    # Saving would refuse some settings that loading accepts. The file itself is copied afterwards.
    model.generation_config = transformers.GenerationConfig()
    return model


def _merged(model: Any, folder: Path, missing: list[str]) -> Any:
    import peft
    import torch

    weights = peft.load_peft_weights(str(folder), device="cpu")
    saved = {name.removeprefix("base_model.model.") for name in weights}
    lacking = [name for name in missing if name not in saved and "masked_spec_embed" not in name]
    if lacking:
        raise InputError(
            f"{folder}: neither it nor its base has {lacking[0]}. Give a base that was trained to transcribe."
        )
    touched = {name: each for name, each in weights.items() if _EMBEDDINGS.search(name)}
    rows = max(
        (len(each) for name, each in touched.items() if "lora_" not in name and name.endswith("weight")), default=0
    )
    if rows:
        model.resize_token_embeddings(rows, mean_resizing=False)  # for added tokens
    if any("trainable_tokens" not in name for name in touched):  # merging into one of a tied pair would change both
        output = model.get_output_embeddings()
        output.weight = torch.nn.Parameter(output.weight.detach().clone())
        model.config.tie_word_embeddings = False
    wrapped = peft.PeftModel.from_pretrained(model, str(folder))
    unused = sorted(set(weights) - set(peft.get_peft_model_state_dict(wrapped, save_embedding_layers=bool(touched))))
    if unused:
        raise InputError(
            f"{folder}: its {unused[0]} has no place in the base model. Check which one it was trained on."
        )
    return wrapped.merge_and_unload(safe_merge=True)


def _copy_description(base: Checkpoint, lora: Checkpoint | None, language: str | None, folder: Path) -> None:
    """A tokenizer or a generation config that was saved with the adapter takes the place of the base's."""
    (folder / "generation_config.json").unlink(missing_ok=True)
    # Saving moves the settings of the search out of config.json, where an older checkpoint has its only copy.
    config = read_config(base.folder / "config.json")
    saved = read_config(folder / "config.json")
    changed = {key: saved[key] for key in _CHANGED_KEYS if key in saved}
    write_text(folder / "config.json", json.dumps(config | changed))
    own = lora.description_files() if lora else []
    has_tokenizer = any(path.name in ("tokenizer.json", "vocab.json") for path in own)
    inherited = [path for path in base.description_files() if not (has_tokenizer and path.name in _TOKENIZER_FILES)]
    for path in [*inherited, *own]:
        if not _NOT_COPIED.fullmatch(path.name):
            shutil.copyfile(path, folder / path.name)
    for suffix, checkpoint in (("", base), ("-adapter", lora)):
        for path in licence_files(checkpoint.folder) if checkpoint else ():
            shutil.copyfile(path, folder / f"{path.stem}{suffix}{path.suffix}")
    if language:
        tokenizer = read_config(folder / "tokenizer_config.json", optional=True) | {"target_lang": language}
        tokenizer.pop("added_tokens_decoder", None)  # its ids are another language's
        write_text(folder / "tokenizer_config.json", json.dumps(tokenizer))
