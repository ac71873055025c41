"""Reads and writes ONNX graphs. Weights go in a side file, so that a model may exceed 2 GB."""

from pathlib import Path

import onnx_ir as ir

from stt_workflows.errors import WorkError
from stt_workflows.model.folder import Model
from stt_workflows.model.graph_file import onnx_inputs
from stt_workflows.model.manifest import Graph

_ONE_FILE_LIMIT = 1900 * 1024 * 1024  # protobuf stops at 2 GiB


def read_onnx(model: Model, graph: Graph) -> ir.Model:
    return ir.load(model.path(graph.file))


def save_onnx(
    onnx_model: ir.Model, folder: Path, role: str, one_file: bool = False, like: Graph | None = None
) -> Graph:
    """With `one_file`, the weights stay inside wherever they fit. `like` is the graph that this one replaces."""
    file = f"{Path(like.file).stem if like else role}.onnx"
    tensors = [value.const_value for graph in onnx_model.graphs() for value in graph.initializers.values()]
    if one_file and sum(tensor.nbytes for tensor in tensors if tensor is not None) < _ONE_FILE_LIMIT:
        ir.save(ir.external_data.load_to_model(onnx_model), folder / file)
        weights = None
    else:
        weights = f"{file}.data"
        ir.save(onnx_model, folder / file, external_data=weights)
    inputs = onnx_inputs(onnx_model.graph)
    if like and (lost := set(inputs) ^ set(like.inputs)):
        raise WorkError(f"it changed the inputs of {like.file} ({', '.join(sorted(lost))}), so the model cannot run")
    return Graph(role=role, file=file, weights=weights, inputs=inputs)
