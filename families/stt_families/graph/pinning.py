"""Pins any graph: one static graph for each combination of the sizes that the user lists."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from stt_families.graph.padding import hide_padding, length_rules, output_key
from stt_families.graph.repair import repairs, reshaped
from stt_families.graph.settings import BATCH, VALID_LENGTH, GraphSettings, OutputAxes
from stt_workflows.plugin import (
    Feeds,
    Graph,
    InputError,
    Model,
    PassContext,
    Port,
    Sizes,
    WorkError,
    random_feeds,
    read_openvino,
    relative_difference,
    save_openvino,
    suggest,
)

_MAX_GRAPHS = 64
_REPAIRS_TRIED = 64


def pin(model: Model, sizes: Sizes, context: PassContext) -> Model:
    pinner = _Pinner(model, sizes, context)
    graphs = save_openvino(pinner.static_graphs(), context.output)
    pinned = model.changed(graphs=graphs, settings=pinner.settings())
    context.notes |= {"graphs": len(graphs), "difference_from_input": float(f"{pinner.largest_difference:.2g}")}
    pinner.measure_padding(context.written(pinned))
    return pinned


class _Pinner:
    def __init__(self, model: Model[GraphSettings], sizes: Sizes, context: PassContext) -> None:
        self._context, self._tolerance = context, model.tolerance
        self._backend = context.backend(model)
        (self._graph,) = model.manifest.graphs
        self._original = read_openvino(model, self._graph)
        self._batch = model.settings.batch_dimension
        self._base_rows = self._graph.sizes.get(self._batch or "", 1)
        self._sizes = self._complete(sizes)
        varying = [name for name, values in self._sizes.items() if name != self._batch and len(values) > 1]
        others = [name for name in self._sizes if name != self._batch]
        if len(varying) > 1:
            raise InputError(
                f"besides the batch only one dimension can have several sizes, and here {' and '.join(varying)} do."
            )
        self._length = next(iter(varying or others[-1:]), None)
        self._largest = {name: max(values) for name, values in self._sizes.items()}
        self._rules = length_rules(self._at_length, self._largest[self._length]) if self._length else {}
        self._batch_axes: list[int | None] = [None] * len(self._original.outputs)
        self.largest_difference = 0.0

    def static_graphs(self) -> Iterator[tuple[Graph, Any]]:
        if self._batch:  # only a second batch size shows which axis of each output is the batch
            try:
                smallest = {name: min(values) for name, values in self._sizes.items()}
                self._static(smallest | {self._batch: 2 * self._base_rows})
            except WorkError:
                if self._sizes[self._batch] != [self._base_rows]:
                    raise
        for values in itertools.product(*self._sizes.values()):
            sizes = dict(zip(self._sizes, values, strict=True))
            static = self._static(sizes)
            added = {VALID_LENGTH: Port(dtype="int32", shape=(1,))} if hide_padding(static, self._rules) else {}
            name = "_".join(["graph", *map(str, values)])
            yield self._graph.changed(file=name, sizes=sizes, inputs=self._graph.inputs | added), static

    def settings(self) -> GraphSettings:
        outputs = {
            port.any_name: OutputAxes(batch=self._batch_axes[index], length=self._rules.get(output_key(index)))
            for index, port in enumerate(self._original.outputs)
        }
        return GraphSettings(batch_dimension=self._batch, length_dimension=self._length, outputs=outputs)

    def measure_padding(self, pinned: Model) -> None:
        """Compare an input that needs padding with the original's result for it."""
        if self._length is None:
            return
        sizes = self._with_base_rows(self._largest | {self._length: max(1, min(self._sizes[self._length]) * 7 // 10)})
        if (reference := reshaped(self._original, self._graph.shapes(sizes))) is None:
            self._context.warnings.append(
                f"The original takes no other {self._length}, so padding could not be checked."
            )
            return
        feeds = random_feeds(self._graph, sizes)
        padded = self._context.load(pinned).run(feeds)
        difference = max(map(relative_difference, self._run(reference, feeds), padded.values()))
        self._context.notes["difference_when_padded"] = float(f"{difference:.2g}")
        if difference > self._tolerance:
            self._context.warnings.append(
                f"Padding is not harmless here: a {self._length} of {sizes[self._length]} gives outputs that differ by "
                f"{difference:.1%}. Something looks across the whole length, such as a normalisation or attention. "
                "Pin the exact sizes that you use."
            )

    def _complete(self, sizes: Sizes) -> dict[str, list[int]]:
        known = list(self._graph.dimensions)
        named = {(name == BATCH and self._batch) or name: sorted(set(values)) for name, values in sizes.items()}
        for name in named:
            if name not in known:
                raise InputError(f'the graph has no dimension "{name}". {suggest(name, known)}')
        if missing := [name for name in known if name not in named and name != self._batch]:
            raise InputError(
                f'"{missing[0]}" varies, so it needs sizes, as in "sizes": {{"{missing[0]}": [100, 200]}}.'
            )
        complete = {name: named.get(name, [self._base_rows]) for name in known}
        if np.prod([len(values) for values in complete.values()]) > _MAX_GRAPHS:
            raise InputError(f"these sizes make more than the limit of {_MAX_GRAPHS} graphs. List fewer.")
        return complete

    def _with_base_rows(self, sizes: dict[str, int]) -> dict[str, int]:
        return sizes | ({self._batch: self._base_rows} if self._batch else {})

    def _at_length(self, length: int) -> Any | None:
        shapes = self._graph.shapes(self._with_base_rows(self._largest | {str(self._length): length}))
        return next(repairs(self._original, shapes), None)

    def _static(self, sizes: dict[str, int]) -> Any:
        """First the length, at the batch size of the export; then the batch, checked row by row against that."""
        base_sizes = self._with_base_rows(sizes)
        base_shapes = self._graph.shapes(base_sizes)
        base = next(repairs(self._original, base_shapes), None)
        if base is None or base.is_dynamic():
            raise WorkError(f"the graph cannot be made static at {base_sizes}; `inspect` shows what varies")
        if reshaped(self._original, base_shapes) is None:
            message = f"The export had baked in another {self._length}. "
            message += "It was repaired, but the original cannot check the result."
            self._context.warnings += [message] * (message not in self._context.warnings)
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
        return {name: array[[row] * self._base_rows] if name in batched else array for name, array in feeds.items()}

    def _agrees(self, found: list[Any], by_row: list[list[Any]]) -> bool:
        axes, differences = [], [0.0]
        for index, array in enumerate(found):
            parts = [outputs[index] for outputs in by_row]
            sizes = zip(array.shape, parts[0].shape, strict=False)
            changed = [axis for axis, (whole, one) in enumerate(sizes) if whole != one]
            axes.append(axis := changed[0] if changed else self._batch_axes[index])
            expected = parts[0] if axis is None else np.concatenate([part.take([0], axis) for part in parts], axis)
            differences.append(relative_difference(expected, array))
        if max(differences) > self._tolerance:
            return False
        self._batch_axes, self.largest_difference = axes, max(self.largest_difference, *differences)
        return True

    def _run(self, model: Any, feeds: Feeds) -> list[Any]:
        return list(self._backend.compile_edited(self._graph, model.clone()).fetch(feeds).values())
