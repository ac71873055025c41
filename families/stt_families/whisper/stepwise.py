"""Whisper as three graphs (encoder, decoder, head) with the loop on the host, static or dynamic."""

import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.alignment import softmax
from stt_families.whisper.beam_search import BeamSearch
from stt_families.whisper.buckets import Bucket, Buckets
from stt_families.whisper.decoder_state import MASKED
from stt_families.whisper.drafted import greedy_with_draft
from stt_families.whisper.features import Features
from stt_families.whisper.graph_runner import GraphRunner
from stt_families.whisper.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.live import LiveWhisper
from stt_families.whisper.logit_filter import LogitFilter
from stt_families.whisper.recogniser import WhisperRecogniser
from stt_families.whisper.search import Search, greedy
from stt_families.whisper.settings import MEL_FILTERS_FILE, WhisperSettings
from stt_workflows.plugin import Backend, Chunk, Encoded, Feeds, LiveDecoder, Model, Request


def _check_graphs(model: Model[WhisperSettings]) -> None:
    settings, roles = model.settings, {graph.role for graph in model.manifest.graphs}
    if roles != {"encoder", "decoder", "head"}:
        raise ValueError(f"Whisper's roles are encoder, decoder and head, not {', '.join(sorted(roles))}")
    caches = [port.shape for name, port in model.graphs("decoder")[0].inputs.items() if name.startswith("past_key")]
    if caches and (len(caches), *caches[0][1::2]) != (settings.decoder_layers, settings.heads, settings.head_size):
        raise ValueError("decoder_layers, heads or width is not the decoder's")


