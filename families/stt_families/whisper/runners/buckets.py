"""Chooses the graphs and sizes that a chunk runs in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import RATE, Chunk, Graph, Model

# Each new shape costs a dynamic graph some milliseconds and memory, so lengths are rounded up to this.
_POSITION_STEP = 32
_EXPECTED_TOKENS_PER_S = 6


@dataclass(frozen=True)
class Bucket:
    positions: int
    slots: int
    """How many tokens the decoder's cache holds."""
    encoder: Graph
    decoders: tuple[Graph, ...]
    """Those that take more tokens in a step come first."""


class Buckets:
    def __init__(self, model: Model, settings: WhisperSettings) -> None:
        self._settings = settings
        self._max_segment_s = model.manifest.segmentation.max_segment_s
        if self._max_segment_s and settings.hard_speech:
            self._max_segment_s = max(self._max_segment_s, settings.hard_speech.max_segment_s or math.inf)
        self.are_static = "static" in model.manifest.traits
        self.all = sorted(
            (self._bucket(model, graph) for graph in model.graphs("encoder")), key=lambda each: each.positions
        )

    def _bucket(self, model: Model, encoder: Graph) -> Bucket:
        length = encoder.sizes.get("positions")
        decoders = [graph for graph in model.graphs("decoder") if graph.sizes.get("positions") == length]
        decoders.sort(key=lambda graph: -graph.sizes.get("tokens", 0))
        slots = decoders[0].sizes.get("slots", self._settings.decoder_positions)
        return Bucket(length or self._settings.encoder_positions, slots, encoder, tuple(decoders))

    def candidates(self, chunk: Chunk, prompt_length: int) -> Sequence[Bucket]:
        """The smallest bucket that fits, then those to try if its cache turns out too small."""
        if not self.are_static:
            (only,) = self.all
            rounded = -(-self._settings.positions_needed(len(chunk.samples)) // _POSITION_STEP) * _POSITION_STEP
            return [Bucket(min(rounded, only.positions), only.slots, only.encoder, only.decoders)]
        if chunk.of_long_recording:
            return self._fitting(self.for_long_recordings(prompt_length), len(chunk.samples), prompt_length)[:1]
        return self._fitting(self.all, len(chunk.samples), prompt_length)

    def for_long_recordings(self, prompt_length: int) -> list[Bucket]:
        """Just two, for full segments and for short remarks, so that memory does not grow with length."""
        window = self._settings.samples_held(self.all[-1].positions)
        longest = round(min(window, (self._max_segment_s or math.inf) * RATE))
        short, full = (self._fitting(self.all, length, prompt_length)[0] for length in (longest // 3, longest))
        return [short, full]

    def _fitting(self, buckets: Sequence[Bucket], sample_count: int, prompt_length: int) -> list[Bucket]:
        needed = self._settings.positions_needed(sample_count)
        expected_tokens = prompt_length + _EXPECTED_TOKENS_PER_S * (1 + sample_count / RATE)
        roomy = [bucket for bucket in buckets if bucket.positions >= needed and bucket.slots >= expected_tokens]
        return roomy or [buckets[-1]]
