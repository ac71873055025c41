"""Finds how the size of a value follows the length of a graph's input."""

import bisect
import functools
from collections.abc import Callable
from typing import TypeAlias

from stt_families.graph.settings import LengthRule

Shapes: TypeAlias = dict[str, list[int]]
_SPAN = 7680  # a multiple of every usual stride


def length_rules(shapes_at: Callable[[int], Shapes], length: int) -> dict[str, LengthRule]:
    """`shapes_at` gives the shapes of the values of interest, or none where the graph takes no such length."""
    shapes = functools.cache(shapes_at)
    rules = {}
    for name, near in shapes(length).items():
        far = shapes(length + _SPAN).get(name, near)
        axis = next((axis for axis, (one, other) in enumerate(zip(near, far, strict=True)) if one != other), None)
        if axis is None:
            continue
        growth = far[axis] - near[axis]
        stride = max(1, round(_SPAN / growth))
        factor = max(1, round(growth / _SPAN))
        # The first length at which the size goes up fixes the offset.
        step = bisect.bisect_right(
            range(stride + 1), near[axis], key=lambda extra: shapes(length + extra).get(name, far)[axis]
        )
        rules[name] = LengthRule(
            axis=axis, offset=(near[axis] // factor + 1) * stride - length - step, stride=stride, factor=factor
        )
    return rules
