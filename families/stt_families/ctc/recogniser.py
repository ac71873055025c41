"""What both ways of running a CTC model share: the request, the samples' level, and greedy decoding."""

import math
from dataclasses import replace

import numpy as np

from stt_families.ctc.settings import CtcSettings
from stt_families.ctc_decoding import CtcDecoder
from stt_families.ctc_keywords import Alphabet
from stt_families.greedy_options import refuse_search_options
from stt_families.keywords import check_spellings
from stt_workflows.plugin import (
    RATE,
    Decoder,
    Model,
    Placement,
    Recogniser,
    Request,
    Samples,
    language_code,
)

SHORTEST = RATE // 10
_DYNAMIC_WINDOW = 20 * RATE  # attention's cost grows with the square, and training saw little that was longer


class CtcRecogniser(Recogniser):
    takes_prompt = False
    takes_keywords = True

    def __init__(self, model: Model[CtcSettings], placement: Placement, window: int | None = None) -> None:
        super().__init__(model, placement)
        self.settings = model.settings
        self.window = window or _DYNAMIC_WINDOW
        self.overlap = min(RATE, self.window // 8)
        if self.settings.writes_phonemes:  # they come faster than words, repeat more, and spell no language
            self.thresholds = replace(
                self.thresholds,
                fastest_words_per_s=math.inf,
                loop_compression_ratio=math.inf,
                checks_written_language=False,
            )

    def accept(self, request: Request) -> Request:
        refuse_search_options(request, "A CTC model")
        if request.keywords:
            check_spellings(request.keywords, Alphabet(self.settings.labels).can_write)
        return replace(request, language=request.language and language_code(request.language))

    def decoder(self, request: Request) -> Decoder:
        return CtcDecoder(self.logits, self.settings.labels, self.settings.stride, request)

    def normalised(self, samples: Samples) -> Samples:
        """Before any padding, which would dilute the statistics."""
        if self.settings.normalise:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + np.float32(1e-7))
        return np.pad(samples, (0, max(0, SHORTEST - len(samples))))
