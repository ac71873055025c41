"""Runs Parakeet's graphs on a backend, with each chunk padded to a bucket in a way that does not change it."""

import functools
import math
import weakref
from collections.abc import Callable, Sequence

import numpy as np

from stt_families.parakeet.features import Features
from stt_families.parakeet.recogniser import ParakeetRecogniser, long_enough
from stt_families.parakeet.settings import CONFORMER, JOINT, MEL_FILTERS_FILE, PREDICTOR, ParakeetSettings
from stt_families.parakeet.tdt import Floats, Tokens
from stt_workflows.plugin import Backend, Chunk, Feeds, Graph, Model, Samples, Tensor

_POSITIONS_STEP = 4  # OpenVINO spends time and memory on each new shape


class GraphParakeet(ParakeetRecogniser):
    def __init__(self, model: Model[ParakeetSettings], backend: Backend) -> None:
        settings = model.settings
        self._backend = backend
        self._buckets = sorted(model.graphs(CONFORMER), key=lambda graph: graph.sizes.get("frames", 0))
        self._small_graphs = {graph.role: graph for graph in model.manifest.graphs}
        self._features = Features(settings.features, np.load(model.asset(MEL_FILTERS_FILE)))
        self._in_background: dict[int, Callable[[], Sequence[Tensor]]] = {}  # by the id of a living chunk's samples
        super().__init__(model, backend.placement, self._buckets[-1].sizes.get("frames", 0) * settings.features.hop)

    def shares_batches(self) -> bool:
        if not self.settings.transducer:
            return False
        graphs = (self._small_graphs[PREDICTOR], self._small_graphs[JOINT])
        return all(self._backend.session(graph).keeps_rows_apart for graph in graphs)

    def expect(self, chunk: Chunk) -> None:
        samples = chunk.samples
        session = self._backend.session(self._bucket_for(samples))
        wait_for_result = session.run_ahead(functools.partial(self._feeds, samples), ["encoded"])
        if wait_for_result:
            self._in_background[id(samples)] = wait_for_result
            weakref.finalize(chunk, self._in_background.pop, id(samples), None)

    def encode(self, samples: Samples) -> Floats:
        wait_for_result = self._in_background.pop(id(samples), None)
        if wait_for_result:
            (encoded,) = wait_for_result()
        else:
            (encoded,) = self._backend.session(self._bucket_for(samples)).run(self._feeds(samples), ["encoded"])
        real = self.settings.positions(self._frames_in(samples))
        return np.array(np.asarray(encoded)[0, :real], np.float32)

    def predict(self, tokens: Tokens, state: Floats) -> tuple[Floats, Floats]:
        predicted, state = self._run(PREDICTOR, {"tokens": tokens, "state": state}, ["predicted", "new_state"])
        return predicted, state

    def join(self, encoded: Floats, predicted: Floats) -> Floats:
        return self._run(JOINT, {"encoded": encoded, "predicted": predicted}, ["logits"])[0]

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        return self._feeds(chunk.samples)

    def _frames_in(self, samples: Samples) -> int:
        return len(long_enough(samples)) // self.settings.features.hop

    def _bucket_for(self, samples: Samples) -> Graph:
        frames = self._frames_in(samples)
        return next(graph for graph in self._buckets if graph.sizes.get("frames", frames) >= frames)

    def _feeds(self, samples: Samples) -> Feeds:
        settings = self.settings
        features = self._features(long_enough(samples))
        real = settings.positions(len(features))
        rounded = min(math.ceil(real / _POSITIONS_STEP) * _POSITIONS_STEP, settings.most_positions)
        frames = self._bucket_for(samples).sizes.get("frames", rounded * settings.subsampling)
        positions = settings.positions(frames)
        middle = settings.most_positions
        return {
            "features": np.pad(features, [(0, frames - len(features)), (0, 0)])[None],
            "frame_mask": (np.arange(frames) < len(features)).astype(np.float32)[None],
            "distances": np.arange(middle - positions, middle + positions, dtype=np.int32),
        }

    def _run(self, role: str, feeds: Feeds, outputs: Sequence[str]) -> list[Floats]:
        graph = self._small_graphs[role]
        rows = len(next(iter(feeds.values())))
        if rows > 1 and graph.sizes:  # a static graph takes one row
            one_row_feeds = [{name: array[[row]] for name, array in feeds.items()} for row in range(rows)]
            each = [self._run(role, own, outputs) for own in one_row_feeds]
            return [np.concatenate(parts) for parts in zip(*each, strict=True)]
        return [np.array(np.asarray(each), np.float32) for each in self._backend.session(graph).run(feeds, outputs)]
