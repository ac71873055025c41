"""Gives a graph other input shapes when its export baked the old ones into constants."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

RECURRENT = ("LSTMSequence", "GRUSequence", "RNNSequence")
_MAX_ATTEMPTS = 2000


def reshaped(model: Any, shapes: Mapping[str, Sequence[int]]) -> Any | None:
    """A copy with these input shapes, or None if they do not go through as the graph stands."""
    copy = model.clone()
    try:
        copy.reshape({name: list(shape) for name, shape in shapes.items()})
    except RuntimeError:
        return None
    return copy


def repairs(model: Any, shapes: Mapping[str, Sequence[int]]) -> Iterator[Any]:
    """Graphs that take `shapes`, the likeliest first. The caller tries each against the original.

    A Reshape does not say which of its sizes was the batch, so each is tried until the rest of the graph agrees.
    """
    plain = reshaped(model, shapes)
    if plain:
        yield plain
    trial = model.clone()
    old_inputs: dict[str, list[int]] = {}
    if not trial.is_dynamic():
        for node in trial.get_ordered_ops():  # a -1 in a target would swallow the new size in the wrong place
            if node.get_type_name() == "Reshape" and node.get_output_partial_shape(0).is_static:
                _feed(node, 1, np.array(list(node.get_output_shape(0)), np.int64))
                old_inputs[node.get_name()] = list(node.get_input_shape(0))
    for name, shape in shapes.items():
        trial.input(name).get_node().set_partial_shape(ov.PartialShape(list(shape)))
    yield from _search(trial, old_inputs)


def _search(model: Any, old_inputs: Mapping[str, list[int]]) -> Iterator[Any]:
    """Depth first, without recursion, since a deep network has hundreds of Reshapes."""
    open_choices: list[tuple[Any, list[Any], Iterator[dict[int, Any]]]] = []
    for _ in range(_MAX_ATTEMPTS):
        node = _first_failing(model)
        if node is None:
            yield model.clone()
        elif not any(node.get_name() == each.get_name() for each, _, _ in open_choices):
            open_choices.append((node, node.input_values(), iter(_fixes(node, old_inputs.get(node.get_name())))))
        while open_choices:
            node, before, fixes = open_choices[-1]
            for index, source in enumerate(before):
                node.input(index).replace_source_output(source)
            fix = next(fixes, None)
            if fix:
                for index, value in fix.items():
                    _feed(node, index, value)
                break
            open_choices.pop()
        else:
            return


def _first_failing(model: Any) -> Any | None:
    try:
        model.validate_nodes_and_infer_types()
    except RuntimeError:
        for node in model.get_ordered_ops():
            try:
                node.validate_and_infer_types()
            except RuntimeError:
                return node
        raise
    return None


def _fixes(node: Any, old_input: list[int] | None) -> list[dict[int, Any]]:
    """New sources for some of the node's inputs."""
    if node.get_input_partial_shape(0).is_dynamic:
        return []
    incoming = list(node.get_input_shape(0))
    if node.get_type_name() in RECURRENT:
        return [_recurrent_fix(node, batch=incoming[0], steps=incoming[1])]
    target = node.input_value(1).get_node() if node.get_type_name() == "Reshape" else None
    if target is None or target.get_type_name() != "Constant":
        return []
    old = [int(size) for size in target.get_data()]
    fixes = []
    for axis in sorted(range(len(old)), key=lambda axis: (old[axis] != 1, old[axis] in incoming)):
        others = int(np.prod(old[:axis] + old[axis + 1 :]))
        if others > 0 and int(np.prod(incoming)) % others == 0:
            size = int(np.prod(incoming)) // others
            fixes.append({1: np.array([*old[:axis], size, *old[axis + 1 :]], np.int64)})
    rows = 0 if old_input is None else int(np.prod(incoming)) // int(np.prod(old_input))
    if old_input is None or rows < 2:
        return fixes
    # At batch 1 the converter turns a Transpose into a Reshape, which for more rows would mix them up.
    (grown, *_) = (axis for axis, size in enumerate(incoming) if size != old_input[axis])
    has_own_axis = old_input[grown] == 1
    moving = []
    for place in [grown] if has_own_axis else [grown + 1, grown]:  # merged as T * b, or as b * T
        apart = ops.reshape(node.input_value(0), np.insert(old_input, place, rows), False)
        source = ops.transpose(apart, _moved(len(old_input) + 1, place, 0))
        moving += [_row_by_row(source, rows, old, axis) for axis, size in enumerate(old) if size == 1]
    if has_own_axis:
        return moving + fixes
    return fixes[:1] + moving + fixes[1:]


def _row_by_row(source: Any, rows: int, target: list[int], axis: int) -> dict[int, Any]:
    """Reshapes each row of `source`, which has them first, and puts the rows along `axis`."""
    each = ops.reshape(source, np.array([rows, *target[:axis], *target[axis + 1 :]], np.int64), False)
    placed = ops.transpose(each, _moved(len(target), 0, axis))
    return {0: placed, 1: np.array([*target[:axis], rows, *target[axis + 1 :]], np.int64)}


def _moved(rank: int, axis: int, place: int) -> Any:
    order = [each for each in range(rank) if each != axis]
    return np.array([*order[:place], axis, *order[place:]], np.int64)


def _recurrent_fix(node: Any, batch: int, steps: int) -> dict[int, Any]:
    """Every row starts from the state that the one row had, and runs for all the steps."""
    lengths = lengths_input(node)
    fix: dict[int, Any] = {lengths: np.full(batch, steps, node.get_input_element_type(lengths).to_dtype())}
    for index in range(1, lengths):
        state = ops.slice(node.input_value(index), [0], [1], [1], [0])
        fix[index] = ops.broadcast(state, np.array([batch, 1, 1]), broadcast_spec="BIDIRECTIONAL")
    return fix


def lengths_input(node: Any) -> int:
    return 3 if node.get_type_name() == "LSTMSequence" else 2


def _feed(node: Any, index: int, value: Any) -> None:
    source = ops.constant(value) if isinstance(value, np.ndarray) else value
    node.input(index).replace_source_output(source.output(0))
