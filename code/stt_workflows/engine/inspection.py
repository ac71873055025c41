"""Says what in a model is dynamic, whether an NPU's compiler takes it, and which passes would fix it."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stt_workflows.engine.foreign_model import describe_file
from stt_workflows.errors import InputError, gist
from stt_workflows.files import MIB
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.manifest import Graph
from stt_workflows.model.ports import BATCH, openvino_inputs
from stt_workflows.runtime.backends.openvino import core
from stt_workflows.runtime.npu_compiler import HOW_TO_GET, default_platform, find_compiler

_COMPILE_LIMIT_S = 300
_PORTS_SHOWN = 8
_PIN = {"type": "OpenVINOPinShapes"}
_WHISPER_PASSES = {
    "export": {"type": "OnnxConversion"},
    "convert": {"type": "OpenVINOConversion"},
    "fold": {"type": "FoldPadding"},
    "pin": _PIN,
}


@dataclass(frozen=True)
class _Subject:
    folder: Path
    graphs: list[Graph]
    package: Model | None = None


def inspect_model(path: Path, device: str) -> Iterator[str]:
    subject = _find(path)
    dynamic: dict[str, None] = {}
    needs_fix = False
    for graph in subject.graphs:
        files = [
            subject.folder / name
            for name in (graph.file, graph.weights if graph.file.endswith(".xml") else None)
            if name
        ]
        yield graph.file
        try:
            read = core().read_model(*files)
        except RuntimeError as error:
            yield from _ports("input", {name: (port.dtype, list(port.shape)) for name, port in graph.inputs.items()})
            yield f"  OpenVINO cannot read it, so it cannot run on an Intel NPU: {gist(error)[:200]}"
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
        origins = list(_dynamic_origins(read, graph)) if read.is_dynamic() or read.get_variables() else []
        yield from (f"  dynamic: {origin}" for origin in origins)
        dynamic |= dict.fromkeys(size for port in ports.values() for size in port.shape if isinstance(size, str))
        needs_fix |= bool(origins)
        if device == "npu":
            yield f"  NPU {default_platform()}: " + (
                "refused, since an NPU takes only static shapes" if origins else _verdict(files)
            )
    yield ""
    yield from _fix(subject, list(dynamic)) if needs_fix else ["Every shape is static. No pass is needed."]


def _find(path: Path) -> _Subject:
    if (path / MANIFEST_FILE).is_file():
        package = Model.open(path)
        return _Subject(path, list(package.manifest.graphs), package)
    if path.is_file() and (path.parent / MANIFEST_FILE).is_file():
        package = Model.open(path.parent)
        if graphs := [graph for graph in package.manifest.graphs if graph.file == path.name]:
            return _Subject(path.parent, graphs, package)
    files = (
        [path]
        if path.is_file()
        else sorted(
            each for suffix in ("xml", "onnx") for each in path.glob(f"*.{suffix}") if "tokenizer" not in each.name
        )
    )
    if not files:
        raise InputError(f"{path}: no .onnx or .xml file is there. For a checkpoint, `init --model` writes a workflow.")
    return _Subject(files[0].parent, [describe_file(file)[0] for file in files])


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
        yield (
            f'"{size}", from the input{"s" * (len(where) > 1)} '
            f"{', '.join(where[:_PORTS_SHOWN])}{', ...' * (len(where) > _PORTS_SHOWN)}"
        )
    if states := read.get_variables():
        yield f"{len(states)} states (a cache inside the graph), which grow with every step"
        return
    pinned = read.clone()
    try:
        pinned.reshape(
            graph.shapes(
                dict.fromkeys(places, 1) | {name: _example_sizes(graph, name)[0] for name in places} | graph.sizes
            )
        )
    except (RuntimeError, KeyError):
        return
    for node in pinned.get_ordered_ops():
        if any(port.partial_shape.is_dynamic for port in node.outputs()) and all(
            port.get_partial_shape().is_static for port in node.inputs()
        ):
            yield (
                f"the output of {node.get_friendly_name()} ({node.get_type_name()}) depends on the data; pinning "
                "inputs cannot fix that"
            )


def _verdict(files: list[Path]) -> str:
    if (compiler := find_compiler()) is None:
        return f"static, but not compiled. {HOW_TO_GET}"
    verdict = compiler.compile(files, default_platform(), _COMPILE_LIMIT_S)
    if not verdict.ok:
        return f"refused. {verdict.message}"
    return "the compiler accepts it" + (
        f", and estimates {verdict.estimated_ms} ms (not a measurement)" if verdict.estimated_ms else ""
    )


def _example_sizes(graph: Graph, name: str) -> list[int]:
    ports = [port for port in graph.inputs.values() if name in port.shape]
    if BATCH in name.lower() or all(port.shape[0] == name and len(port.shape) > 1 for port in ports):
        return [1]
    is_audio = any(len(port.shape) == 2 and "float" in port.dtype for port in ports)
    return [64_000, 128_000, 256_000] if is_audio else [128, 256, 512]


def _fix(subject: _Subject, dynamic: list[str]) -> Iterator[str]:
    family = subject.package.manifest.family if subject.package else None
    graph = subject.graphs[0]
    passes: dict[str, Any] = {"convert": {"type": "OpenVINOConversion"}} if graph.file.endswith(".onnx") else {}
    if family == "whisper" or any(
        "input_features" in each.inputs or "encoder_hidden_states" in each.inputs for each in subject.graphs
    ):
        yield (
            "This is Whisper, whose decoder needs a cache of fixed size. Start from its checkpoint, with\n`run "
            "whisper_npu.json --model CHECKPOINT`, or with these passes:"
        )
        yield json.dumps({"passes": _WHISPER_PASSES}, indent=2)
    elif family == "ctc":
        yield "Add this to the workflow that made the package:"
        yield json.dumps({"passes": passes | {"pin": _PIN}}, indent=2)
    else:
        source = {
            "type": "ONNXModel" if passes else "OpenVINOModel",
            "model_path": (subject.folder / graph.file).as_posix(),
        }
        if (subject.folder / "vocab.json").is_file():
            source["vocabulary"] = (subject.folder / "vocab.json").as_posix()
        sizes = {
            name: _example_sizes(graph, name)
            for name in dynamic
            if any(name in port.shape for port in graph.inputs.values())
        }
        yield "This workflow pins it. Put in the sizes that you need:"
        yield json.dumps({"input_model": source, "passes": passes | {"pin": _PIN | {"sizes": sizes}}}, indent=2)
