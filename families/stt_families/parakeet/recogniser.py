"""What both ways of running Parakeet share: the request, and the choice of a decoder."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from stt_families.ctc_decoding import GreedyDecoder
from stt_families.parakeet.scripts import tokens_of_other_scripts
from stt_families.parakeet.settings import ParakeetSettings
from stt_families.parakeet.tdt import Floats, Tokens, Transducer
from stt_families.parakeet.tdt_decoder import TdtDecoder
from stt_workflows.plugin import (
    RATE,
    Chunk,
    Decoder,
    InputError,
    Model,
    Placement,
    Recogniser,
    Request,
    Samples,
    language_code,
)

_SHORTEST = RATE // 10


def long_enough(samples: Samples) -> Samples:
    """For the features to have a spread."""
    return np.pad(samples, (0, max(0, _SHORTEST - len(samples))))


class ParakeetRecogniser(Recogniser):
    takes_prompt, takes_keywords = False, True

    def __init__(self, model: Model[ParakeetSettings], placement: Placement, window: int | None = None) -> None:
        super().__init__(model, placement)
        self.settings = settings = model.settings
        self.window = window or settings.most_positions * settings.stride
        # A transducer that hears part of a word at a chunk's edge often skips whole sentences.
        self.overlap = 0 if settings.transducer else min(RATE, self.window // 8)

    @abstractmethod
    def encode(self, samples: Samples) -> Floats:
        """[positions, width]; with a CTC head, those are its logits."""

    @abstractmethod
    def predict(self, tokens: Tokens, state: Floats) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def join(self, encoded: Floats, predicted: Floats) -> Floats: ...

    def accept(self, request: Request) -> Request:
        asked = {
            "translation": request.task not in (None, "transcribe"),
            "prompt": request.prompt,
            "beam search": (request.beams or 1) > 1,
            "limit on new tokens": request.max_new_tokens,
        }
        if refused := [name for name, is_asked in asked.items() if is_asked]:
            remedy = "Give names and terms as keywords" if request.prompt else "Leave that option out"
            raise InputError(f"Parakeet has no {refused[0]}. {remedy}, or use a Whisper package.")
        known, language = self.settings.languages, request.language and language_code(request.language)
        if known and language and language not in known:
            raise InputError(
                f'This model has no language "{request.language}", only {", ".join(sorted(known))}. '
                "For others, use a Whisper package."
            )
        return replace(request, language=language or (known[0] if len(known) == 1 else None))

    def decoder(self, request: Request) -> Decoder:
        settings = self.settings
        if not settings.transducer:
            return GreedyDecoder(self.logits, settings.labels, settings.stride, request)
        suppressed = [*settings.transducer.suppressed, *tokens_of_other_scripts(settings.labels, request.language)]
        transducer = Transducer(self, settings.transducer, settings.labels, suppressed)
        return TdtDecoder(self.encode, transducer, settings.stride, request)

    def logits(self, chunk: Chunk) -> Floats:
        """[positions, classes]. A transducer's are those after two fixed tokens."""
        encoded = self.encode(chunk.samples)
        if not (transducer := self.settings.transducer):
            return encoded
        predicted, state = np.zeros((2, 1, transducer.state_size), np.float32)
        for token in (transducer.blank, len(self.settings.labels) // 2, len(self.settings.labels) // 3):
            predicted, state = self.predict(np.array([token], np.int32), state)
        return self.join(encoded, predicted.repeat(len(encoded), axis=0))
