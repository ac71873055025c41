"""The encoder, the decoder and the head as three sessions, on any backend."""

import weakref
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.runners.buckets import Bucket, Buckets
from stt_families.whisper.runners.decoder_state import MASKED, Beams, DecoderState, cache_names
from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import Backend, Encoded, EncoderDecoder, Feeds, Sequences, Tensor


class GraphRunner(EncoderDecoder):
    def __init__(self, backend: Backend, settings: WhisperSettings, buckets: Buckets) -> None:
        self._backend = backend
        self._settings = settings
        self._buckets = buckets
        (self._head,) = backend.model.graphs("head")
        self._cross_names = cache_names("cross", settings.decoder_layers)
        self._last: weakref.ref[Encoded] | None = None

    def encode(self, feeds: Feeds) -> Encoded:
        in_use = self._last and self._last()
        if in_use:  # its caches are the session's, which this run will overwrite
            in_use.caches.update(self._batch_of([in_use]))
        bucket = self._bucket(len(feeds["positions"]))
        self._backend.preload([bucket.encoder, *bucket.decoders, self._head])
        outputs = self._backend.session(bucket.encoder).run(feeds, self._cross_names)
        caches = dict(zip(self._cross_names, outputs, strict=True))
        # The one part of the caches that the host reads.
        keys = [np.asarray(caches[f"cross_key_{layer}"][0, head]) for layer, head in self._settings.aligning_heads]
        encoded = Encoded(feeds["key_bias"], np.stack(keys, dtype=np.float32), caches)
        self._last = weakref.ref(encoded)
        return encoded

    def start(self, audio: Sequence[Encoded]) -> Sequences:
        longest = max(each.key_bias.shape[-1] for each in audio)
        key_bias = np.full((len(audio), 1, 1, longest), MASKED, np.float32)
        for row, each in enumerate(audio):
            key_bias[row, ..., : each.key_bias.shape[-1]] = each.key_bias[0]
        caches = audio[0].caches if len(audio) == 1 else self._batch_of(audio)
        state = DecoderState(self._backend, self._settings, self._bucket(longest), {"key_bias": key_bias, **caches})
        return Beams(state) if len(audio) == 1 else state

    def project(self, hidden: NDArray[np.float32]) -> NDArray[np.float32]:
        if len(hidden) > 1 and self._buckets.are_static:
            return np.concatenate([self.project(row[None]).copy() for row in hidden])
        (logits,) = self._backend.session(self._head).run({"hidden": np.ascontiguousarray(hidden)}, ["logits"])
        return np.asarray(logits)

    def rescore(
        self, hidden: NDArray[np.float32], logits: NDArray[np.float32], also: Sequence[int] | NDArray[np.integer]
    ) -> None:
        """They are exact already."""

    def _batch_of(self, audio: Sequence[Encoded]) -> dict[str, Tensor]:
        """The encoder gains nothing from a batch, so each row ran at its own length, and is padded here."""
        lengths = [each.key_bias.shape[-1] for each in audio]
        shape = (len(audio), self._settings.heads, max(lengths), self._settings.head_size)
        batch = {name: self._backend.zeros(shape) for name in self._cross_names}
        for row, (each, length) in enumerate(zip(audio, lengths, strict=True)):
            for name, cache in each.caches.items():
                batch[name][row, :, :length] = cache[0]
        return batch

    def _bucket(self, positions: int) -> Bucket:
        return next(bucket for bucket in self._buckets.all if bucket.positions >= positions)
