"""Runs a graph that takes [rows, frames, 80] filter banks, and gives [rows, width] embeddings."""

from collections.abc import Sequence

import numpy as np

from stt_families.wespeaker.features import MEL_BINS, filter_banks
from stt_workflows.plugin import Backend, Embeddings, Model, Samples, SpeakerEncoder, SpeakerThresholds, one_blas_thread

EMBEDDER = "embedder"
ROWS = 8
FRAMES = 200


class GraphWeSpeaker(SpeakerEncoder):
    """Every clip is repeated or cut to one length, so a pinned graph gives what the original does."""

    thresholds = SpeakerThresholds(alike=0.8, noise_s=0.8, usual_scatter=0.4, separation=0.3, change_cost=0.03)

    def __init__(self, model: Model, backend: Backend) -> None:
        super().__init__(model, backend.placement)
        self._backend = backend
        (self._graph,) = model.graphs(EMBEDDER)
        ((self._input, port),) = self._graph.inputs.items()
        rows, frames, _ = port.shape
        self._has_fixed_rows = isinstance(rows, int)
        self._rows = rows if isinstance(rows, int) else ROWS
        self._frames = frames if isinstance(frames, int) else FRAMES

    def embed(self, clips: Sequence[Samples]) -> Embeddings:
        batches = (clips[first : first + self._rows] for first in range(0, len(clips), self._rows))
        return np.concatenate([self._embed_batch(batch) for batch in batches])

    def _embed_batch(self, clips: Sequence[Samples]) -> Embeddings:
        with one_blas_thread():
            features = np.stack([np.resize(filter_banks(clip), (self._frames, MEL_BINS)) for clip in clips])
        if self._has_fixed_rows:
            features = np.resize(features, (self._rows, self._frames, MEL_BINS))
        session = self._backend.session(self._graph)
        (embeddings,) = session.run({self._input: features}, session.output_names[-1:])
        return np.array(embeddings, np.float32).reshape(len(features), -1)[: len(clips)]
