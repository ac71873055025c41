"""Says what in a model is dynamic, whether an NPU's compiler takes it, and which passes would fix it."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stt_workflows.building.inspection.npu_compiler import NpuCompiler
from stt_workflows.building.model_files.checkpoint import read_config
from stt_workflows.building.model_files.graph_file import BATCH, describe_graph_file, graph_files_at, openvino_inputs
from stt_workflows.devices.installed import importable_backends
from stt_workflows.errors import InputError, one_line
from stt_workflows.files import MIB
from stt_workflows.loading.family import Family
from stt_workflows.loading.installed import families
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.manifest import Graph
from stt_workflows.model.openvino_files import openvino_core

_COMPILE_LIMIT_S = 300
_PORTS_SHOWN = 8
_PIN = {"type": "OpenVINOPinShapes"}
_FOR_QUALCOMM = (
    "What follows is for Intel's NPU. For Qualcomm's, leave out OpenVINOConversion, pin with OnnxPinShapes, and add\n"
    "QnnCompile, as whisper_qnn.json does."
)


@dataclass(frozen=True)
class _Inspected:
    folder: Path
    graphs: list[Graph]
    package: Model | None = None


def inspect_model(path: Path, device: str) -> Iterator[str]:
    inspected = _find(path)
    if inspected.package and not all(graph.file.endswith((".xml", ".onnx")) for graph in inspected.graphs):
        raise InputError(
            f"{path}: its format is {inspected.package.manifest.format}; `inspect` reads ONNX and OpenVINO."
        )
    dynamic: dict[str, None] = {}
    needs_fix = False
    for graph in inspected.graphs:
        names = (graph.file, graph.weights if graph.file.endswith(".xml") else None)
        files = [inspected.folder / name for name in names if name]
        yield graph.file
        try:
            read = openvino_core().read_model(*files)
        except RuntimeError as error:
            yield from _ports("input", {name: (port.dtype, list(port.shape)) for name, port in graph.inputs.items()})
            yield f"  OpenVINO cannot read it, so it cannot run on an Intel NPU: {one_line(error)[:200]}"
            yield from _other_verdicts(files[0], device, is_static=set(graph.dimensions) <= set(graph.sizes))
            needs_fix = True
            continue
        ports = openvino_inputs(read) if not read.is_dynamic() else graph.inputs
        yield from _ports("input", {name: (port.dtype, list(port.shape)) for name, port in ports.items()})
        outputs = {
            next(iter(sorted(port.names)), "?"): (port.element_type.get_type_name(), port.partial_shape)
            for port in read.outputs
        }
        yield from _ports("output", outputs)
        yield f"  weights: {_precisions(read)}"
        may_be_dynamic = read.is_dynamic() or read.get_variables()
        origins = list(_dynamic_origins(read, graph)) if may_be_dynamic else []
        yield from (f"  dynamic: {origin}" for origin in origins)
        dynamic |= dict.fromkeys(size for port in ports.values() for size in port.shape if isinstance(size, str))
        needs_fix |= bool(origins)
        if device == "npu":
            verdict = "refused, since an NPU takes only static shapes" if origins else _verdict(files, inspected)
            yield f"  Intel NPU {NpuCompiler.default_platform()}: {verdict}"
        yield from _other_verdicts(files[0], device, is_static=not origins)
    yield ""
    yield from _fix(inspected, list(dynamic)) if needs_fix else ["Every shape is static. No pass is needed."]


def _find(path: Path) -> _Inspected:
    if (path / MANIFEST_FILE).is_file():
        package = Model.open(path)
        return _Inspected(path, list(package.manifest.graphs), package)
    if path.is_file() and (path.parent / MANIFEST_FILE).is_file():
        package = Model.open(path.parent)
        graphs = [graph for graph in package.manifest.graphs if graph.file == path.name]
        if graphs:
            return _Inspected(path.parent, graphs, package)
    files = graph_files_at(path)
    if not files:
        raise InputError(f"{path}: no .onnx or .xml file is there. For a checkpoint, `init --model` writes a workflow.")
    return _Inspected(files[0].parent, [describe_graph_file(file)[0] for file in files])


def _ports(kind: str, ports: dict[str, tuple[str, Any]]) -> Iterator[str]:
    """Ports of one type and shape, as a decoder has dozens of, share a line."""
    alike: dict[str, list[str]] = {}
    for name, (dtype, shape) in ports.items():
        alike.setdefault(f"{dtype} {str(shape).replace(chr(39), '')}", []).append(name)
    for form, names in alike.items():
        more = f" and {len(names) - _PORTS_SHOWN} more" if len(names) > _PORTS_SHOWN else ""
        yield f"  {kind} {', '.join(names[:_PORTS_SHOWN])}{more}: {form}"


def _precisions(read: Any) -> str:
    sizes: Counter[str] = Counter()
    for node in read.get_ops():
        if node.get_type_name() == "Constant":
            sizes[node.get_element_type().get_type_name()] += node.get_byte_size()
    quantisers = sum(node.get_type_name() == "FakeQuantize" for node in read.get_ops())
    listed = [f"{name} {size / MIB:.2f} MiB" for name, size in sizes.most_common() if size >= sizes.total() / 200]
    return ", ".join(listed or ["none"]) + (f"; {quantisers} quantised activations" if quantisers else "")


def _dynamic_origins(read: Any, graph: Graph) -> Iterator[str]:
    places: dict[str, list[str]] = {}
    for name, port in graph.inputs.items():
        for axis, size in enumerate(port.shape):
            if isinstance(size, str) and read.input(name).partial_shape[axis].is_dynamic:
                places.setdefault(size, []).append(f"{name}[{axis}]")
    for size, where in places.items():
        listed = ", ".join(where[:_PORTS_SHOWN])
        if len(where) > _PORTS_SHOWN:
            listed += ", ..."
        noun = "inputs" if len(where) > 1 else "input"
        yield f'"{size}", from the {noun} {listed}'
    states = read.get_variables()
    if states:
        yield f"{len(states)} states (a cache inside the graph), which grow with every step"
        return
    pinned = read.clone()
    try:
        pinned.reshape(graph.shapes({name: _example_sizes(graph, name)[0] for name in places} | graph.sizes))
    except (RuntimeError, KeyError):
        return
    for node in pinned.get_ordered_ops():
        has_static_inputs = all(port.get_partial_shape().is_static for port in node.inputs())
        if has_static_inputs and any(port.partial_shape.is_dynamic for port in node.outputs()):
            name = f"{node.get_friendly_name()} ({node.get_type_name()})"
            yield f"the output of {name} depends on the data; pinning inputs cannot fix that"


def _other_verdicts(file: Path, device: str, is_static: bool) -> Iterator[str]:
    verdicts = (backend.npu_verdict(file, is_static) for backend in importable_backends() if device == "npu")
    return (f"  {verdict}" for verdict in verdicts if verdict)


def _verdict(files: list[Path], inspected: _Inspected) -> str:
    compiler = NpuCompiler.find()
    if compiler is None:
        return f"static, but not compiled. {NpuCompiler.HOW_TO_GET}"
    caches = inspected.package.family.cache_prefixes if inspected.package else ()
    verdict = compiler.compile(files, NpuCompiler.default_platform(), _COMPILE_LIMIT_S, caches)
    if not verdict.ok:
        return f"refused. {verdict.message}"
    estimate = f", and estimates {verdict.estimated_ms} ms (not a measurement)" if verdict.estimated_ms else ""
    return f"the compiler accepts it{estimate}"


def _example_sizes(graph: Graph, name: str) -> list[int]:
    ports = [port for port in graph.inputs.values() if name in port.shape]
    always_comes_first = all(port.shape[0] == name and len(port.shape) > 1 for port in ports)
    if BATCH in name.lower() or always_comes_first:
        return [1]
    is_audio = any(len(port.shape) == 2 and "float" in port.dtype for port in ports)
    return [64_000, 128_000, 256_000] if is_audio else [128, 256, 512]


def _familys_advice(inspected: _Inspected) -> str | None:
    """From the family that model.json or config.json names. With neither, from any that knows the shapes."""
    if inspected.package:
        return Family.of(inspected.package).pinning_advice(inspected.graphs, True)
    kind = read_config(inspected.folder / "config.json", optional=True).get("model_type")
    asked = [family for family in families().values() if kind is None or kind in family.model_types]
    return next(filter(None, (family.pinning_advice(inspected.graphs, kind is not None) for family in asked)), None)


def _fix(inspected: _Inspected, dynamic: list[str]) -> Iterator[str]:
    graph = inspected.graphs[0]
    if graph.file.endswith(".onnx"):
        yield _FOR_QUALCOMM
    passes: dict[str, Any] = {"convert": {"type": "OpenVINOConversion"}} if graph.file.endswith(".onnx") else {}
    advice = _familys_advice(inspected)
    if advice:
        yield advice
    elif inspected.package and inspected.package.family.bucket_axis:
        yield "Add this to the workflow that made the package:"
        yield json.dumps({"passes": passes | {"pin": _PIN}}, indent=2)
    else:
        file = (inspected.folder / graph.file).as_posix()
        source = {"type": "ONNXModel" if passes else "OpenVINOModel", "model_path": file}
        if (inspected.folder / "vocab.json").is_file():
            source["vocabulary"] = (inspected.folder / "vocab.json").as_posix()
        sizes = {name: _example_sizes(graph, name) for name in dynamic if name in graph.dimensions}
        yield "This workflow pins it. Put in the sizes that you need:"
        yield json.dumps({"input_model": source, "passes": passes | {"pin": _PIN | {"sizes": sizes}}}, indent=2)
