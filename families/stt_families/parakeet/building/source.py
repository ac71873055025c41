"""Parakeet as transformers' own users run it: its features, `generate` and tokenizer."""

from collections.abc import Iterator

import numpy as np
import torch
import transformers

from stt_families.building.checkpoints import run_on_cpu
from stt_families.parakeet.building.library import feature_extractor, load_model
from stt_families.parakeet.settings import ParakeetSettings
from stt_workflows.plugin import RATE, Model, Placement, Request, Samples

# Lengths are in samples. transformers takes a recording whole, for which 25 minutes would need 60 GB.
_LONGEST_PART = 120 * RATE
_CUT_SEARCH = 30 * RATE
_PAUSE = RATE // 4
_SHORTEST = RATE // 10  # the features need several frames


class SourceParakeet:
    def __init__(self, model: Model[ParakeetSettings], placement: Placement) -> None:
        run_on_cpu(placement)
        self._settings = model.settings
        self._model = load_model(model)
        self._extractor = feature_extractor(model)
        self._tokenizer = transformers.ParakeetTokenizer.from_pretrained(model.folder)

    def __call__(self, samples: Samples, request: Request) -> tuple[str, str | None]:
        languages = self._settings.languages
        only_language = languages[0] if len(languages) == 1 else None
        texts = [self._text_of(part) for part in _parts(samples) if len(part) >= _SHORTEST]
        return " ".join(texts).strip(), request.language or only_language

    @torch.inference_mode()
    def _text_of(self, samples: Samples) -> str:
        inputs = self._extractor(samples, sampling_rate=RATE, return_tensors="pt")
        transducer = self._settings.transducer
        if transducer:
            (tokens,) = self._model.generate(**inputs, decoder_start_token_id=transducer.blank).sequences
        else:
            (tokens,) = self._model.generate(**inputs)
        text = self._tokenizer.decode(tokens, skip_special_tokens=True, group_tokens=transducer is None)
        return str(text).strip()


def _parts(samples: Samples) -> Iterator[Samples]:
    """A longer recording is cut at its quietest moments. Our cutter is not used, since it is part of what is judged."""
    while len(samples) > _LONGEST_PART:
        search_start = _LONGEST_PART - _CUT_SEARCH
        power = samples[search_start:_LONGEST_PART].reshape(-1, _PAUSE).var(axis=1)
        cut = search_start + int(np.argmin(power)) * _PAUSE + _PAUSE // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples
