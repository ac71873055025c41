"""A batch of sequences part-way through the decoder, with their caches.

The caches are the backend's tensors, which the graph reads in place, and the host never does. The graph returns
only the new tokens' keys and values, which are written into them here.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.runners.buckets import Bucket
from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import Backend, Graph, Sequences, Steps, Tensor

MASKED = -1e4  # nothing after softmax, and inside the range of an NPU's fp16
_SLOT_STEP = 16  # a dynamic cache grows by this much, so that most steps repeat the last one's shapes


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}_{kind}_{layer}" for layer in range(layers) for kind in ("key", "value")]


class DecoderState(Sequences):
    def __init__(self, backend: Backend, settings: WhisperSettings, bucket: Bucket, encoded: Mapping[str, Tensor]):
        """`encoded` holds the key bias and the cross-attention keys and values, one row for each sequence."""
        self._backend = backend
        self._bucket = bucket
        self._encoded = dict(encoded)
        self._new_names = cache_names("new", settings.decoder_layers)
        layers = sorted({layer for layer, _ in settings.aligning_heads})
        self._outputs = ["hidden", *(f"query_{layer}" for layer in layers)]
        self._head_size = settings.head_size
        self._aligning = [layers.index(layer) * settings.heads + head for layer, head in settings.aligning_heads]
        self.length = 0
        self._slots = bucket.decoders[0].sizes.get("slots", _SLOT_STEP)
        shape = (encoded["key_bias"].shape[0], settings.heads, self._slots, settings.head_size)
        self._cache = {name: backend.zeros(shape) for name in cache_names("past", settings.decoder_layers)}

    def advance(self, tokens: NDArray[np.int32]) -> Steps:
        pieces = []
        done = 0
        while left := tokens.shape[1] - done:
            graph = next(graph for graph in self._bucket.decoders if graph.sizes.get("tokens", 1) <= left)
            count = graph.sizes.get("tokens", left)
            outputs = self._step(graph, tokens[:, done : done + count], self._outputs)
            pieces.append(np.stack([np.asarray(each) for each in outputs], axis=2))
            done += count
        outputs_by_token = pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)
        queries = outputs_by_token[:, :, 1:].reshape(*tokens.shape, -1, self._head_size)
        return Steps(outputs_by_token[:, :, 0], queries[:, :, self._aligning])

    def keep(self, rows: Sequence[int]) -> None:
        """Rows are moved in place, so each must stay where it is, or take the place of an earlier one that is gone."""
        moved = [(new, old) for new, old in enumerate(rows) if new != old]
        for tensors in (self._encoded, self._cache):
            for name, tensor in tensors.items():
                for new, old in moved:
                    tensor[new] = tensor[old]
                tensors[name] = tensor[: len(rows)]

    def fork(self, spare: Self | None) -> Self:
        """A copy that goes its own way. It takes over the memory of `spare`, which is as long, and is done with."""
        if spare is None:
            spare = copy.copy(self)
            spare._cache = self._copy_of_cache(self._slots)
            return spare
        for name, cache in self._cache.items():
            spare._cache[name][:, :, : self.length] = cache[:, :, : self.length]
        return spare

    def _step(self, graph: Graph, tokens: NDArray[np.int32], outputs: Sequence[str]) -> Sequence[Tensor]:
        count = tokens.shape[1]
        end = self.length + count
        mask = np.full((1, 1, count, self._slots + count), MASKED, np.float32)
        mask[..., : self.length] = 0
        of_new_tokens = mask[0, 0, :, self._slots :]
        mask[..., self._slots :] = np.triu(of_new_tokens, 1) if count > 1 else 0  # each sees itself and those before
        positions = np.arange(self.length, end, dtype=np.int32)
        step = {"tokens": np.ascontiguousarray(tokens), "token_positions": positions, "mask": mask}
        results = self._backend.session(graph).run(self._encoded | self._cache | step, [*outputs, *self._new_names])
        if end > self._slots:
            self._slots = -(-end // _SLOT_STEP) * _SLOT_STEP
            self._cache = self._copy_of_cache(self._slots)
        for cache, new in zip(self._cache.values(), results[len(outputs) :], strict=True):
            cache[:, :, self.length : end] = new
        self.length = end
        return results[: len(outputs)]

    def _copy_of_cache(self, slots: int) -> dict[str, Tensor]:
        copies = {}
        for name, cache in self._cache.items():
            rows, heads, _, head_size = cache.shape
            copies[name] = self._backend.zeros((rows, heads, slots, head_size))
            copies[name][:, :, : self.length] = cache[:, :, : self.length]
        return copies


class Beams(Sequences):
    """Rows that began as one. Each has its own cache, and they take turns in a batch of one, as static graphs need."""

    can_rewind = True

    def __init__(self, state: DecoderState) -> None:
        self._states = [state]

    def advance(self, tokens: NDArray[np.int32]) -> Steps:
        steps = [state.advance(row[None]) for state, row in zip(self._states, tokens, strict=True)]
        return Steps(np.concatenate([each.hidden for each in steps]), np.concatenate([each.queries for each in steps]))

    def rewind(self, count: int) -> None:
        self._states[0].length -= count  # the mask hides the slots after it

    def keep(self, rows: Sequence[int]) -> None:
        """A cache is copied only where a beam forks."""
        spares = [state for row, state in enumerate(self._states) if row not in rows]
        states = []
        for place, row in enumerate(rows):
            state = self._states[row]
            is_fork = row in rows[:place]
            if is_fork:
                state = state.fork(spares.pop() if spares else None)
            states.append(state)
        self._states = states
