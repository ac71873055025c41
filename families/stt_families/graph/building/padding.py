"""Keeps padding out of a graph's results: convolutions see zeros there, and recurrent layers stop before it."""

from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from stt_families.graph.building.lengths import Shapes
from stt_families.graph.building.repair import RECURRENT, lengths_input
from stt_families.graph.settings import VALID_LENGTH, LengthRule

_CONVOLUTIONS = ("Convolution", "GroupConvolution")


def hide_padding(model: Any, rules: dict[str, LengthRule]) -> bool:
    """Adds the input `valid_length`, if any layer needs it. Returns whether one did."""
    layers = [node for node in model.get_ordered_ops() if _reads_padding(node) and node.get_friendly_name() in rules]
    if not layers:
        return False
    valid = ops.parameter([1], ov.Type.i32, name=VALID_LENGTH)
    valid.output(0).get_tensor().set_names({VALID_LENGTH})
    for node in layers:
        shape = list(node.get_input_shape(0))
        rule = rules[node.get_friendly_name()]
        size = ops.multiply(
            ops.divide(ops.add(valid, np.int32(rule.offset)), np.int32(rule.stride)), np.int32(rule.factor)
        )
        if node.get_type_name() in RECURRENT:
            lengths = ops.convert(
                ops.broadcast(size, np.array(shape[:1])), node.get_input_element_type(lengths_input(node))
            )
            node.input(lengths_input(node)).replace_source_output(lengths.output(0))
        else:
            later_axes = len(shape) - rule.axis - 1
            places = np.arange(shape[rule.axis], dtype=np.int32).reshape([-1] + [1] * later_axes)
            mask = ops.convert(ops.less(ops.constant(places), size), node.get_input_element_type(0))
            node.input(0).replace_source_output(ops.multiply(node.input_value(0), mask).output(0))
    model.add_parameters([valid])
    model.validate_nodes_and_infer_types()
    return True


def _reads_padding(node: Any) -> bool:
    kind = node.get_type_name()
    return kind in RECURRENT or (kind in _CONVOLUTIONS and any(node.get_attributes()["pads_end"]))


def watched_shapes(model: Any) -> Shapes:
    """Of the outputs, and of the layers that could read padding."""
    layers = filter(_reads_padding, model.get_ordered_ops())
    shapes = {node.get_friendly_name(): node.get_input_partial_shape(0) for node in layers}
    shapes |= {output_key(index): port.partial_shape for index, port in enumerate(model.outputs)}
    return {name: list(shape.to_shape()) for name, shape in shapes.items() if shape.is_static}


def output_key(index: int) -> str:
    return f"output {index}"
