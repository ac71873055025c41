"""Whisper in OpenVINO GenAI's pipeline. It deals in text, which is turned back into tokens here."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import openvino_genai
from numpy.typing import NDArray

from stt_families.whisper.recogniser import WhisperRecogniser
from stt_families.whisper.search.hypothesis import DecodingOptions, Hypothesis
from stt_workflows.plugin import RATE, Chunk, Device, Model, Placement, Span, find_backend


class GenAIWhisper(WhisperRecogniser):
    gives_logits = False

    def __init__(self, model: Model, placement: Placement) -> None:
        placement.choose("OpenVINO GenAI", _obstacle)
        super().__init__(model, placement)

    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        special = self.settings.tokens
        arguments: dict[str, Any] = {
            "max_new_tokens": options.max_new_tokens,
            "num_beams": options.beams,
            "return_timestamps": options.timestamps,
        }
        for option, tokens, form in (("language", special.languages, "<|{}|>"), ("task", special.tasks, "{}")):
            name = next((name for name, token in tokens.items() if token in options.prompt), None)
            if name:
                arguments[option] = form.format(name)
        hint = self.vocabulary.text(options.prompt).strip()
        if hint:
            arguments["initial_prompt"] = hint
        return (self._hypothesis(self._generate(chunk, arguments), options) for chunk in chunks)

    def first_token_probabilities(
        self, chunk: Chunk, among: Sequence[int], phrase: Span | None = None
    ) -> NDArray[np.float32]:
        """The pipeline gives no probabilities, so the language that it chose gets them all."""
        language = self._generate(chunk, {"max_new_tokens": 1}).language
        return np.isin(among, self.settings.tokens.languages[language.strip("<|>")]).astype(np.float32)

    def _generate(self, chunk: Chunk, arguments: dict[str, Any]) -> Any:
        pipeline = functools.partial(self.placement.obtain, "WhisperPipeline", self._compile)
        return self.placement.guarded(lambda: pipeline().generate(chunk.samples, **arguments))

    def _compile(self, device: Device) -> Any:
        for name in self.model.graph_files():
            self.model.path(name)
        on_cpu = {"INFERENCE_NUM_THREADS": self.placement.threads or 0}
        properties = on_cpu if device == "cpu" else {"CACHE_DIR": str(self.placement.blob_cache)}
        return openvino_genai.WhisperPipeline(self.model.folder, device.upper(), **properties)

    def _hypothesis(self, result: Any, options: DecodingOptions) -> Hypothesis:
        tokens = [] if options.timestamps else self._tokens(result.texts[0])
        for phrase in result.chunks if options.timestamps else ():
            start, end = (
                [self._timestamp(seconds)] if seconds >= 0 else [] for seconds in (phrase.start_ts, phrase.end_ts)
            )
            tokens += [*start, *self._tokens(phrase.text), *end]
        return Hypothesis(tuple(tokens), None, ended=len(tokens) < options.max_new_tokens)

    def _tokens(self, text: str) -> list[int]:
        return self.vocabulary.tokens(text) if text.strip() else []

    def _timestamp(self, seconds: float) -> int:
        return self.settings.first_timestamp + round(seconds * RATE / self.settings.samples_per_position)


def _obstacle(device: Device) -> str | None:
    return None if find_backend("openvino").devices(device) else f"OpenVINO finds no {device.upper()} on this machine."
