"""CTC models as a family."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import RATE
from stt_workflows.data.languages import language_code
from stt_workflows.data.segmentation import Chunk
from stt_workflows.data.speech_detector import FRAME
from stt_workflows.errors import InputError
from stt_workflows.model.folder import Model
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.ctc.acoustic import Acoustic
from stt_workflows.runtime.ctc.decoding import CtcDecoder
from stt_workflows.runtime.ctc.settings import CtcSettings
from stt_workflows.runtime.family import Family, Feeds, Request
from stt_workflows.runtime.transcript import Segment

if TYPE_CHECKING:
    from stt_workflows.runtime.ctc.pytorch import PyTorchAcoustic


class Ctc(Family):
    hearing_role = "acoustic"

    def __init__(self, model: Model, backend: Backend) -> None:
        super().__init__(model, backend)
        self.settings = CtcSettings.model_validate(model.manifest.settings)
        self._acoustic: Acoustic | PyTorchAcoustic
        if model.manifest.format == "pytorch":
            from stt_workflows.runtime.ctc import pytorch

            self._acoustic = pytorch.PyTorchAcoustic(model, self.settings)
        else:
            self._acoustic = Acoustic(model, backend, self.settings)
        self.window = self._acoustic.window
        self.context = min(RATE, self.window // 8 // FRAME * FRAME)

    def accept(self, request: Request) -> Request:
        asked = {
            "translation": request.task not in (None, "transcribe"),
            "prompt": request.prompt,
            "beam search": (request.beams or 1) > 1,
        }
        if refused := [name for name, is_asked in asked.items() if is_asked]:
            raise InputError(f"A CTC model has no {refused[0]}. Leave that option out, or use a Whisper package.")
        return replace(request, language=request.language and language_code(request.language))

    def detect_language(self, chunks: Sequence[Chunk]) -> None:
        return None

    def transcribe(self, batches: Iterator[Sequence[Chunk]], request: Request) -> Iterator[list[Segment]]:
        decoder = CtcDecoder(self.settings, request.word_times)
        for chunks in batches:
            yield [segment for chunk in chunks for segment in decoder.add(chunk, self.probe(chunk))]
        yield decoder.finish()

    def probe(self, chunk: Chunk) -> NDArray[np.float32]:
        return self._acoustic.logits(chunk.samples)

    def calibration_feeds(self, chunk: Chunk) -> Feeds:
        assert isinstance(self._acoustic, Acoustic)
        return self._acoustic.prepare(chunk.samples)[1]
