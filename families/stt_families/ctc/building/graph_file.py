"""Reads a CTC model's settings off another tool's export."""

from pathlib import Path

from stt_families.ctc.building.checkpoint import read_labels, wants_normalising
from stt_families.ctc.settings import CtcSettings
from stt_workflows.plugin import RATE, Graph, InputError, one_line, openvino_core


def read_settings(file: Path, graph: Graph, vocabulary: Path) -> CtcSettings:
    masks = [name for name in graph.inputs if "mask" in name]
    audio = [name for name in graph.inputs if name not in masks]
    if len(audio) != 1 or len(masks) > 1 or len(graph.inputs[audio[0]].shape) != 2:
        shapes = {name: list(port.shape) for name, port in graph.inputs.items()}
        raise InputError(
            f"{file}: a CTC recogniser takes samples as [batch, length] and perhaps a mask, not {shapes}. Remove the "
            "vocabulary to pin it as a plain graph."
        )
    length = graph.inputs[audio[0]].shape[-1]
    read = openvino_core().read_model(file)

    def output_shape(sample_count: int) -> list[int]:
        try:
            read.reshape(dict.fromkeys(graph.inputs, (1, sample_count)))
            _, frames, classes = read.outputs[0].partial_shape.to_shape()
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"{file}: {sample_count} samples do not give logits as [batch, frames, classes] ({one_line(error)})."
            ) from None
        return [frames, classes]

    frames, classes = output_shape(length if isinstance(length, int) else 10 * RATE)
    if isinstance(length, int):
        stride = round(length / (frames + 0.5))
    else:
        stride = round(10 * RATE / (output_shape(20 * RATE)[0] - frames))
    labels = read_labels(vocabulary, classes)
    if any(labels[classes:]):
        raise InputError(
            f"{vocabulary}: it has {len(labels)} tokens, and {file.name} has {classes} classes. Give that model's own."
        )
    return CtcSettings(
        labels=labels,
        normalise=wants_normalising(vocabulary.parent),
        stride=stride,
        samples_input=audio[0],
        length_dimension=str(length),
        mask_input=next(iter(masks), None),
    )
