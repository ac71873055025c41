"""The engine for one ONNX graph that holds the search, and perhaps the audio front end too."""

import struct
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import RATE, Samples
from stt_workflows.data.segmentation import Chunk
from stt_workflows.model.folder import Model
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.family import Feeds
from stt_workflows.runtime.whisper.engine import Decoding, Engine, Hypothesis
from stt_workflows.runtime.whisper.features import Features
from stt_workflows.runtime.whisper.settings import FRAMES_PER_POSITION, MEL_FILTERS_FILE, WhisperSettings


class InGraphEngine(Engine):
    def __init__(self, model: Model, backend: Backend, settings: WhisperSettings) -> None:
        self.settings, self._backend = settings, backend
        (self._graph,) = model.graphs("search")
        self._features = Features(settings, np.load(model.asset(MEL_FILTERS_FILE)))
        self._allowed = allowing_all_but(settings, settings.suppressed)

    def decode(self, chunks: Sequence[Chunk], decoding: Decoding) -> list[Hypothesis]:
        return [self._search(chunk, decoding, self._allowed) for chunk in chunks]

    def first_token_probabilities(self, chunk: Chunk) -> NDArray[np.float32]:
        """The graph gives no probabilities, so the likeliest language gets them all."""
        languages = 1 - allowing_all_but(self.settings, self.settings.tokens.languages.values())
        chosen = self._search(chunk, Decoding((self.settings.tokens.start,), max_new_tokens=1), languages).tokens
        return (1 - allowing_all_but(self.settings, chosen)).astype(np.float32)

    def _search(self, chunk: Chunk, decoding: Decoding, allowed: NDArray[np.int32]) -> Hypothesis:
        feeds = self._audio_feeds(chunk.samples) | {
            "decoder_input_ids": np.array([decoding.prompt], np.int32),
            # The operator fails when it is asked for just one token.
            "max_length": np.array([len(decoding.prompt) + max(2, decoding.max_new_tokens)], np.int32),
            "num_beams": np.array([decoding.beams], np.int32),
            "logits_processor": np.array([decoding.timestamps], np.int32),
            "vocab_mask": allowed,
        }
        (sequences,) = self._backend.session(self._graph).run(feeds, ["sequences"])
        tokens = sequences[0, 0, len(decoding.prompt) :][: decoding.max_new_tokens].tolist()
        ended = self.settings.tokens.end in tokens
        return Hypothesis(tuple(tokens[: tokens.index(self.settings.tokens.end)] if ended else tokens), None, ended)

    def _audio_feeds(self, samples: Samples) -> Feeds:
        if "audio_stream" in self._graph.inputs:
            return {"audio_stream": np.frombuffer(float_wav(samples), np.uint8)[None]}
        if "audio_pcm" in self._graph.inputs:
            return {"audio_pcm": samples[None]}
        frames = self.settings.positions_needed(len(samples)) * FRAMES_PER_POSITION
        return {"input_features": self._features.log_mel(samples, frames)[None]}


def allowing_all_but(settings: WhisperSettings, tokens: Iterable[int]) -> NDArray[np.int32]:
    allowed = np.ones(settings.vocabulary_size, np.int32)
    allowed[list(tokens)] = 0
    return allowed


def float_wav(samples: Samples) -> bytes:
    """The standard library writes only integers, which would round the samples."""
    data = samples.astype("<f4").tobytes()
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 3, 1, RATE, RATE * 4, 4, 32)
    return (
        struct.pack("<4sI4s", b"RIFF", 36 + len(data), b"WAVE") + form + struct.pack("<4sI", b"data", len(data)) + data
    )
