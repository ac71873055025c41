"""Describes the inputs of an ONNX or OpenVINO graph, with a name for every dimension that varies."""

from collections.abc import Sequence
from typing import Any

from stt_workflows.model.manifest import Port

BATCH, LENGTH = "batch", "length"


def onnx_inputs(graph: Any) -> dict[str, Port]:
    """Of an `onnx_ir.Graph`. Inputs that have a default are left out."""
    return {
        value.name: _port(
            value.name, str(value.dtype.numpy()), [getattr(size, "value", size) for size in value.shape or ()]
        )
        for value in graph.inputs
        if value.name not in graph.initializers
    }


def openvino_inputs(model: Any) -> dict[str, Port]:
    """Of an `openvino.Model`. One input of a traced model often has a number for a second name."""
    ports = {}
    for port in model.inputs:
        name = min(port.names, key=lambda each: (each.isdecimal(), each), default=port.node.friendly_name)
        shape = port.partial_shape if port.partial_shape.rank.is_static else ()
        sizes = [size.get_length() if size.is_static else None for size in shape]
        ports[name] = _port(name, str(port.element_type.to_dtype()), sizes)
    return ports


def _port(name: str, dtype: str, sizes: Sequence[int | str | None]) -> Port:
    """Unnamed, the first dimension is the batch, and the only other one is the length."""
    unnamed = [axis for axis, size in enumerate(sizes) if size is None or size == -1]
    names = {
        axis: BATCH if axis == 0 else LENGTH if len(set(unnamed) - {0}) == 1 else f"{name}_{axis}" for axis in unnamed
    }
    return Port(dtype=dtype, shape=tuple(names.get(axis) or size or 0 for axis, size in enumerate(sizes)))
