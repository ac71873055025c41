"""Reads and writes ONNX graphs. Weights go in a side file, so that a model may exceed 2 GB."""

from pathlib import Path

import onnx_ir as ir

from stt_workflows.plugin import Graph, Model, Port

_ONE_FILE_LIMIT = 1900 * 1024 * 1024  # protobuf stops at 2 GiB


def load_graph(model: Model, graph: Graph) -> ir.Model:
    return ir.load(model.path(graph.file))


def save_graph(onnx_model: ir.Model, folder: Path, role: str, name: str | None = None, one_file: bool = False) -> Graph:
    """With `one_file`, the weights stay inside wherever they fit."""
    file = f"{name or role}.onnx"
    tensors = [value.const_value for graph in onnx_model.graphs() for value in graph.initializers.values()]
    if one_file and sum(tensor.nbytes for tensor in tensors if tensor is not None) < _ONE_FILE_LIMIT:
        ir.save(ir.external_data.load_to_model(onnx_model), folder / file)
        weights = None
    else:
        weights = f"{file}.data"
        ir.save(onnx_model, folder / file, external_data=weights)
    return Graph(role=role, file=file, weights=weights, inputs=describe_inputs(onnx_model.graph))


def describe_inputs(graph: ir.Graph) -> dict[str, Port]:
    """A dimension without a name gets one, so that it can be pinned."""
    return {
        str(value.name): Port(
            dtype=str(value.dtype.numpy()) if value.dtype else "float32",
            shape=tuple(
                size if isinstance(size, int) else size.value or f"{value.name}_{axis}"
                for axis, size in enumerate(value.shape or ())
            ),
        )
        for value in graph.inputs
        if value.name not in graph.initializers
    }
