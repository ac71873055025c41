"""The static graphs that a plain graph is to become: one for each combination of the sizes that the user lists."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from stt_families.graph.settings import BATCH, GraphSettings
from stt_workflows.plugin import (
    Feeds,
    Graph,
    InputError,
    Model,
    PassContext,
    Sizes,
    random_feeds,
    relative_difference,
    suggest,
)

_MAX_GRAPHS = 64
_Original: TypeAlias = Callable[[dict[str, int], Feeds], Iterable[Any] | None]
"""Runs the graph before pinning, at these sizes. It gives None if the graph does not take them."""


class Plan:
    def __init__(self, model: Model[GraphSettings], sizes: Sizes) -> None:
        (self.graph,) = model.manifest.graphs
        self.batch = model.settings.batch_dimension
        self.base_rows = self.graph.sizes.get(self.batch or "", 1)
        """The batch size of the export."""
        self.sizes = self._complete(sizes)
        varying = [name for name, values in self.sizes.items() if name != self.batch and len(values) > 1]
        others = [name for name in self.sizes if name != self.batch]
        if len(varying) > 1:
            raise InputError(
                f"besides the batch only one dimension can have several sizes, and here {' and '.join(varying)} do."
            )
        self.length = next(iter(varying or others[-1:]), None)
        self.smallest = {name: min(values) for name, values in self.sizes.items()}
        self.largest = {name: max(values) for name, values in self.sizes.items()}

    def graphs(self) -> Iterator[Graph]:
        for values in itertools.product(*self.sizes.values()):
            name = "_".join(["graph", *map(str, values)])
            yield self.graph.changed(file=name, sizes=dict(zip(self.sizes, values, strict=True)))

    def with_base_rows(self, sizes: dict[str, int]) -> dict[str, int]:
        return sizes | ({self.batch: self.base_rows} if self.batch else {})

    def at_length(self, length: int) -> dict[str, int]:
        return self.with_base_rows(self.largest | {str(self.length): length})

    def with_padding_rule(self, pinned: Model[GraphSettings], context: PassContext, original: _Original) -> Model:
        """Unless padding is shown to change nothing, the model takes only the lengths that it is pinned to."""
        doubt = self._doubt_about_padding(context.written(pinned), context, original)
        if doubt is None:
            return pinned
        if context.allow_inexact_padding:
            context.warnings.append(doubt)
            return pinned
        context.warnings.append(f"{doubt} So the package takes only a {self.length} that is pinned.")
        return pinned.changed(settings=pinned.settings.changed(pads_length=False))

    def _doubt_about_padding(self, pinned: Model, context: PassContext, original: _Original) -> str | None:
        """Compares an input that needs padding with what the original gives for it."""
        if self.length is None:
            return None
        sizes = self.at_length(max(1, self.smallest[self.length] * 7 // 10))
        feeds = random_feeds(self.graph, sizes)
        expected = original(sizes, feeds)
        if expected is None:
            return f"The original takes no other {self.length}, so padding could not be checked."
        difference = max(map(relative_difference, expected, context.load(pinned).run(feeds).values()))
        context.notes["difference_when_padded"] = float(f"{difference:.2g}")
        if difference <= pinned.tolerance:
            return None
        return (
            f"Padding is not harmless here: a {self.length} of {sizes[self.length]} gives outputs that differ by "
            f"{difference:.1%}. Something looks across the whole length, such as a normalisation or attention."
        )

    def _complete(self, sizes: Sizes) -> dict[str, list[int]]:
        known = list(self.graph.dimensions)
        named = {}
        for given_name, values in sizes.items():
            dimension = self.batch if given_name == BATCH and self.batch else given_name
            named[dimension] = sorted(set(values))
        for name in named:
            if name not in known:
                raise InputError(f'the graph has no dimension "{name}". {suggest(name, known)}')
        missing = [name for name in known if name not in named and name != self.batch]
        if missing:
            raise InputError(
                f'"{missing[0]}" varies, so it needs sizes, as in "sizes": {{"{missing[0]}": [100, 200]}}.'
            )
        complete = {name: named.get(name, [self.base_rows]) for name in known}
        if math.prod(map(len, complete.values())) > _MAX_GRAPHS:
            raise InputError(f"these sizes make more than the limit of {_MAX_GRAPHS} graphs. List fewer.")
        return complete
