"""Describes an ONNX file or an OpenVINO IR, with a name for every dimension that varies."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stt_workflows.errors import InputError, one_line
from stt_workflows.loading.installed import families
from stt_workflows.model.manifest import Graph, Port

BATCH = "batch"
LENGTH = "length"
_SUFFIXES = {"onnx": ".onnx", "openvino": ".xml"}


def graph_files_at(path: Path, suffixes: Sequence[str] = (".xml", ".onnx")) -> list[Path]:
    found = (each for suffix in suffixes for each in path.glob(f"*{suffix}") if "tokenizer" not in each.name)
    return [path] if path.is_file() else sorted(found)


def find_graph_file(path: Path, form: str) -> Path:
    suffix = _SUFFIXES[form]
    found = graph_files_at(path, [suffix])
    if len(found) != 1 or found[0].suffix.lower() != suffix:
        listed = f" It holds {', '.join(each.name for each in found)}." if len(found) > 1 else ""
        raise InputError(
            f"{path}: model_path should be one {suffix} file.{listed} For a model of several graphs, give its "
            "checkpoint as an HfModel."
        )
    return found[0]


def family_of_graph_file(file: Path, vocabulary: Path | None) -> str:
    return next(name for name, each in families().items() if each.takes_graph_file(file, vocabulary))


def describe_graph_file(file: Path) -> tuple[Graph, list[Path]]:
    """The graph, and the files that hold its weights."""
    from stt_workflows.model.openvino_files import openvino_core

    try:
        if file.suffix.lower() == ".xml":
            inputs = openvino_inputs(openvino_core().read_model(file))
            weights = [file.with_suffix(".bin").name]
        else:
            import onnx_ir as ir  # a package for OpenVINO lacks it

            read = ir.load(file)
            tensors = [value.const_value for graph in read.graphs() for value in graph.initializers.values()]
            inputs = onnx_inputs(read.graph)
            weights = sorted({str(each.location) for each in tensors if isinstance(each, ir.ExternalTensor)})
    except Exception as error:  # protobuf and OpenVINO have no common base for their exceptions
        raise InputError(
            f"{file}: it cannot be read as a model ({one_line(error)}). Export or copy it again."
        ) from None
    if not inputs:
        raise InputError(f"{file}: it holds no graph with inputs. Export or copy it again.")
    paths = [file.parent / name for name in weights]
    if any(".." in Path(name).parts or Path(name).anchor for name in weights):
        raise InputError(f"{file}: its weights lie outside its folder. Save it again with them beside it.")
    missing = [path for path in paths if not path.is_file()]
    if missing:
        raise InputError(f"{missing[0]}: the weights of {file.name} should be here. Copy both files together.")
    return Graph(role="graph", file=file.name, weights=next(iter(weights), None), inputs=inputs), paths


def onnx_inputs(graph: Any) -> dict[str, Port]:
    """Of an `onnx_ir.Graph`. Inputs that have a default are left out."""
    ports = {}
    for value in (each for each in graph.inputs if each.name not in graph.initializers):
        sizes = [getattr(size, "value", size) for size in value.shape or ()]
        ports[value.name] = _port(value.name, str(value.dtype.numpy()), sizes)
    return ports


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
    after_the_first = [axis for axis in unnamed if axis > 0]
    names = {axis: LENGTH if len(after_the_first) == 1 else f"{name}_{axis}" for axis in after_the_first}
    if 0 in unnamed:
        names[0] = BATCH
    shape = [names.get(axis, size or 0) for axis, size in enumerate(sizes)]
    return Port(dtype=dtype, shape=tuple(shape))
