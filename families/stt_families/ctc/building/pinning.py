"""The static graphs that a CTC model needs: one for each length."""

from collections.abc import Iterator

from stt_families.ctc.settings import LENGTH, CtcSettings
from stt_workflows.plugin import RATE, Graph, InputError, Model, PassContext, Sizes

_USUAL_SECONDS = (2, 3, 4, 5, 6, 8, 10, 12, 16)


def static_graphs(model: Model[CtcSettings], sizes: Sizes) -> Iterator[Graph]:
    settings = model.settings
    (graph,) = model.manifest.graphs
    others = {size for port in graph.inputs.values() for size in port.shape[:-1] if isinstance(size, str)}
    in_samples = (LENGTH, "length", settings.length_dimension)
    lengths = []
    for name, values in sizes.items():
        if name == "seconds" or name in in_samples:
            lengths += [value * (RATE if name == "seconds" else 1) for value in values]
        elif list(values) != [1]:
            raise InputError(f'a recogniser takes one segment at a time, so "{name}" can only be [1].')
    if lengths and max(lengths) < RATE:
        raise InputError(f'the longest size is {max(lengths)} samples, under a second. Did you mean "seconds"?')
    for length in sorted(set(lengths)) or [seconds * RATE for seconds in _USUAL_SECONDS]:
        pinned = dict.fromkeys(others, 1) | {
            port.shape[-1]: length for port in graph.inputs.values() if isinstance(port.shape[-1], str)
        }
        if settings.receptive_field:
            pinned["frames"] = settings.frames(length)
        yield graph.changed(file=f"acoustic_{length}", sizes=pinned | {LENGTH: length})


def check_padding(before: Model, pinned: Model, context: PassContext) -> None:
    """Our own export is built to ignore padding. Another tool's may not be."""
    difference = context.difference(before, pinned)
    context.notes["difference_when_padded"] = difference
    if difference is None or difference <= pinned.tolerance:
        return
    harm = f"Padding changes a sample's logits by {difference:.1%} in this graph, and so may change words."
    if not context.allow_inexact_padding:
        raise InputError(
            f"{harm} Start from the checkpoint, whose export through OnnxConversion is free of that. Or accept it, and "
            'let the report judge the words: set "allow_inexact_padding" in OpenVINOPinShapes or OnnxPinShapes.'
        )
    context.warnings.append(harm)
