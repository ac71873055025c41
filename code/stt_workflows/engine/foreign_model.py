"""Describes an ONNX file or an OpenVINO IR that another tool exported."""

from pathlib import Path
from typing import Any

from stt_workflows.data.audio import RATE
from stt_workflows.errors import InputError, gist
from stt_workflows.files import hash_files, hash_json
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Graph, Manifest, Port, Source
from stt_workflows.model.ports import BATCH, onnx_inputs, openvino_inputs
from stt_workflows.runtime.backends.openvino import core
from stt_workflows.runtime.ctc.checkpoint import read_labels, wants_normalising
from stt_workflows.runtime.ctc.settings import CtcSettings
from stt_workflows.runtime.graph.settings import GraphSettings

SUFFIXES = {"onnx": ".onnx", "openvino": ".xml"}


def open_foreign_model(path: Path, model_format: Any, vocabulary: Path | None) -> Model:
    file = _graph_file(path, SUFFIXES[model_format])
    graph, weight_files = describe_file(file)
    settings: CtcSettings | GraphSettings
    if vocabulary:
        graph, settings = _as_recogniser(file, graph, vocabulary / "vocab.json" if vocabulary.is_dir() else vocabulary)
    else:
        graph, settings = _as_plain_graph(graph)
    manifest = Manifest(
        family="ctc" if vocabulary else "graph",
        format=model_format,
        graphs=(graph,),
        settings=settings.model_dump(mode="json"),
        source=Source(name=file.name, sha256=hash_json(hash_files(file.parent, [file, *weight_files]))),
    )
    return Model(file.parent, manifest)


def describe_file(file: Path) -> tuple[Graph, list[Path]]:
    """The graph, and the files that hold its weights."""
    try:
        if file.suffix.lower() == ".xml":
            inputs, weights = openvino_inputs(core().read_model(file)), [file.with_suffix(".bin").name]
        else:
            import onnx_ir as ir

            read = ir.load(file)
            tensors = [value.const_value for graph in read.graphs() for value in graph.initializers.values()]
            inputs, weights = (
                onnx_inputs(read.graph),
                sorted({str(each.location) for each in tensors if isinstance(each, ir.ExternalTensor)}),
            )
    except Exception as error:  # protobuf and OpenVINO have no common base for their exceptions
        raise InputError(f"{file}: it cannot be read as a model ({gist(error)}). Export or copy it again.") from None
    if not inputs:
        raise InputError(f"{file}: it holds no graph with inputs. Export or copy it again.")
    paths = [file.parent / name for name in weights]
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(f"{missing[0]}: the weights of {file.name} should be here. Copy both files together.")
    return Graph(role="graph", file=file.name, weights=next(iter(weights), None), inputs=inputs), paths


def _graph_file(path: Path, suffix: str) -> Path:
    found = (
        [path] if path.is_file() else sorted(each for each in path.glob(f"*{suffix}") if "tokenizer" not in each.name)
    )
    if len(found) != 1 or found[0].suffix.lower() != suffix:
        listed = f" It holds {', '.join(each.name for each in found)}." if len(found) > 1 else ""
        raise InputError(
            f"{path}: model_path should be one {suffix} file.{listed} For Whisper, give the checkpoint as an HfModel."
        )
    return found[0]


def _as_plain_graph(graph: Graph) -> tuple[Graph, GraphSettings]:
    """The first dimension that all inputs share is the batch, even where the export fixed it."""
    firsts = {port.shape[0] if port.shape else None for port in graph.inputs.values()}
    first = firsts.pop() if len(firsts) == 1 else None
    if isinstance(first, int):
        inputs = {name: Port(dtype=port.dtype, shape=(BATCH, *port.shape[1:])) for name, port in graph.inputs.items()}
        return graph.model_copy(update={"inputs": inputs, "sizes": {BATCH: first}}), GraphSettings(
            batch_dimension=BATCH
        )
    is_batch = first is not None and not any(
        word in first.lower() for word in ("len", "time", "seq", "frame", "sample")
    )
    return graph, GraphSettings(batch_dimension=first if is_batch else None)


def _as_recogniser(file: Path, graph: Graph, vocabulary: Path) -> tuple[Graph, CtcSettings]:
    masks = [name for name in graph.inputs if "mask" in name]
    audio = [name for name in graph.inputs if name not in masks]
    if len(audio) != 1 or len(masks) > 1 or len(graph.inputs[audio[0]].shape) != 2:
        shapes = {name: list(port.shape) for name, port in graph.inputs.items()}
        raise InputError(
            f"{file}: a CTC recogniser takes samples as [batch, length] and perhaps a mask, not {shapes}. Remove the "
            "vocabulary to pin it as a plain graph."
        )
    length = graph.inputs[audio[0]].shape[-1]
    read = core().read_model(file)

    def output_shape(sample_count: int) -> list[int]:
        try:
            read.reshape(dict.fromkeys(graph.inputs, (1, sample_count)))
            _, frames, classes = read.outputs[0].partial_shape.to_shape()
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"{file}: {sample_count} samples do not give logits as [batch, frames, classes] ({gist(error)})."
            ) from None
        return [frames, classes]

    frames, classes = output_shape(length if isinstance(length, int) else 10 * RATE)
    stride = (
        round(length / (frames + 0.5))
        if isinstance(length, int)
        else round(10 * RATE / (output_shape(20 * RATE)[0] - frames))
    )
    labels = read_labels(vocabulary, classes)
    if any(labels[classes:]):
        raise InputError(
            f"{vocabulary}: it has {len(labels)} tokens, and {file.name} has {classes} classes. Give that model's own."
        )
    settings = CtcSettings(
        labels=labels,
        normalise=wants_normalising(vocabulary.parent),
        stride=stride,
        samples_input=audio[0],
        length_dimension=str(length),
        mask_input=next(iter(masks), None),
    )
    return graph.model_copy(update={"role": "acoustic"}), settings
