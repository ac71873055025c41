"""Runs Parakeet's graphs on a backend, with each chunk padded to a bucket in a way that does not change it."""

import math
from collections.abc import Sequence

import numpy as np

from stt_families.parakeet.features import Features
from stt_families.parakeet.recogniser import ParakeetRecogniser, long_enough
from stt_families.parakeet.settings import CONFORMER, JOINT, MEL_FILTERS_FILE, PREDICTOR, ParakeetSettings
from stt_families.parakeet.tdt import Floats, Tokens
from stt_workflows.plugin import Backend, Chunk, Feeds, Graph, Model, Samples

_POSITIONS_STEP = 4  # OpenVINO spends time and memory on each new shape


class GraphParakeet(ParakeetRecogniser):
    def __init__(self, model: Model[ParakeetSettings], backend: Backend) -> None:
        settings = model.settings
        self._backend = backend
        self._buckets = sorted(model.graphs(CONFORMER), key=lambda graph: graph.sizes.get("frames", 0))
        self._small_graphs = {graph.role: graph for graph in model.manifest.graphs}
        self._features = Features(settings.features, np.load(model.asset(MEL_FILTERS_FILE)))
        super().__init__(model, backend.placement, self._buckets[-1].sizes.get("frames", 0) * settings.features.hop)

    def encode(self, samples: Samples) -> Floats:
        graph, feeds, positions = self._prepare(samples)
        return np.array(np.asarray(self._backend.session(graph).run(feeds, ["encoded"])[0])[0, :positions], np.float32)

    def predict(self, tokens: Tokens, state: Floats) -> tuple[Floats, Floats]:
        predicted, state = self._run(PREDICTOR, {"tokens": tokens, "state": state}, ["predicted", "new_state"])
        return predicted, state

    def join(self, encoded: Floats, predicted: Floats) -> Floats:
        return self._run(JOINT, {"encoded": encoded, "predicted": predicted}, ["logits"])[0]

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        return self._prepare(chunk.samples)[1]

    def _prepare(self, samples: Samples) -> tuple[Graph, Feeds, int]:
        """With the number of real positions."""
        settings = self.settings
        features = self._features(long_enough(samples))
        real = settings.positions(len(features))
        graph = next(each for each in self._buckets if each.sizes.get("frames", len(features)) >= len(features))
        rounded = min(math.ceil(real / _POSITIONS_STEP) * _POSITIONS_STEP, settings.most_positions)
        frames = graph.sizes.get("frames", rounded * settings.subsampling)
        positions = settings.positions(frames)
        middle = settings.most_positions
        feeds: Feeds = {
            "features": np.pad(features, [(0, frames - len(features)), (0, 0)])[None],
            "frame_mask": (np.arange(frames) < len(features)).astype(np.float32)[None],
            "distances": np.arange(middle - positions, middle + positions, dtype=np.int32),
        }
        return graph, feeds, real

    def _run(self, role: str, feeds: Feeds, outputs: Sequence[str]) -> list[Floats]:
        graph = self._small_graphs[role]
        rows = len(next(iter(feeds.values())))
        if rows > 1 and graph.sizes:  # a static graph takes one row
            one_row_feeds = [{name: array[[row]] for name, array in feeds.items()} for row in range(rows)]
            each = [self._run(role, own, outputs) for own in one_row_feeds]
            return [np.concatenate(parts) for parts in zip(*each, strict=True)]
        return [np.array(np.asarray(each), np.float32) for each in self._backend.session(graph).run(feeds, outputs)]
