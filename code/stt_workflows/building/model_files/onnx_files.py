"""Reads and writes ONNX graphs. Weights go in a side file, so that a model may exceed 2 GB."""

from collections.abc import Iterable
from pathlib import Path

import onnx_ir as ir

from stt_workflows.building.model_files.graph_file import onnx_inputs
from stt_workflows.errors import WorkError
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Graph
from stt_workflows.model.weights_file import WEIGHTS_FILE, WeightsFile

_ONE_FILE_LIMIT = 1900 * 1024 * 1024  # protobuf stops at 2 GiB
_LARGEST_INLINE = 1024  # shape inference reads no weights file, and needs the small constants
_SMALLEST_TIED = 1024 * 1024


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
    if like and set(inputs) != set(like.inputs):
        changed = ", ".join(sorted(set(inputs) ^ set(like.inputs)))
        raise WorkError(f"it changed the inputs of {like.file} ({changed}), so the model cannot run")
    return Graph(role=role, file=file, weights=weights, inputs=inputs, sizes=like.sizes if like else {})


def save_onnx_together(graphs: Iterable[tuple[Graph, ir.Model]], folder: Path) -> tuple[Graph, ...]:
    """Each description with its graph, on one file of weights. Returns the descriptions, naming the new files."""
    saved = []
    with WeightsFile(folder) as shared:
        for graph, model in graphs:
            for value in [value for each in model.graphs() for value in each.initializers.values()]:
                _move_weights(value, shared, folder)
            file = Path(graph.file).with_suffix(".onnx").name
            ir.save(model, folder / file)
            saved.append(graph.changed(file=file, weights=WEIGHTS_FILE, unpinned=None, compiled={}))
    return tuple(saved)


def _move_weights(value: ir.Value, shared: WeightsFile, folder: Path) -> None:
    tensor = value.const_value
    assert tensor is not None
    if tensor.nbytes <= _LARGEST_INLINE:
        if isinstance(tensor, ir.ExternalTensor):
            value.const_value = ir.Tensor(tensor.numpy().copy(), tensor.dtype, name=value.name)
        return
    content = tensor.tobytes()
    shape = ir.Shape(tensor.shape.numpy())
    may_be_tied = len(shape) == 2 and tensor.nbytes >= _SMALLEST_TIED and tensor.dtype.is_floating_point()
    transposed = tensor.numpy().T.tobytes() if may_be_tied and content not in shared else None
    if transposed and transposed in shared:
        content = transposed
        shape = ir.Shape(shape.numpy()[::-1])
        _read_through_transpose(value, shape)
    value.const_value = ir.ExternalTensor(
        WEIGHTS_FILE,
        shared.store(content),
        len(content),
        tensor.dtype,
        shape=shape,
        name=str(value.name),
        base_dir=folder,
    )


def _read_through_transpose(value: ir.Value, stored_shape: ir.Shape) -> None:
    """An output projection that is the embedding's transpose. ONNX Runtime folds the node as it loads the graph."""
    assert value.graph is not None
    readers = value.uses()
    node = ir.node("Transpose", [value], name=f"{value.name}/transpose")
    node.outputs[0].name = f"{value.name}/transposed"
    value.shape = stored_shape
    value.graph.insert_before(value.graph[0], node)
    for reader, index in readers:
        reader.replace_input_with(index, node.outputs[0])
