"""Whisper as three graphs (encoder, decoder, head) with the loop on the host, static or dynamic."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.alignment import softmax
from stt_families.whisper.beam_search import BeamSearch
from stt_families.whisper.buckets import Bucket, Buckets
from stt_families.whisper.decoder_state import MASKED, DecoderState, cache_names
from stt_families.whisper.features import Features
from stt_families.whisper.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.logit_filter import LogitFilter
from stt_families.whisper.recogniser import WhisperRecogniser
from stt_families.whisper.search import Search, greedy
from stt_families.whisper.settings import MEL_FILTERS_FILE
from stt_workflows.plugin import Backend, Chunk, Feeds, Model, Tensor


class StepwiseWhisper(WhisperRecogniser):
    gives_attention = takes_keywords = True

    def __init__(self, model: Model, backend: Backend) -> None:
        super().__init__(model, backend.placement)
        self.features = Features(self.settings, np.load(model.asset(MEL_FILTERS_FILE)))
        self.buckets = Buckets(model, self.settings)
        largest = self.buckets.all[-1]
        self.window, self.max_tokens = self.settings.samples_held(largest.positions), largest.slots
        self._backend = backend
        (self._head,) = model.graphs("head")
        self._cross_names = cache_names("cross", self.settings.decoder_layers)
        self._last_encoded: tuple[Chunk, Bucket, dict[str, Tensor]] | None = None

    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        if len(chunks) > 1 and not self.buckets.are_static and options.beams == 1:
            buckets = [self.buckets.candidates(chunk, len(options.prompt))[0] for chunk in chunks]
            return iter(self._search(chunks, buckets[0], self._encode_batch(chunks, buckets), options))
        return (self._decode_one(chunk, options) for chunk in chunks)

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        return self.features.encoder_feeds(chunk.samples, self.buckets.candidates(chunk, 1)[0].positions)

    def forced_logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        bucket = self.buckets.candidates(chunk, len(tokens))[0]
        state = DecoderState(self._backend, self.settings, bucket, self._encode(chunk, bucket))
        hidden = state.advance(np.array([tokens], np.int32)).hidden
        return np.concatenate([self._project(hidden[:, index]).copy() for index in range(len(tokens))])

    def language_probabilities(
        self, chunk: Chunk, among: Sequence[int], part: range | None = None
    ) -> NDArray[np.float32]:
        """For a part, the decoder's attention to the rest of the audio is masked, so the encoder need not run again."""
        if part is None:
            return super().language_probabilities(chunk, among)
        bucket = self.buckets.candidates(chunk, 1)[0]
        encoded = self._encode(chunk, bucket)
        key_bias = np.array(encoded["key_bias"])
        key_bias[..., : part.start] = key_bias[..., part.stop : self._audio_positions(chunk)] = MASKED
        state = DecoderState(self._backend, self.settings, bucket, encoded | {"key_bias": key_bias})
        hidden = state.advance(np.array([[self.settings.tokens.start]], np.int32)).hidden
        return softmax(self._project(hidden[:, 0])[0])[list(among)]

    def _audio_positions(self, chunk: Chunk) -> int:
        return -(-len(chunk.samples) // self.settings.samples_per_position)

    def _decode_one(self, chunk: Chunk, options: DecodingOptions) -> Hypothesis:
        if chunk.of_long_recording and self.buckets.are_static:
            # Both are loaded now, so that a recording's first minute shows the memory that it will need.
            both = self.buckets.for_long_recordings(len(options.prompt))
            self._backend.preload([graph for bucket in both for graph in (bucket.encoder, *bucket.decoders)])
        slots = 0
        for bucket in self.buckets.candidates(chunk, len(options.prompt)):
            if bucket.slots < 2 * slots and bucket is not self.buckets.all[-1]:
                continue  # the last cache overflowed, and one barely larger would too
            (hypothesis,) = self._search([chunk], bucket, self._encode(chunk, bucket), options)
            is_full = len(options.prompt) + len(hypothesis.tokens) == bucket.slots
            if hypothesis.ended or not is_full or len(hypothesis.tokens) == options.max_new_tokens:
                break
            slots = bucket.slots
        return hypothesis

    def _search(
        self, chunks: Sequence[Chunk], bucket: Bucket, encoded: dict[str, Tensor], options: DecodingOptions
    ) -> list[Hypothesis]:
        keys = [self._aligning_keys(encoded, row, chunk) for row, chunk in enumerate(chunks)]
        state = DecoderState(self._backend, self.settings, bucket, encoded)
        prompt = state.advance(np.array([options.prompt] * len(chunks), np.int32))
        logit_filter = LogitFilter(self.settings, options.timestamps)
        limit = min(options.max_new_tokens, bucket.slots - len(options.prompt))
        search = Search(state, prompt, keys, self._project, logit_filter, self.settings.tokens.end, limit)
        return greedy(search) if options.beams == 1 else [BeamSearch(search, options).best()]

    def _aligning_keys(self, encoded: dict[str, Tensor], row: int, chunk: Chunk) -> NDArray[np.float32]:
        """The one part of the caches that the host reads, once for each chunk."""
        positions, heads = self._audio_positions(chunk), self.settings.aligning_heads
        return np.stack([np.asarray(encoded[f"cross_key_{layer}"][row, head, :positions]) for layer, head in heads])

    def _encode(self, chunk: Chunk, bucket: Bucket) -> dict[str, Tensor]:
        """The decoder's inputs. The last result is kept, since language detection comes before decoding."""
        if self._last_encoded and self._last_encoded[0] is chunk and self._last_encoded[1] == bucket:
            return self._last_encoded[2]
        self._last_encoded = None
        self._backend.preload([bucket.encoder, *bucket.decoders, self._head])
        feeds = self.features.encoder_feeds(chunk.samples, bucket.positions)
        cross = self._backend.session(bucket.encoder).run(feeds, self._cross_names)
        encoded: dict[str, Tensor] = {"key_bias": feeds["key_bias"], **dict(zip(self._cross_names, cross, strict=True))}
        self._last_encoded = (chunk, bucket, encoded)
        return encoded

    def _encode_batch(self, chunks: Sequence[Chunk], buckets: Sequence[Bucket]) -> dict[str, Tensor]:
        """The encoder gains nothing from a batch, so each chunk runs at its own length and is padded after."""
        rows, longest = len(chunks), max(bucket.positions for bucket in buckets)
        shape = (rows, self.settings.heads, longest, self.settings.head_size)
        batch = {name: self._backend.zeros(shape) for name in self._cross_names}
        batch["key_bias"] = np.full((rows, 1, 1, longest), MASKED, np.float32)
        for row, (chunk, bucket) in enumerate(zip(chunks, buckets, strict=True)):
            encoded = self._encode(chunk, bucket)
            batch["key_bias"][row, ..., : bucket.positions] = encoded["key_bias"][0]
            for name in self._cross_names:
                batch[name][row, :, : bucket.positions] = encoded[name][0]
        return batch

    def _project(self, hidden: NDArray[np.float32]) -> NDArray[np.float32]:
        (logits,) = self._backend.session(self._head).run({"hidden": np.ascontiguousarray(hidden)}, ["logits"])
        return np.asarray(logits)
