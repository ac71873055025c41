"""Whisper as transformers' own users run it: its features, tokenizer and `generate`, with its long-form decoding."""

from typing import Any

import torch
import transformers

from stt_families.building.checkpoints import load_checkpoint, run_on_cpu
from stt_families.building.feature_config import feature_config
from stt_families.whisper.building.checkpoint import library_tokenizer
from stt_families.whisper.building.pytorch import feature_extractor
from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import RATE, Model, Placement, Request, Samples


class SourceWhisper:
    def __init__(self, model: Model[WhisperSettings], placement: Placement) -> None:
        run_on_cpu(placement)
        transformers.logging.set_verbosity_error()
        self._model = load_checkpoint(transformers.WhisperForConditionalGeneration, model.folder)
        self._tokenizer = library_tokenizer(model.folder)
        self._extractor = feature_extractor(model.settings)
        features = feature_config(model.folder)
        if features:
            self._extractor = transformers.WhisperFeatureExtractor.from_dict(features)
        self._search = model.settings.search
        _complete(self._model.generation_config, model.settings)
        # `generate` does not return the language that it detects, and asking again would be timed too.
        self._detect = self._model.detect_language
        self._model.detect_language = self._noting_language
        self._language: str | None = None

    def __call__(self, samples: Samples, request: Request) -> tuple[str, str | None]:
        config = self._model.generation_config
        is_long = len(samples) > self._extractor.n_samples
        padding = {"truncation": False, "padding": "longest" if is_long else "max_length"}
        inputs = self._extractor(
            samples, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True, **padding
        )
        options: dict[str, Any] = {"num_beams": request.beams, "max_new_tokens": request.max_new_tokens}
        if config.is_multilingual:
            # Given a language, transformers forgets a task that forced_decoder_ids holds.
            task = request.task or (self._search.task if request.language else None)
            options |= {"language": request.language and f"<|{request.language}|>", "task": task}
        if request.prompt:
            options["prompt_ids"] = self._tokenizer.get_prompt_ids(request.prompt, return_tensors="pt")
        self._language = request.language if config.is_multilingual else "en"
        given = {name: value for name, value in options.items() if value is not None}
        with torch.inference_mode():
            timestamps = is_long or request.timestamps or self._search.timestamps
            (tokens,) = self._model.generate(**inputs, **given, return_timestamps=timestamps)
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True)).strip(), self._language

    def _noting_language(self, *arguments: Any, **options: Any) -> Any:
        tokens = self._detect(*arguments, **options)
        self._language = self._tokenizer.convert_ids_to_tokens(int(tokens[0])).strip("<|>")
        return tokens


def _complete(config: Any, settings: WhisperSettings) -> None:
    """Older fine-tunes lack the tables without which `generate` refuses a language or a long recording."""
    special = settings.tokens
    tables: dict[str, Any] = {
        "is_multilingual": bool(special.languages),
        "no_timestamps_token_id": special.no_timestamps,
    }
    if special.languages:
        tables["lang_to_id"] = {f"<|{code}|>": token for code, token in special.languages.items()}
        tables["task_to_id"] = special.tasks
    for name, table in tables.items():
        if getattr(config, name, None) is None:
            setattr(config, name, table)
    if config.max_length == transformers.GenerationConfig().max_length:  # the library's default, 20, suits no speech
        config.max_length = settings.decoder_positions
