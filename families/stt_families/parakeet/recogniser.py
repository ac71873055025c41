"""What both ways of running Parakeet share: the request, and the choice of a decoder."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from stt_families.ctc_decoding import CtcDecoder
from stt_families.ctc_keywords import Alphabet
from stt_families.greedy_options import refuse_search_options
from stt_families.keywords import check_spellings
from stt_families.parakeet.scripts import has_other_script, tokens_of_other_scripts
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
_MOST_DECODERS_KEPT = 8  # since indexing the tokens for a language and its keywords takes milliseconds


def long_enough(samples: Samples) -> Samples:
    """Pads a very short clip. Its features are divided by their spread, which takes several frames."""
    return np.pad(samples, (0, max(0, _SHORTEST - len(samples))))


def accepted(request: Request, settings: ParakeetSettings) -> Request:
    """With its language as the model card names it. Raises InputError for what no Parakeet can do."""
    refuse_search_options(request, "Parakeet")
    known = settings.languages
    language = request.language and language_code(request.language)
    if known and language and language not in known:
        raise InputError(
            f'This model has no language "{request.language}", only {", ".join(sorted(known))}. '
            "For others, use a Whisper package."
        )
    if not language and len(known) == 1:
        language = known[0]
    return replace(request, language=language or None)


class ParakeetRecogniser(Recogniser):
    takes_prompt = False
    takes_keywords = True

    def __init__(self, model: Model[ParakeetSettings], placement: Placement, window: int | None = None) -> None:
        super().__init__(model, placement)
        settings = model.settings
        self.settings = settings
        self._decoders: dict[Hashable, TdtDecoder] = {}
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
        request = accepted(request, self.settings)
        language = request.language
        if request.keywords and self.settings.transducer:
            check_spellings(request.keywords, self._transducer(language, is_careful=False).can_write)
        elif request.keywords:
            check_spellings(request.keywords, Alphabet(self.settings.labels).can_write)
        return request

    def decoder(self, request: Request) -> Decoder:
        settings = self.settings
        if not settings.transducer:
            return CtcDecoder(self.logits, settings.labels, settings.stride, request)
        is_careful = request.effort == "careful" and self.has_careful_search(request)
        key = (request.language, is_careful, request.keywords)
        if key not in self._decoders:
            if len(self._decoders) >= _MOST_DECODERS_KEPT:
                self._decoders.clear()
            transducer = self._transducer(request.language, is_careful)
            self._decoders[key] = TdtDecoder(self.encode, transducer, settings.stride, request.keywords)
        return self._decoders[key]

    def has_careful_search(self, request: Request) -> bool:
        """It keeps to the language's own letters."""
        return self.settings.transducer is not None and has_other_script(request.language)

    def _transducer(self, language: str | None, is_careful: bool) -> Transducer:
        assert self.settings.transducer is not None
        ruled_out = tokens_of_other_scripts(self.settings.labels, language, is_careful)
        return Transducer(
            self, self.settings.transducer, self.settings.labels, ruled_out, replaces_ruled_out=is_careful
        )

    def logits(self, chunk: Chunk) -> Floats:
        """[positions, classes]. For comparing devices. A transducer's depend on the text, so two tokens are made up."""
        encoded = self.encode(chunk.samples)
        transducer = self.settings.transducer
        if not transducer:
            return encoded
        predicted, state = np.zeros((2, 1, transducer.state_size), np.float32)
        for token in (transducer.blank, len(self.settings.labels) // 2, len(self.settings.labels) // 3):
            predicted, state = self.predict(np.array([token], np.int32), state)
        return self.join(encoded, predicted.repeat(len(encoded), axis=0))
