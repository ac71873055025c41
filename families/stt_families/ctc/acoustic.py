"""Runs a CTC model's graph on one chunk, padded to a bucket in a way that does not change its frames."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_families.ctc.recogniser import SHORTEST, CtcRecogniser
from stt_families.ctc.settings import GROUP_NORM_FILE, LENGTH, CtcSettings
from stt_workflows.plugin import RATE, Backend, Chunk, Feeds, Graph, Model, Samples

_LENGTH_STEP = RATE // 2  # in OpenVINO, each new shape costs wav2vec2-base 100 ms and 16 MiB
_GROUP_NORM_EPSILON = 1e-5


class GraphCtc(CtcRecogniser):
    def __init__(self, model: Model[CtcSettings], backend: Backend) -> None:
        self._backend = backend
        self.settings = model.settings
        self._graphs = sorted(model.manifest.graphs, key=lambda graph: self._length(graph) or 0)
        self._group_norm = dict(np.load(model.asset(GROUP_NORM_FILE))) if self.settings.group_norm else None
        super().__init__(model, backend.placement, self._length(self._graphs[-1]))

    def logits(self, chunk: Chunk) -> NDArray[np.float32]:
        """[frames, classes]."""
        graph, feeds = self._prepare(chunk.samples)
        session = self._backend.session(graph)
        (padded,) = np.asarray(session.run(feeds, session.output_names[:1])[0])
        length = max(len(chunk.samples), SHORTEST)
        settings = self.settings
        if settings.receptive_field:
            return np.asarray(padded[: settings.frames(length)], np.float32)
        padding = feeds[settings.samples_input].shape[-1] - length
        return np.asarray(padded[: len(padded) - -(-padding // settings.stride)], np.float32)

    def audio_feeds(self, chunk: Chunk) -> Feeds:
        return self._prepare(chunk.samples)[1]

    def _prepare(self, samples: Samples) -> tuple[Graph, Feeds]:
        settings = self.settings
        samples = self.normalised(samples)
        graph = next(each for each in self._graphs if (self._length(each) or len(samples)) >= len(samples))
        is_ours = "frame_mask" in graph.inputs
        rounded_up = math.ceil(len(samples) / _LENGTH_STEP) * _LENGTH_STEP
        length = self._length(graph) or (rounded_up if is_ours else len(samples))
        feeds: Feeds = {settings.samples_input: np.pad(samples, (0, length - len(samples)))}
        if is_ours:
            feeds["frame_mask"] = np.arange(settings.frames(length)) < settings.frames(len(samples))
        if settings.mask_input:
            feeds[settings.mask_input] = np.arange(length) < len(samples)
        if self._group_norm:
            feeds |= _group_norm_feeds(samples, **self._group_norm)
        ports = graph.inputs
        return graph, {
            name: np.array(array, ports[name].dtype, ndmin=len(ports[name].shape)) for name, array in feeds.items()
        }

    def _length(self, graph: Graph) -> int | None:
        size = graph.inputs[self.settings.samples_input].shape[-1]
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
