"""Runs a CTC model's graph on one chunk, padded to a bucket in a way that does not change its frames."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_workflows.data.audio import RATE, Samples
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Graph
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.ctc.settings import GROUP_NORM_FILE, LENGTH, CtcSettings
from stt_workflows.runtime.family import Feeds

DYNAMIC_WINDOW = 20 * RATE  # attention's cost grows with the square, and training saw little that was longer
_SHORTEST = RATE // 10
_LENGTH_STEP = RATE // 4  # each new shape costs a dynamic graph some milliseconds and memory
_GROUP_NORM_EPSILON = 1e-5


def normalised(samples: Samples, settings: CtcSettings) -> Samples:
    """Before any padding, which would dilute the statistics."""
    if settings.normalise:
        samples = (samples - samples.mean()) / np.sqrt(samples.var() + np.float32(1e-7))
    return np.pad(samples, (0, max(0, _SHORTEST - len(samples))))


class Acoustic:
    def __init__(self, model: Model, backend: Backend, settings: CtcSettings) -> None:
        self._backend, self._settings = backend, settings
        self._graphs = sorted(model.manifest.graphs, key=lambda graph: self._length(graph) or 0)
        self._group_norm = dict(np.load(model.asset(GROUP_NORM_FILE))) if settings.group_norm else None
        self.window = self._length(self._graphs[-1]) or DYNAMIC_WINDOW

    def logits(self, samples: Samples) -> NDArray[np.float32]:
        """[frames, classes]."""
        graph, feeds = self.prepare(samples)
        session = self._backend.session(graph)
        (padded,) = session.run(feeds, session.output_names[:1])[0]
        length, settings = max(len(samples), _SHORTEST), self._settings
        if settings.receptive_field:
            return np.asarray(padded[: settings.frames(length)], np.float32)
        padding = feeds[settings.samples_input].shape[-1] - length
        return np.asarray(padded[: len(padded) - -(-padding // settings.stride)], np.float32)

    def prepare(self, samples: Samples) -> tuple[Graph, Feeds]:
        settings, heard = self._settings, normalised(samples, self._settings)
        graph = next(each for each in self._graphs if (self._length(each) or len(heard)) >= len(heard))
        is_ours = "frame_mask" in graph.inputs
        length = self._length(graph) or (-(-len(heard) // _LENGTH_STEP) * _LENGTH_STEP if is_ours else len(heard))
        feeds: Feeds = {settings.samples_input: np.pad(heard, (0, length - len(heard)))}
        if is_ours:
            feeds["frame_mask"] = np.arange(settings.frames(length)) < settings.frames(len(heard))
        if settings.mask_input:
            feeds[settings.mask_input] = np.arange(length) < len(heard)
        if self._group_norm:
            feeds |= _group_norm_feeds(heard, **self._group_norm)
        ports = graph.inputs
        return graph, {
            name: np.array(array, ports[name].dtype, ndmin=len(ports[name].shape)) for name, array in feeds.items()
        }

    def _length(self, graph: Graph) -> int | None:
        size = graph.inputs[self._settings.samples_input].shape[-1]
        return graph.sizes.get(LENGTH, size if isinstance(size, int) else None)


def _group_norm_feeds(
    samples: Samples, kernel: NDArray[Any], stride: NDArray[Any], weight: NDArray[Any], bias: NDArray[Any]
) -> Feeds:
    """The scale and shift of the GroupNorm after the first convolution, over the real samples only.

    That convolution is linear, so each channel's mean and variance follow from the mean and covariance of
    its few taps. This spares the graph two passes over its largest tensor, and an NPU a long sum in fp16.
    """
    taps = sliding_window_view(samples, kernel.shape[1])[:: int(stride)].T.astype(np.float64)
    mean = taps.mean(axis=1)
    covariance = np.einsum("it,jt->ij", taps, taps) / taps.shape[1] - np.outer(mean, mean)
    scale = weight / np.sqrt(np.einsum("ci,ij,cj->c", kernel, covariance, kernel) + _GROUP_NORM_EPSILON)
    return {"norm_scale": scale[:, None], "norm_shift": (bias - scale * np.einsum("ci,i->c", kernel, mean))[:, None]}
