"""Whisper as one ONNX graph that holds the search, and perhaps the audio front end too."""

import struct
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.features import Features
from stt_families.whisper.recogniser import WhisperRecogniser
from stt_families.whisper.search.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.settings import FRAMES_PER_POSITION, MEL_FILTERS_FILE, WhisperSettings
from stt_workflows.plugin import RATE, Backend, Chunk, Feeds, Model, Samples, Span


class InGraphWhisper(WhisperRecogniser):
    gives_logits = False

    def __init__(self, model: Model, backend: Backend) -> None:
        super().__init__(model, backend.placement)
        self._backend = backend
        (self._graph,) = model.graphs("search")
        self._features = Features(self.settings, np.load(model.asset(MEL_FILTERS_FILE)))
        self._allowed = vocabulary_mask(self.settings, self.settings.suppressed)

    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        return (self._search(chunk, options, self._allowed) for chunk in chunks)

    def first_token_probabilities(
        self, chunk: Chunk, among: Sequence[int], phrase: Span | None = None
    ) -> NDArray[np.float32]:
        """The graph gives no probabilities, so the likeliest language gets them all."""
        options = DecodingOptions((self.settings.tokens.start,), max_new_tokens=1)
        chosen = self._search(chunk, options, 1 - vocabulary_mask(self.settings, among)).tokens
        return np.isin(among, chosen).astype(np.float32)

    def _search(self, chunk: Chunk, options: DecodingOptions, allowed: NDArray[np.int32]) -> Hypothesis:
        feeds = self.audio_feeds(chunk) | {
            "decoder_input_ids": np.array([options.prompt], np.int32),
            # The operator fails when it is asked for just one token.
            "max_length": np.array([len(options.prompt) + max(2, options.max_new_tokens)], np.int32),
            "num_beams": np.array([options.beams], np.int32),
            "logits_processor": np.array([options.timestamps], np.int32),
            "vocab_mask": allowed,
        }
        (sequences,) = self._backend.session(self._graph).run(feeds, ["sequences"])
        tokens = np.asarray(sequences)[0, 0, len(options.prompt) :][: options.max_new_tokens].tolist()
        ended = self.settings.tokens.end in tokens
        return Hypothesis(tuple(tokens[: tokens.index(self.settings.tokens.end)] if ended else tokens), None, ended)

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        samples = chunk.samples
        if "audio_stream" in self._graph.inputs:
            return {"audio_stream": np.frombuffer(float_wav(samples), np.uint8)[None]}
        if "audio_pcm" in self._graph.inputs:
            return {"audio_pcm": samples[None]}
        frames = self.settings.positions_needed(len(samples)) * FRAMES_PER_POSITION
        return {"input_features": self._features.log_mel(samples, frames)[None]}


def vocabulary_mask(settings: WhisperSettings, suppressed: Iterable[int]) -> NDArray[np.int32]:
    allowed = np.ones(settings.vocabulary_size, np.int32)
    allowed[list(suppressed)] = 0
    return allowed


def float_wav(samples: Samples) -> bytes:
    """The standard library writes only integers, which would round the samples."""
    data = samples.astype("<f4").tobytes()
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 3, 1, RATE, RATE * 4, 4, 32)
    return (
        struct.pack("<4sI4s", b"RIFF", 36 + len(data), b"WAVE") + form + struct.pack("<4sI", b"data", len(data)) + data
    )
