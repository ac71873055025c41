"""Runs a pinned graph on any batch: picks a graph, pads, splits a batch that is too large, and trims."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stt_families.graph.settings import VALID_LENGTH, GraphSettings, OutputAxes
from stt_workflows.plugin import RATE, Backend, Feeds, Graph, InputError, LoadedModel, Model, random_feeds


def random_inputs(graph: Graph, batch: str | None, sizes: dict[str, int]) -> Feeds:
    """A dimension without a size gets one row, or a length that most models take."""
    waves = [name for name, port in graph.inputs.items() if len(port.shape) <= 2 and "float" in port.dtype]
    guessed = {size: RATE if names[-1] in waves else 128 for size, names in graph.dimensions.items()}
    if batch is not None and batch in guessed:
        guessed[batch] = 1
    return {name: array for name, array in random_feeds(graph, guessed | sizes).items() if name != VALID_LENGTH}


class GraphRunner(LoadedModel):
    probe_may_not_fit = True

    def __init__(self, model: Model[GraphSettings], backend: Backend) -> None:
        super().__init__(model, backend.placement)
        self.backend = backend
        self.settings = model.settings
        self._graphs = model.manifest.graphs
        self._inputs = {name: port for name, port in self._graphs[0].inputs.items() if name != VALID_LENGTH}

    def probe(self) -> NDArray[Any]:
        outputs = self.run(random_inputs(self._graphs[0], self.settings.batch_dimension, self._graphs[0].sizes))
        return np.concatenate([array.ravel() for array in outputs.values()])

    def run_sample(self) -> None:
        self.probe()

    def run(self, inputs: NDArray[Any] | Mapping[str, NDArray[Any]]) -> Feeds:
        given = dict(inputs) if isinstance(inputs, Mapping) else {next(iter(self._inputs)): inputs}
        if set(given) != set(self._inputs):
            raise InputError(f"The model's inputs are {', '.join(self._inputs)}, and it got {', '.join(given)}.")
        feeds = {name: np.asarray(given[name], port.dtype) for name, port in self._inputs.items()}
        self._check_length(self._sizes(feeds))
        return self._join([self._run_fitting(part) for part in self._batches(feeds)])

    def _check_length(self, sizes: dict[str, int]) -> None:
        """An input is never split along its length, since its parts would not see each other."""
        dimension = self.settings.length_dimension
        pinned = sorted({graph.sizes[dimension] for graph in self._graphs if dimension in graph.sizes})
        if dimension is None or not pinned:
            return
        length = sizes[dimension]
        if length > pinned[-1]:
            raise InputError(
                f"The input's {dimension} is {length}, and the largest that is pinned is {pinned[-1]}. Pin a larger "
                "size, or split the input where your model allows that."
            )
        if length not in pinned and not self.settings.pads_length:
            raise InputError(
                f"The input's {dimension} is {length}. Padding may change this model's outputs, so it takes only "
                f'{", ".join(map(str, pinned))}. Pin this size too, or pin with "allow_inexact_padding".'
            )

    def _run_fitting(self, feeds: Feeds) -> Feeds:
        sizes = self._sizes(feeds)
        settings = self.settings
        fitting = [graph for graph in self._graphs if all(size >= sizes[name] for name, size in graph.sizes.items())]
        graph = min(fitting, key=lambda each: sorted(each.sizes.items()))
        outputs = self.backend.session(graph).fetch(self._padded(feeds, sizes, graph))
        for name, axes in settings.outputs.items():
            if axes.batch is not None and settings.batch_dimension:
                outputs[name] = outputs[name].take(range(sizes[settings.batch_dimension]), axes.batch)
            if axes.length and settings.length_dimension:
                length = axes.length.size(sizes[settings.length_dimension])
                outputs[name] = outputs[name].take(range(length), axes.length.axis)
        return outputs

    def _padded(self, feeds: Feeds, sizes: dict[str, int], graph: Graph) -> Feeds:
        shapes = graph.shapes(sizes | graph.sizes)
        padded = {
            name: np.pad(array, [(0, full - size) for size, full in zip(array.shape, shapes[name], strict=True)])
            for name, array in feeds.items()
        }
        if VALID_LENGTH in graph.inputs and self.settings.length_dimension:
            padded[VALID_LENGTH] = np.array([sizes[self.settings.length_dimension]], np.int32)
        return padded

    def _sizes(self, feeds: Feeds) -> dict[str, int]:
        sizes: dict[str, int] = {}
        free = (self.settings.batch_dimension, self.settings.length_dimension)
        fixed = {name: size for name, size in self._graphs[0].sizes.items() if name not in free}
        for name, port in self._inputs.items():
            shape = feeds[name].shape
            expected = [
                size if isinstance(size, int) else sizes.setdefault(size, fixed.get(size, found))
                for size, found in zip(port.shape, shape, strict=False)
            ]
            if len(shape) != len(port.shape) or list(shape) != expected or 0 in shape:
                raise InputError(
                    f"The input {name} has the shape {list(shape)}. It should be "
                    f"{[fixed.get(str(size), size) for size in port.shape]}."
                )
        return sizes

    def _batches(self, feeds: Feeds) -> Iterator[Feeds]:
        dimension = self.settings.batch_dimension
        largest = max(graph.sizes.get(dimension or "", 0) for graph in self._graphs)
        if dimension is None or not largest:
            yield feeds
            return
        for start in range(0, self._sizes(feeds)[dimension], largest):
            part = {dimension: slice(start, start + largest)}
            yield {
                name: feeds[name][tuple(part.get(str(size), slice(None)) for size in port.shape)]
                for name, port in self._inputs.items()
            }

    def _join(self, parts: list[Feeds]) -> Feeds:
        if len(parts) == 1:
            return parts[0]
        joined = {}
        for name in parts[0]:
            axis = self.settings.outputs.get(name, OutputAxes()).batch
            if axis is None:
                raise InputError(
                    f"The input exceeds the largest pinned {self.settings.batch_dimension}, and the output {name} "
                    "cannot be joined along it. Pin a larger size."
                )
            joined[name] = np.concatenate([part[name] for part in parts], axis=axis)
        return joined
