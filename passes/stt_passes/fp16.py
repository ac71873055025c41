"""Watches how large the values in a model's graphs grow on typical input, in either format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from stt_workflows.plugin import Backend, Family, Graph, LoadedModel, Model, PassContext, Session, Tensor

FP16_MAX = float(np.finfo(np.float16).max)
PEAKS = "peaks"
"""The output that a watched graph gains."""


@dataclass
class Peak:
    role: str
    node: str
    is_squared: bool
    """True for the deviations from the mean that a normalisation squares to get its variance."""
    peak: float = 0

    @property
    def largest_value(self) -> float:
        return self.peak * self.peak if self.is_squared else self.peak


WithPeaks: TypeAlias = Callable[[Graph], tuple[Any, Sequence[str], Sequence[Peak]]]
"""Gives the edited graph, the names of its own outputs, and what each element of PEAKS stands for."""


def watch_sample(model: Model, context: PassContext, with_peaks: WithPeaks) -> tuple[list[Peak], LoadedModel]:
    """With the model as it was watched."""
    backend = context.backend(model)
    sessions = {graph.file: _WatchingSession(backend, graph, with_peaks) for graph in model.manifest.graphs}
    backend.placement.compiled.update(sessions)
    loaded = Family.of(model).load(model, backend)
    loaded.run_sample()
    return [peak for session in sessions.values() for peak in session.peaks], loaded


class _WatchingSession(Session):
    """It compiles on first use, since the sample needs only some of the buckets."""

    def __init__(self, backend: Backend, graph: Graph, with_peaks: WithPeaks) -> None:
        self._backend = backend
        self._graph = graph
        self._edited, self.output_names, self.peaks = with_peaks(graph)
        self._session: Session | None = None

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        self._session = self._session or self._backend.compile_edited(self._graph, self._edited)
        *results, last = self._session.run(feeds, [*outputs, PEAKS])
        for each, found in zip(self.peaks, np.nan_to_num(np.asarray(last), nan=np.inf, posinf=np.inf), strict=True):
            each.peak = max(each.peak, float(found))
        return results
