"""Pins any OpenVINO graph. It repairs what the export baked in, and hides the padding from the layers."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from stt_families.graph.building.lengths import Shapes, length_rules
from stt_families.graph.building.padding import hide_padding, output_key, watched_shapes
from stt_families.graph.building.plan import Plan
from stt_families.graph.building.repair import repairs, reshaped
from stt_families.graph.settings import VALID_LENGTH, GraphSettings, OutputAxes
from stt_workflows.plugin import (
    Feeds,
    Graph,
    Model,
    PassContext,
    Port,
    Sizes,
    WorkError,
    random_feeds,
    read_openvino,
    relative_difference,
    save_openvino,
)

_REPAIRS_TRIED = 64


def pin(model: Model, sizes: Sizes, context: PassContext) -> Model:
    plan = Plan(model, sizes)
    pinner = _Pinner(model, plan, context)
    graphs = save_openvino(pinner.static_graphs(), context.output)
    pinned = model.changed(graphs=graphs, settings=pinner.settings())
    context.notes |= {"graphs": len(graphs), "difference_from_input": float(f"{pinner.largest_difference:.2g}")}
    return plan.with_padding_rule(pinned, context, pinner.run_original)


class _Pinner:
    def __init__(self, model: Model[GraphSettings], plan: Plan, context: PassContext) -> None:
        self._plan = plan
        self._context = context
        self._tolerance = model.tolerance
        self._graph = plan.graph
        self._batch = plan.batch
        self._length = plan.length
        self._backend = context.backend(model)
        self._original = read_openvino(model, plan.graph)
        self._rules = length_rules(self._shapes_at, plan.largest[plan.length]) if plan.length else {}
        self._batch_axes: list[int | None] = [None] * len(self._original.outputs)
        self.largest_difference = 0.0

    def static_graphs(self) -> Iterator[tuple[Graph, Any]]:
        plan = self._plan
        if plan.batch:  # only a second batch size shows which axis of each output is the batch
            try:
                self._static(plan.smallest | {plan.batch: 2 * plan.base_rows})
            except WorkError:
                if plan.sizes[plan.batch] != [plan.base_rows]:
                    raise
        for graph in plan.graphs():
            static = self._static(graph.sizes)
            added = {VALID_LENGTH: Port(dtype="int32", shape=(1,))} if hide_padding(static, self._rules) else {}
            yield graph.changed(inputs=graph.inputs | added), static

    def settings(self) -> GraphSettings:
        outputs = {
            port.any_name: OutputAxes(batch=self._batch_axes[index], length=self._rules.get(output_key(index)))
            for index, port in enumerate(self._original.outputs)
        }
        return GraphSettings(batch_dimension=self._batch, length_dimension=self._length, outputs=outputs)

    def run_original(self, sizes: dict[str, int], feeds: Feeds) -> list[Any] | None:
        reference = reshaped(self._original, self._graph.shapes(sizes))
        return None if reference is None else self._run(reference, feeds)

    def _shapes_at(self, length: int) -> Shapes:
        repaired = next(repairs(self._original, self._graph.shapes(self._plan.at_length(length))), None)
        return {} if repaired is None else watched_shapes(repaired)

    def _static(self, sizes: dict[str, int]) -> Any:
        """First the length, at the batch size of the export; then the batch, checked row by row against that."""
        base_sizes = self._plan.with_base_rows(sizes)
        base_shapes = self._graph.shapes(base_sizes)
        base = next(repairs(self._original, base_shapes), None)
        if base is None or base.is_dynamic():
            raise WorkError(f"the graph cannot be made static at {base_sizes}; `inspect` shows what varies")
        if reshaped(self._original, base_shapes) is None:
            message = f"The export had baked in another {self._length}. "
            message += "It was repaired, but the original cannot check the result."
            if message not in self._context.warnings:
                self._context.warnings.append(message)
            reference = self._backend.compile_edited(self._graph, base.clone())
        else:
            reference = self._backend.session(self._graph)

        feeds = random_feeds(self._graph, sizes)
        rows = sizes[self._batch] if self._batch else 1
        by_row = [list(reference.fetch(self._rows(feeds, row)).values()) for row in range(rows)]
        candidates = [base] if sizes == base_sizes else repairs(base, self._graph.shapes(sizes))
        for candidate in itertools.islice(candidates, _REPAIRS_TRIED):
            with contextlib.suppress(RuntimeError):  # a wrong guess may not even compile
                if not candidate.is_dynamic() and self._agrees(self._run(candidate, feeds), by_row):
                    return candidate
        raise WorkError(f"at {sizes}, no repair of the graph's constants gives the original's results")

    def _rows(self, feeds: Feeds, row: int) -> Feeds:
        """One row, repeated up to the batch size of the export."""
        batched = {name for name, port in self._graph.inputs.items() if port.shape[:1] == (self._batch,)}
        return {
            name: array[[row] * self._plan.base_rows] if name in batched else array for name, array in feeds.items()
        }

    def _agrees(self, found: list[Any], by_row: list[list[Any]]) -> bool:
        axes = []
        differences = [0.0]
        for index, array in enumerate(found):
            parts = [outputs[index] for outputs in by_row]
            sizes = zip(array.shape, parts[0].shape, strict=False)
            changed = [axis for axis, (whole, one) in enumerate(sizes) if whole != one]
            axis = changed[0] if changed else self._batch_axes[index]
            axes.append(axis)
            expected = parts[0] if axis is None else np.concatenate([part.take([0], axis) for part in parts], axis)
            differences.append(relative_difference(expected, array))
        if max(differences) > self._tolerance:
            return False
        self._batch_axes = axes
        self.largest_difference = max(self.largest_difference, *differences)
        return True

    def _run(self, model: Any, feeds: Feeds) -> list[Any]:
        return list(self._backend.compile_edited(self._graph, model.clone()).fetch(feeds).values())
