"""Whisper as a family: checks a request, and puts the engine, the retries and the timing together."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.languages import language_code
from stt_workflows.data.segmentation import Chunk
from stt_workflows.errors import InputError, suggest
from stt_workflows.model.folder import Model
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.family import Family, Feeds, Request
from stt_workflows.runtime.transcript import Segment
from stt_workflows.runtime.whisper.engine import Decoding, Engine
from stt_workflows.runtime.whisper.genai import GenAIEngine
from stt_workflows.runtime.whisper.in_graph import InGraphEngine
from stt_workflows.runtime.whisper.retries import RobustDecoder
from stt_workflows.runtime.whisper.segments import SegmentBuilder
from stt_workflows.runtime.whisper.settings import TOKENIZER_FILE, WhisperSettings
from stt_workflows.runtime.whisper.stepwise import StepwiseEngine
from stt_workflows.runtime.whisper.vocabulary import Vocabulary

MAX_BEAMS = 16
_SURE_OF_LANGUAGE = 0.8

log = logging.getLogger(__name__)


class Whisper(Family):
    hearing_role = "encoder"

    def __init__(self, model: Model, backend: Backend) -> None:
        super().__init__(model, backend)
        self.settings = WhisperSettings.model_validate(model.manifest.settings)
        self.engine: Engine
        if model.manifest.format == "pytorch":
            from stt_workflows.runtime.whisper.checkpoint import load_tokenizer
            from stt_workflows.runtime.whisper.pytorch import PyTorchEngine

            self.vocabulary = Vocabulary(load_tokenizer(model.folder), self.settings.tokens)
            self.engine = PyTorchEngine(model, self.settings)
        else:
            self.vocabulary = Vocabulary.read(model.asset(TOKENIZER_FILE), self.settings.tokens)
            if model.manifest.format == "genai":
                self.engine = GenAIEngine(model, backend, self.settings, self.vocabulary)
            elif "beam_search" in model.manifest.traits:
                self.engine = InGraphEngine(model, backend, self.settings)
            else:
                self.engine = StepwiseEngine(model, backend, self.settings)
        self.window = self.engine.window

    def accept(self, request: Request) -> Request:
        special = self.settings.tokens
        languages, tasks = list(special.languages) or ["en"], list(special.tasks) or ["transcribe"]
        language = (
            language_code(request.language)
            if request.language and request.language != "auto"
            else self.settings.language
        )
        if language is not None and language not in languages:
            raise InputError(f'This model has no language "{request.language}". {suggest(language, languages)}')
        if (task := request.task or self.settings.search.task) not in tasks:
            raise InputError(f'This model has no task "{task}". {suggest(task, tasks)}')
        if request.beams is not None and not 1 <= request.beams <= MAX_BEAMS:
            raise InputError(f"The number of beams is {request.beams}. Give 1 to {MAX_BEAMS}.")
        if request.max_new_tokens is not None and request.max_new_tokens < 1:
            raise InputError(f"The token limit is {request.max_new_tokens}. Give 1 or more.")
        if request.word_times and not self.engine.gives_word_times:
            raise InputError("This package gives no word times. One from whisper_cpu.json does.")
        return replace(request, task=task, language=language if special.languages else "en")

    def detect_language(self, chunks: Sequence[Chunk]) -> str:
        """Chunks that hold no speech, such as an opening jingle, put little weight on any language."""
        languages = self.settings.tokens.languages
        ids = list(languages.values())
        votes = np.zeros(len(ids))
        for chunk in chunks:
            probabilities = self.engine.first_token_probabilities(chunk)[ids]
            votes += probabilities * len(chunk.speech)
            if probabilities.max() > _SURE_OF_LANGUAGE:
                break
        return list(languages)[int(votes.argmax())]

    def transcribe(self, batches: Iterator[Sequence[Chunk]], request: Request) -> Iterator[list[Segment]]:
        decoder = RobustDecoder(self.engine, self.decoding(request), self.vocabulary.text)
        builder = SegmentBuilder(self.engine, self.vocabulary, request)
        for chunks in batches:
            yield [segment for piece in decoder.decode(chunks) for segment in builder.build(piece)]

    def probe(self, chunk: Chunk) -> NDArray[np.float32]:
        return self.engine.logits(chunk, [self.settings.tokens.start, *self.vocabulary.tokens("One, two, three")][:7])

    def calibration_feeds(self, chunk: Chunk) -> Feeds:
        assert isinstance(self.engine, StepwiseEngine)
        bucket = self.engine.buckets.candidates(chunk, 1)[0]
        return self.engine.features.encoder_feeds(chunk.samples, bucket.positions)

    def decoding(self, request: Request) -> Decoding:
        text = (request.prompt or "").strip()
        # Whisper takes the prompt as just said. Left open, it goes on from it, and skips words that it holds.
        hint = self.vocabulary.tokens(f"{text}." if text[-1].isalnum() else text) if text else []
        longest_hint = self.engine.max_tokens // 2 - 1
        if len(hint) > longest_hint:
            log.warning("The prompt has %d tokens; only its last %d fit the model.", len(hint), longest_hint)
        prompt = self.vocabulary.prompt(request, hint[-longest_hint:])
        room = self.engine.max_tokens - len(prompt)
        if request.max_new_tokens and request.max_new_tokens > room:
            log.warning("The model holds %d new tokens, so the limit of %d is clamped.", room, request.max_new_tokens)
        limit = min(room, request.max_new_tokens or room)
        return Decoding(prompt, limit, request.timestamps, request.beams or self.settings.search.beams)
