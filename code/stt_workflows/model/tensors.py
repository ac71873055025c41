"""The values that graphs take and give."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stt_workflows.model.manifest import Graph

Feeds: TypeAlias = dict[str, NDArray[Any]]


class Tensor(Protocol):
    """Memory that a backend owns, perhaps on its device. A NumPy array is one.

    Slicing gives a view, and assigning to a slice copies within the backend. Only `np.asarray` reads it to the host.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, index: Any, /) -> "Tensor": ...
    def __setitem__(self, index: Any, value: Any, /) -> None: ...
    def __array__(self) -> NDArray[Any]: ...


def relative_difference(expected: NDArray[Any], found: NDArray[Any]) -> float:
    """The root mean square of the difference, as a share of the expected values' own."""
    if expected.shape != found.shape:
        return np.inf
    exact = expected.astype(np.float64)
    error, size = (float(np.sqrt(np.mean(np.square(each)))) for each in (found - exact, exact))
    return error / max(size, 1e-12) if np.isfinite(error) else np.inf


def random_feeds(graph: Graph, sizes: Mapping[str, int]) -> Feeds:
    """Floats between 0 and 1, which also serve as masks; integers are 1, which is in any table and unmasks."""
    generator = np.random.default_rng(0)
    feeds = {}
    for name, shape in graph.shapes(dict(sizes)).items():
        dtype = graph.inputs[name].dtype
        feeds[name] = (generator.random(shape) if "float" in dtype else np.ones(shape)).astype(dtype)
    return feeds
