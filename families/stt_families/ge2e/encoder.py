"""Runs the LSTM's graph once for each frame, on many clips side by side."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_families.ge2e.features import mel_power
from stt_families.ge2e.settings import LSTM_STEP, OUTER_LAYERS_FILE, ROWS, Ge2eSettings
from stt_workflows.plugin import Backend, Embeddings, Model, Samples, SpeakerEncoder, SpeakerThresholds, one_blas_thread

THRESHOLDS = SpeakerThresholds(alike=0.88, noise_s=0.4, usual_scatter=0.35, separation=0.35, change_cost=0.03)
_MOST_ROWS = 64  # their states then stay in the cache


class GraphGe2e(SpeakerEncoder):
    """The first and the last product stay in floating point on the host. Power spans too wide a range for 8 bits."""

    thresholds = THRESHOLDS

    def __init__(self, model: Model[Ge2eSettings], backend: Backend) -> None:
        super().__init__(model, backend.placement)
        self._backend = backend
        self._settings = model.settings
        (self._graph,) = model.graphs(LSTM_STEP)
        self._pinned_rows = self._graph.sizes.get(ROWS)
        with np.load(model.asset(OUTER_LAYERS_FILE)) as stored:
            self._outer: dict[str, NDArray[np.float32]] = dict(stored)

    def embed(self, clips: Sequence[Samples]) -> Embeddings:
        longest_first = sorted(range(len(clips)), key=lambda index: -len(clips[index]))
        rows = self._pinned_rows or _MOST_ROWS
        hidden = np.empty((len(clips), self._settings.width), np.float32)
        with one_blas_thread():
            for first in range(0, len(clips), rows):
                indices = longest_first[first : first + rows]
                features = [mel_power(clips[index], self._outer["mel_filters"]) for index in indices]
                hidden[indices] = self._last_hidden(features)
            return np.maximum(hidden @ self._outer["output_weight"] + self._outer["output_bias"], 0)

    def _last_hidden(self, features: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        """The clips come longest first, so that those which have ended drop off the end of the batch."""
        lengths = np.array([len(each) for each in features])
        all_rows = self._pinned_rows or len(features)
        frames = np.zeros((lengths[0], all_rows, features[0].shape[1]), np.float32)
        for row, each in enumerate(features):
            frames[: len(each), row] = each

        names = [f"{part}_{layer}" for layer in range(self._settings.layers) for part in ("cell", "hidden")]
        new_names = [f"new_{name}" for name in names]
        state = [np.zeros((all_rows, self._settings.width), np.float32) for _ in names]
        last_hidden = np.empty((len(features), self._settings.width), np.float32)
        session = self._backend.session(self._graph)
        for frame, running in zip(frames, (lengths > np.arange(lengths[0])[:, None]).sum(axis=1), strict=True):
            rows = self._pinned_rows or running
            feeds = {name: part[:rows] for name, part in zip(names, state, strict=True)}
            feeds["input_gates"] = frame[:rows] @ self._outer["input_weight"]
            state = [np.array(each) for each in session.run(feeds, new_names)]
            last_hidden[:running] = state[-1][:running]
        return last_hidden
