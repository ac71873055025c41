"""Whisper as three graphs (encoder, decoder, head) with the loop on the host, static or dynamic."""

import functools
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.alignment import softmax
from stt_families.whisper.features import Features
from stt_families.whisper.recogniser import WhisperRecogniser
from stt_families.whisper.runners.buckets import Bucket, Buckets
from stt_families.whisper.runners.decoder_state import MASKED
from stt_families.whisper.runners.graph_runner import GraphRunner
from stt_families.whisper.search.beam_search import BeamSearch
from stt_families.whisper.search.drafted import greedy_with_draft
from stt_families.whisper.search.greedy import Search, greedy
from stt_families.whisper.search.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.search.logit_filter import LogitFilter
from stt_families.whisper.settings import MEL_FILTERS_FILE, WhisperSettings
from stt_workflows.plugin import Backend, Chunk, Encoded, Feeds, Model, Request, Span


@dataclass(frozen=True)
class _Encoding:
    bucket: Bucket
    device: str
    result: Callable[[], Encoded]
    """It may have to wait for work in the background."""
    first_probabilities: dict[tuple[int, ...], NDArray[np.float32]] = field(default_factory=dict)
    """By the tokens that were asked about. A recording's first chunk is asked twice for its language."""


class StepwiseWhisper(WhisperRecogniser):
    gives_attention = True
    takes_keywords = True
    scores_phrases = True

    def __init__(self, model: Model, backend: Backend) -> None:
        super().__init__(model, backend.placement)
        self.features = Features(self.settings, np.load(model.asset(MEL_FILTERS_FILE)))
        self.buckets = Buckets(model, self.settings)
        _check_graphs(model)
        largest = self.buckets.all[-1]
        self.window = self.settings.samples_held(largest.positions)
        self.max_tokens = largest.slots
        self._backend = backend
        backends_own = backend.encoder_decoder(self.settings.aligning_heads)
        self.network = backends_own or GraphRunner(backend, self.settings, self.buckets)
        self._encodings: dict[int, _Encoding] = {}  # by the chunk's id, while the chunk lives

    def shares_batches(self) -> bool:
        return self.network.keeps_rows_apart

    def batch_size_for(self, request: Request) -> int:
        return self.batch_size if self._can_batch(self.decoding_options(request)) else 1

    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        if len(chunks) > 1 and self._can_batch(options):
            buckets = [self._bucket_for(chunk, len(options.prompt)) for chunk in chunks]
            return iter(self._search(chunks, buckets, options))
        return (self._decode_one(chunk, options) for chunk in chunks)

    def expect(self, chunk: Chunk) -> None:
        bucket = self._bucket_for(chunk)
        feeds = functools.partial(self.features.encoder_feeds, chunk.samples, bucket.positions)
        wait_for_result = self.network.encode_ahead(feeds)
        if wait_for_result:
            self._keep(chunk, bucket, functools.cache(wait_for_result))

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        return self.features.encoder_feeds(chunk.samples, self._bucket_for(chunk).positions)

    def forced_logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        bucket = self._bucket_for(chunk, len(tokens))
        every_token = np.arange(self.settings.vocabulary_size)
        return self.placement.guarded(lambda: self._logits(self._encode(chunk, bucket), tokens, every_token))

    def first_token_probabilities(
        self, chunk: Chunk, among: Sequence[int], phrase: Span | None = None
    ) -> NDArray[np.float32]:
        return self.placement.guarded(lambda: self._first_probabilities(chunk, tuple(among), phrase))

    def _can_batch(self, options: DecodingOptions) -> bool:
        return options.beams == 1 and not self.buckets.are_static

    def _bucket_for(self, chunk: Chunk, prompt_length: int = 1) -> Bucket:
        return self.buckets.candidates(chunk, prompt_length)[0]

    def _first_probabilities(self, chunk: Chunk, among: tuple[int, ...], phrase: Span | None) -> NDArray[np.float32]:
        """For a phrase, the decoder's attention to the other audio is masked, so the encoder need not run again."""

        def probabilities(encoded: Encoded) -> NDArray[np.float32]:
            logits = self._logits(encoded, [self.settings.tokens.start], among).ravel()
            return softmax(logits)[list(among)]

        encoded = self._encode(chunk, self._bucket_for(chunk))
        if phrase is None:
            known = self._encodings[id(chunk)].first_probabilities
            if among not in known:
                known[among] = probabilities(encoded)
            return known[among]
        positions = chunk.frames(phrase)  # a position is as long as a frame
        key_bias = encoded.key_bias.copy()
        key_bias[..., : positions.start] = MASKED
        key_bias[..., positions.stop : self._audio_positions(chunk)] = MASKED
        return probabilities(replace(encoded, key_bias=key_bias))

    def _logits(
        self, encoded: Encoded, tokens: Sequence[int], exact: Sequence[int] | NDArray[np.integer]
    ) -> NDArray[np.float32]:
        """[tokens, vocabulary]. A backend may only estimate those that are unlikely and not among `exact`."""
        steps = self.network.start([encoded]).advance(np.array([tokens], np.int32))
        rows = []
        for hidden in steps.hidden[0]:
            logits = self.network.project(hidden[None])[0].copy()
            self.network.rescore(hidden, logits, exact)
            rows.append(logits)
        return np.stack(rows)

    def _audio_positions(self, chunk: Chunk) -> int:
        return math.ceil(len(chunk.samples) / self.settings.samples_per_position)

    def _decode_one(self, chunk: Chunk, options: DecodingOptions) -> Hypothesis:
        """In the smallest bucket that fits. If its cache overflows, in a larger one."""
        if chunk.of_long_recording and self.buckets.are_static and isinstance(self.network, GraphRunner):
            # Both are loaded now, so that a recording's first minute shows the memory that it will need.
            both = self.buckets.for_long_recordings(len(options.prompt))
            self._backend.preload([graph for bucket in both for graph in (bucket.encoder, *bucket.decoders)])
        overflowed_slots = 0
        for bucket in self.buckets.candidates(chunk, len(options.prompt)):
            if bucket.slots < 2 * overflowed_slots and bucket is not self.buckets.all[-1]:
                continue  # a cache that is barely larger would overflow too
            (hypothesis,) = self._search([chunk], [bucket], options)
            is_full = len(options.prompt) + len(hypothesis.tokens) == bucket.slots
            if hypothesis.ended or not is_full or len(hypothesis.tokens) == options.max_new_tokens:
                break
            overflowed_slots = bucket.slots
        return hypothesis

    def _search(self, chunks: Sequence[Chunk], buckets: Sequence[Bucket], options: DecodingOptions) -> list[Hypothesis]:
        """A device that fails takes the caches with it, so the fallback starts the search again."""
        return self.placement.guarded(lambda: self._search_once(chunks, buckets, options))

    def _search_once(
        self, chunks: Sequence[Chunk], buckets: Sequence[Bucket], options: DecodingOptions
    ) -> list[Hypothesis]:
        audio = [self._encode(chunk, bucket) for chunk, bucket in zip(chunks, buckets, strict=True)]
        keys = [each.keys[:, : self._audio_positions(chunk)] for each, chunk in zip(audio, chunks, strict=True)]
        state = self.network.start(audio)
        del audio  # a batch may have its own copy of the caches
        prompt = state.advance(np.array([options.prompt] * len(chunks), np.int32))
        logit_filter = LogitFilter(self.settings, options.timestamps, options.goes_on)
        limit = min(options.max_new_tokens, buckets[0].slots - len(options.prompt))
        search = Search(self.network, state, prompt, keys, logit_filter, self.settings.tokens.end, limit)
        if options.beams > 1:
            return [BeamSearch(search, options).best()]
        if options.draft and len(chunks) == 1 and state.can_rewind:
            return [greedy_with_draft(search, options.draft)]
        return greedy(search)

    def _encode(self, chunk: Chunk, bucket: Bucket) -> Encoded:
        """It is kept, since a chunk's language is scored before it is heard, and it may be retried."""
        if self._is_kept(chunk, bucket):
            return self._encodings[id(chunk)].result()
        if not self.shares_batches():
            self._encodings.clear()  # a graph overwrites its outputs, so keeping more would cost a copy of each
        encoded = self.network.encode(self.features.encoder_feeds(chunk.samples, bucket.positions))
        self._keep(chunk, bucket, lambda: encoded)
        return encoded

    def _is_kept(self, chunk: Chunk, bucket: Bucket) -> bool:
        kept = self._encodings.get(id(chunk))
        return kept is not None and kept.bucket == bucket and kept.device == self.placement.target

    def _keep(self, chunk: Chunk, bucket: Bucket, result: Callable[[], Encoded]) -> None:
        self._encodings[id(chunk)] = _Encoding(bucket, self.placement.target, result)
        weakref.finalize(chunk, self._encodings.pop, id(chunk), None)


def _check_graphs(model: Model[WhisperSettings]) -> None:
    settings = model.settings
    roles = {graph.role for graph in model.manifest.graphs}
    if roles != {"encoder", "decoder", "head"}:
        raise ValueError(f"Whisper's roles are encoder, decoder and head, not {', '.join(sorted(roles))}")
    inputs = model.graphs("decoder")[0].inputs
    caches = [port.shape for name, port in inputs.items() if name.startswith("past_key")]
    if not caches:
        return
    _, heads, _, head_size = caches[0]
    if (len(caches), heads, head_size) != (settings.decoder_layers, settings.heads, settings.head_size):
        raise ValueError("decoder_layers, heads or width is not the decoder's")