class StepwiseWhisper(WhisperRecogniser):
    gives_attention = takes_keywords = True

    def __init__(self, model: Model, backend: Backend) -> None:
        super().__init__(model, backend.placement)
        self.features = Features(self.settings, np.load(model.asset(MEL_FILTERS_FILE)))
        self.buckets = Buckets(model, self.settings)
        _check_graphs(model)
        largest = self.buckets.all[-1]
        self.window, self.max_tokens = self.settings.samples_held(largest.positions), largest.slots
        self._backend = backend
        own = backend.encoder_decoder(self.settings.aligning_heads)
        self.network = own or GraphRunner(backend, self.settings, self.buckets)
        self._last_encoded: tuple[Chunk, tuple[Bucket, str], Encoded] | None = None
        self._ahead: dict[int, tuple[Bucket, Callable[[], Encoded]]] = {}  # by the chunk's id, while it lives

    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        if len(chunks) > 1 and not self.buckets.are_static and options.beams == 1:
            buckets = [self.buckets.candidates(chunk, len(options.prompt))[0] for chunk in chunks]
            return iter(self._search(chunks, buckets, options))
        return (self._decode_one(chunk, options) for chunk in chunks)

    def live_decoder(self, request: Request) -> LiveDecoder:
        return LiveWhisper(self, request)

    def expect(self, chunk: Chunk) -> None:
        bucket = self.buckets.candidates(chunk, 1)[0]
        feeds = functools.partial(self.features.encoder_feeds, chunk.samples, bucket.positions)
        if encoded := self.network.encode_ahead(feeds):
            self._ahead[id(chunk)] = (bucket, encoded)
            weakref.finalize(chunk, self._ahead.pop, id(chunk), None)

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        return self.features.encoder_feeds(chunk.samples, self.buckets.candidates(chunk, 1)[0].positions)

    def forced_logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        bucket, exact = self.buckets.candidates(chunk, len(tokens))[0], np.arange(self.settings.vocabulary_size)
        return self.placement.guarded(lambda: self._logits(self._encode(chunk, bucket), tokens, exact))

    def first_token_probabilities(
        self, chunk: Chunk, among: Sequence[int], part: range | None = None
    ) -> NDArray[np.float32]:
        logits = self.placement.guarded(lambda: self._first_logits(chunk, among, part))
        return softmax(logits)[list(among)]

    def _first_logits(self, chunk: Chunk, among: Sequence[int], part: range | None) -> NDArray[np.float32]:
        """For a part, the decoder's attention to the rest of the audio is masked, so the encoder need not run again."""
        encoded = self._encode(chunk, self.buckets.candidates(chunk, 1)[0])
        if part is not None:
            encoded = replace(encoded, key_bias=(key_bias := encoded.key_bias.copy()))
            key_bias[..., : part.start] = key_bias[..., part.stop : self._audio_positions(chunk)] = MASKED
        return self._logits(encoded, [self.settings.tokens.start], among).ravel()

    def _logits(
        self, encoded: Encoded, tokens: Sequence[int], exact: Sequence[int] | NDArray[np.integer]
    ) -> NDArray[np.float32]:
        rows = []
        for hidden in self.network.start([encoded]).advance(np.array([tokens], np.int32)).hidden[0]:
            rows.append(self.network.project(hidden[None])[0].copy())
            self.network.rescore(hidden, rows[-1], exact)
        return np.stack(rows)

    def _audio_positions(self, chunk: Chunk) -> int:
        return -(-len(chunk.samples) // self.settings.samples_per_position)

    def _decode_one(self, chunk: Chunk, options: DecodingOptions) -> Hypothesis:
        if chunk.of_long_recording and self.buckets.are_static and isinstance(self.network, GraphRunner):
            # Both are loaded now, so that a recording's first minute shows the memory that it will need.
            both = self.buckets.for_long_recordings(len(options.prompt))
            self._backend.preload([graph for bucket in both for graph in (bucket.encoder, *bucket.decoders)])
        slots = 0
        for bucket in self.buckets.candidates(chunk, len(options.prompt)):
            if bucket.slots < 2 * slots and bucket is not self.buckets.all[-1]:
                continue  # the last cache overflowed, and one barely larger would too
            (hypothesis,) = self._search([chunk], [bucket], options)
            is_full = len(options.prompt) + len(hypothesis.tokens) == bucket.slots
            if hypothesis.ended or not is_full or len(hypothesis.tokens) == options.max_new_tokens:
                break
            slots = bucket.slots
        return hypothesis

    def _search(self, chunks: Sequence[Chunk], buckets: Sequence[Bucket], options: DecodingOptions) -> list[Hypothesis]:
        """A device that fails takes the caches with it, so the fallback starts the search again."""
        return self.placement.guarded(lambda: self._search_once(chunks, buckets, options))

    def _search_once(
        self, chunks: Sequence[Chunk], buckets: Sequence[Bucket], options: DecodingOptions
    ) -> list[Hypothesis]:
        audio = list(map(self._encode, chunks, buckets))
        keys = [each.keys[:, : self._audio_positions(chunk)] for each, chunk in zip(audio, chunks, strict=True)]
        state = self.network.start(audio)
        del audio  # a batch may have its own copy of the caches
        prompt = state.advance(np.array([options.prompt] * len(chunks), np.int32))
        logit_filter = LogitFilter(self.settings, options.timestamps, options.goes_on)
        limit = min(options.max_new_tokens, buckets[0].slots - len(options.prompt))
        search = Search(self.network, state, prompt, keys, logit_filter, self.settings.tokens.end, limit)
        if options.draft and options.beams == len(chunks) == 1 and state.can_rewind:
            return [greedy_with_draft(search, options.draft)]
        return greedy(search) if options.beams == 1 else [BeamSearch(search, options).best()]

    def _encode(self, chunk: Chunk, bucket: Bucket) -> Encoded:
        """The last result is kept, since language detection comes before decoding."""
        where = (bucket, self.placement.target)
        if not (self._last_encoded and self._last_encoded[0] is chunk and self._last_encoded[1] == where):
            self._last_encoded = None
            ahead = self._ahead.pop(id(chunk), None)
            if ahead and ahead[0] == bucket:
                encoded = ahead[1]()
            else:
                encoded = self.network.encode(self.features.encoder_feeds(chunk.samples, bucket.positions))
            self._last_encoded = (chunk, where, encoded)
        return self._last_encoded[2]
