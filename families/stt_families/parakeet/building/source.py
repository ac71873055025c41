"""The input row: the checkpoint in PyTorch, decoded as transformers 5 does, with none of a package's runtime."""

from collections.abc import Iterator
from importlib.metadata import version
from itertools import groupby

import tokenizers
import torch

from stt_families.building.checkpoints import run_on_cpu
from stt_families.parakeet.building.checkpoint import blank_of
from stt_families.parakeet.building.reference import Reference
from stt_families.parakeet.settings import ParakeetSettings, TransducerSettings
from stt_workflows.plugin import RATE, Model, Placement, Request, Samples, read_config

# transformers takes a recording whole, for which 25 minutes would need 60 GB. Longer ones go through windows.
_WINDOW = 120 * RATE
_CONTEXT = 8 * RATE
_SHORTEST = RATE // 10


class SourceParakeet:
    def __init__(self, model: Model[ParakeetSettings], placement: Placement) -> None:
        run_on_cpu(placement)
        self._settings = model.settings
        self._reference = Reference(model)
        self._tokenizer = tokenizers.Tokenizer.from_file(str(model.folder / "tokenizer.json"))
        self._blank = blank_of(read_config(model.folder / "config.json"))
        self.implementation = (
            f"the encoder of transformers {version('transformers')}, with reference features and "
            f"{'TDT' if model.settings.transducer else 'CTC'} decoding in torch {version('torch')}"
        )

    def __call__(self, samples: Samples, request: Request) -> tuple[str, str | None]:
        languages = self._settings.languages
        language = request.language or (languages[0] if len(languages) == 1 else None)
        if len(samples) < _SHORTEST:
            return "", language
        encoded = torch.cat(list(self._windows(samples)))
        transducer = self._settings.transducer
        if transducer:
            tokens = list(self._transduced(encoded, transducer))
        else:
            tokens = [token for token, _ in groupby(encoded.argmax(dim=1).tolist())]
        return self._tokenizer.decode([token for token in tokens if token != self._blank]).strip(), language

    def _windows(self, samples: Samples) -> Iterator[torch.Tensor]:
        """Each is encoded with some context on both sides, which is then left out."""
        stride = self._settings.stride
        count = -(-len(samples) // _WINDOW)
        step = -(-len(samples) // (count * stride))
        context = _CONTEXT // stride
        for first in range(0, count * step, step):
            lead = min(first, context)
            heard = samples[(first - lead) * stride : (first + step + context) * stride]
            yield self._reference.encode(heard)[lead : lead + step]

    def _transduced(self, encoded: torch.Tensor, settings: TransducerSettings) -> Iterator[int]:
        predicted, state = self._reference.predict(torch.tensor([self._blank]), None)
        position = 0
        count = len(self._settings.labels)
        for _ in range(settings.most_tokens_at_a_position * len(encoded) - 1):
            logits = self._reference.join(encoded[position], predicted[0]).clone()
            logits[list(settings.suppressed)] = -torch.inf
            token = int(logits[:count].argmax())
            duration = settings.durations[int(logits[count:].argmax())]
            yield token
            position += max(duration, token == self._blank)
            if position >= len(encoded):
                return
            if token != self._blank:
                predicted, state = self._reference.predict(torch.tensor([token]), state)
