"""The engine for OpenVINO GenAI's WhisperPipeline. It deals in text, which is turned back into tokens here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import RATE
from stt_workflows.data.segmentation import Chunk
from stt_workflows.model.folder import Model
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.whisper.engine import Decoding, Engine, Hypothesis
from stt_workflows.runtime.whisper.settings import WhisperSettings
from stt_workflows.runtime.whisper.vocabulary import Vocabulary


class GenAIEngine(Engine):
    def __init__(self, model: Model, backend: Backend, settings: WhisperSettings, vocabulary: Vocabulary) -> None:
        self.settings, self._backend, self._vocabulary = settings, backend, vocabulary
        (self._graph,) = model.graphs("encoder")

    def decode(self, chunks: Sequence[Chunk], decoding: Decoding) -> list[Hypothesis]:
        special = self.settings.tokens
        options: dict[str, Any] = {
            "max_new_tokens": decoding.max_new_tokens,
            "num_beams": decoding.beams,
            "return_timestamps": decoding.timestamps,
        }
        for option, tokens, form in (("language", special.languages, "<|{}|>"), ("task", special.tasks, "{}")):
            if name := next((name for name, token in tokens.items() if token in decoding.prompt), None):
                options[option] = form.format(name)
        if hint := self._vocabulary.text(decoding.prompt).strip():
            options["initial_prompt"] = hint
        return [self._hypothesis(self._generate(chunk, options), decoding) for chunk in chunks]

    def first_token_probabilities(self, chunk: Chunk) -> NDArray[np.float32]:
        """The pipeline gives no probabilities, so the language that it chose gets them all."""
        probabilities = np.zeros(self.settings.vocabulary_size, np.float32)
        language = self._generate(chunk, {"max_new_tokens": 1}).language
        probabilities[self.settings.tokens.languages[language.strip("<|>")]] = 1
        return probabilities

    def _generate(self, chunk: Chunk, options: dict[str, Any]) -> Any:
        pipeline: Any = self._backend.session(self._graph)
        return pipeline.generate(chunk.samples, **options)

    def _hypothesis(self, result: Any, decoding: Decoding) -> Hypothesis:
        tokens = [] if decoding.timestamps else self._tokens(result.texts[0])
        for phrase in result.chunks if decoding.timestamps else ():
            start, end = (
                [self._timestamp(seconds)] if seconds >= 0 else [] for seconds in (phrase.start_ts, phrase.end_ts)
            )
            tokens += [*start, *self._tokens(phrase.text), *end]
        return Hypothesis(tuple(tokens), None, ended=len(tokens) < decoding.max_new_tokens)

    def _tokens(self, text: str) -> list[int]:
        return self._vocabulary.tokens(text) if text.strip() else []

    def _timestamp(self, seconds: float) -> int:
        return self.settings.first_timestamp + round(seconds * RATE / self.settings.samples_per_position)
