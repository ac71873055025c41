"""The engine for three graphs (encoder, decoder, head) with the loop on the host, static or dynamic."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.segmentation import Chunk
from stt_workflows.model.folder import Model
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.family import Feeds
from stt_workflows.runtime.whisper.buckets import Bucket, Buckets
from stt_workflows.runtime.whisper.decoder_state import MASKED, DecoderState, cache_names
from stt_workflows.runtime.whisper.engine import Decoding, Engine, Hypothesis
from stt_workflows.runtime.whisper.features import Features
from stt_workflows.runtime.whisper.search import Search
from stt_workflows.runtime.whisper.settings import MEL_FILTERS_FILE, WhisperSettings
from stt_workflows.runtime.whisper.token_rules import TokenRules


class StepwiseEngine(Engine):
    gives_word_times = True

    def __init__(self, model: Model, backend: Backend, settings: WhisperSettings) -> None:
        self.settings = settings
        self.features = Features(settings, np.load(model.asset(MEL_FILTERS_FILE)))
        self.buckets = Buckets(model, settings)
        self._backend = backend
        (self._head,) = model.graphs("head")
        self._cross_names = cache_names("cross", settings.decoder_layers)
        self._last_encoded: tuple[Chunk, Bucket, Feeds] | None = None

    @property
    def window(self) -> int:
        return self.settings.samples_held(self.buckets.all[-1].positions)

    @property
    def max_tokens(self) -> int:
        return self.buckets.all[-1].slots

    def decode(self, chunks: Sequence[Chunk], decoding: Decoding) -> list[Hypothesis]:
        if len(chunks) > 1 and not self.buckets.are_static and decoding.beams == 1:
            buckets = [self.buckets.candidates(chunk, len(decoding.prompt))[0] for chunk in chunks]
            return self._search(buckets[0], self._encode_batch(chunks, buckets), decoding)
        return [self._decode_one(chunk, decoding) for chunk in chunks]

    def logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        bucket = self.buckets.candidates(chunk, len(tokens))[0]
        state = DecoderState(self._backend, self.settings, bucket, self._encode(chunk, bucket))
        (hidden,) = state.advance(np.array([tokens], np.int32))
        return np.concatenate([self._project(hidden[:, index]).copy() for index in range(len(tokens))])

    def attention(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        settings = self.settings
        bucket = self.buckets.candidates(chunk, 1)[0]
        if bucket.slots < len(tokens):
            bucket = self.buckets.all[-1]
        encoded = self._encode(chunk, bucket)
        layers = sorted({layer for layer, _ in settings.alignment_heads})
        state = DecoderState(self._backend, settings, bucket, encoded)
        outputs = state.advance(np.array([tokens], np.int32), [f"query_{layer}" for layer in layers])
        queries = {
            layer: output.reshape(len(tokens), settings.heads, -1)
            for layer, output in zip(layers, outputs, strict=True)
        }
        heard = -(-len(chunk.samples) // settings.samples_per_position)
        return np.stack(
            [
                np.einsum("td,pd->tp", queries[layer][:, head], encoded[f"cross_key_{layer}"][0, head, :heard])
                for layer, head in settings.alignment_heads
            ]
        )

    def _decode_one(self, chunk: Chunk, decoding: Decoding) -> Hypothesis:
        if chunk.of_long_recording and self.buckets.are_static:
            # Both are loaded now, so that a recording's first minute shows the memory that it will need.
            for bucket in self.buckets.for_long_recordings(len(decoding.prompt)):
                for graph in (bucket.encoder, *bucket.decoders):
                    self._backend.session(graph)
        slots = 0
        for bucket in self.buckets.candidates(chunk, len(decoding.prompt)):
            if bucket.slots < 2 * slots and bucket is not self.buckets.all[-1]:
                continue  # the last cache overflowed, and one barely larger would too
            (hypothesis,) = self._search(bucket, self._encode(chunk, bucket), decoding)
            if hypothesis.ended or len(hypothesis.tokens) == decoding.max_new_tokens:
                break
            slots = bucket.slots
        return hypothesis

    def _search(self, bucket: Bucket, encoded: Feeds, decoding: Decoding) -> list[Hypothesis]:
        state = DecoderState(self._backend, self.settings, bucket, encoded)
        prompts = np.array([decoding.prompt] * len(encoded["key_bias"]), np.int32)
        hidden = state.advance(prompts)[0][:, -1]
        rules = TokenRules(self.settings, decoding.timestamps)
        limit = min(decoding.max_new_tokens, bucket.slots - len(decoding.prompt))
        search = Search(state, self._project, rules, self.settings.tokens.end, limit)
        return search.greedy(hidden) if decoding.beams == 1 else [search.beam(hidden, decoding.beams)]

    def _encode(self, chunk: Chunk, bucket: Bucket) -> Feeds:
        """The decoder's inputs. The last result is kept, since language detection comes before decoding."""
        if self._last_encoded and self._last_encoded[0] is chunk and self._last_encoded[1] == bucket:
            return self._last_encoded[2]
        self._last_encoded = None
        self._backend.load_together([bucket.encoder, *bucket.decoders, self._head])
        feeds = self.features.encoder_feeds(chunk.samples, bucket.positions)
        cross = self._backend.session(bucket.encoder).run(feeds, self._cross_names)
        encoded = {"key_bias": feeds["key_bias"], **dict(zip(self._cross_names, cross, strict=True))}
        self._last_encoded = (chunk, bucket, encoded)
        return encoded

    def _encode_batch(self, chunks: Sequence[Chunk], buckets: Sequence[Bucket]) -> Feeds:
        """The encoder gains nothing from a batch, so each chunk runs at its own length and is padded after."""
        rows, longest = len(chunks), max(bucket.positions for bucket in buckets)
        shape = (rows, self.settings.heads, longest, self.settings.head_size)
        batch: Feeds = {name: np.zeros(shape, np.float32) for name in self._cross_names}
        batch["key_bias"] = np.full((rows, 1, 1, longest), MASKED, np.float32)
        for row, (chunk, bucket) in enumerate(zip(chunks, buckets, strict=True)):
            encoded = self._encode(chunk, bucket)
            batch["key_bias"][row, ..., : bucket.positions] = encoded["key_bias"][0]
            for name in self._cross_names:
                batch[name][row, :, : bucket.positions] = encoded[name][0]
        return batch

    def _project(self, hidden: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._backend.session(self._head).run({"hidden": np.ascontiguousarray(hidden)}, ["logits"])[0]
