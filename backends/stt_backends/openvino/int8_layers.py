"""Finds a graph's layers that have INT8 on both sides, and edits their weights."""

from typing import Any

import openvino as ov

_QUANTISED_LAYERS = ("MatMul", "Convolution", "GroupConvolution")


def quantised_layers(model: Any) -> list[Any]:
    """NNCF writes the weights as Multiply(Convert(int8), scale)."""
    if not any(node.get_type_name() == "FakeQuantize" for node in model.get_ops()):
        return []
    layers = [node for node in model.get_ordered_ops() if node.get_type_name() in _QUANTISED_LAYERS]
    return [layer for layer in layers if _weights(layer) and _has_quantised_input(layer)]


def weights_of(layer: Any) -> tuple[Any, ...]:
    """The integers and their scale."""
    return tuple(constant.get_data() for constant in _weights(layer) or ())


def replace_weights(layer: Any, weights: Any) -> None:
    source = layer.input_value(1).get_node()
    reader = source.input(0) if source.get_type_name() == "Reshape" else layer.input(1)
    reader.replace_source_output(weights.output(0))


def _weights(layer: Any) -> tuple[Any, Any] | None:
    product = layer.input_value(1).get_node()
    if product.get_type_name() == "Reshape":  # a grouped convolution's
        product = product.input_value(0).get_node()
    if product.get_type_name() != "Multiply" or product.input_value(0).get_node().get_type_name() != "Convert":
        return None
    integers = product.input_value(0).get_node().input_value(0).get_node()
    scale = product.input_value(1).get_node()
    are_constant = integers.get_type_name() == scale.get_type_name() == "Constant"
    return (integers, scale) if are_constant and integers.get_element_type() == ov.Type.i8 else None


def _has_quantised_input(layer: Any) -> bool:
    node = layer.input_value(0).get_node()
    while node.get_type_name() in ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Pad"):
        node = node.input_value(0).get_node()
    return bool(node.get_type_name() == "FakeQuantize")
