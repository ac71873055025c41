"""Compares graphs by their outputs on the same random inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import RATE
from stt_workflows.model.manifest import Graph
from stt_workflows.runtime.family import Feeds
from stt_workflows.runtime.graph.settings import VALID_LENGTH, GraphSettings


def relative_difference(expected: NDArray[Any], found: NDArray[Any]) -> float:
    """The root mean square of the difference, as a share of the expected values' own."""
    if expected.shape != found.shape:
        return np.inf
    exact = expected.astype(np.float64)
    error, size = (float(np.sqrt(np.mean(np.square(each)))) for each in (found - exact, exact))
    return error / max(size, 1e-12) if np.isfinite(error) else np.inf


def trial_sizes(graph: Graph, settings: GraphSettings) -> dict[str, int]:
    """A size for every dimension: the pinned one, one row, or a length that most models take."""
    guessed = {
        size: 1 if size == settings.batch_dimension else RATE if len(port.shape) <= 2 and "float" in port.dtype else 128
        for port in graph.inputs.values()
        for size in port.shape
        if isinstance(size, str)
    }
    return guessed | graph.sizes


def random_feeds(graph: Graph, sizes: Mapping[str, int]) -> Feeds:
    """Floats between 0 and 1, which also serve as masks; integers are 1, which is in any table and unmasks."""
    generator = np.random.default_rng(0)
    return {
        name: (generator.random(shape) if "float" in graph.inputs[name].dtype else np.ones(shape)).astype(
            graph.inputs[name].dtype
        )
        for name, shape in graph.shapes(dict(sizes)).items()
        if name != VALID_LENGTH
    }
