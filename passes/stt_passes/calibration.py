"""Calibration inputs, cut and prepared by the same loader and runtime that transcribe."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from stt_workflows.plugin import Family, Feeds, InputError, Model, PassContext, Session, Tensor


def calibration_feeds(model: Model, context: PassContext, limit: int) -> list[Feeds]:
    """Up to `limit` sets of inputs for the graph that takes the audio."""
    if model.family.audio_role is None:
        raise InputError("this model takes no audio, so it cannot be calibrated on speech. Set activations to false.")
    assert context.data is not None
    recogniser = context.load(model).as_recogniser()
    chunks = (chunk for recording in context.data.recordings for chunk in recogniser.chunks(recording.blocks()))
    feeds = list(map(recogniser.audio_feeds, islice(chunks, limit)))
    if not feeds:
        raise InputError(
            f'there is no speech in the data set "{context.data.name}". Calibrate on recordings of speech.'
        )
    kind = "synthetic segments" if context.data.synthetic else "segments"
    context.notes["calibrated_on"] = f"{len(feeds)} {kind}"
    return feeds


def recorded_feeds(model: Model, context: PassContext, limit: int) -> dict[str, list[Feeds]]:
    """For each graph's file, a sample of `limit` of the inputs that it gets while the data is transcribed."""
    assert context.data is not None
    backend = context.backend(model)
    recogniser = Family.of(model).load(model, backend).as_recogniser()
    recorders = {graph.file: _Recorder(backend.session(graph), limit) for graph in model.manifest.graphs}
    backend.placement.compiled.update(recorders)
    for recording in context.data.recordings[:limit]:
        recogniser.stream_samples(recording.blocks(), language=recording.language).finish()
    return {file: recorder.kept for file, recorder in recorders.items()}


class _Recorder(Session):
    """Calls are sampled by kind. A decoder's prompt is one call in twenty, and has by far the largest values."""

    def __init__(self, session: Session, limit: int) -> None:
        self._session = session
        self._limit = limit
        self.output_names = session.output_names
        self._runs = Counter[object]()
        self._random = random.Random(0)
        self._by_kind: dict[object, list[Feeds]] = {}

    @property
    def kept(self) -> list[Feeds]:
        return list(islice(filter(None, chain.from_iterable(zip_longest(*self._by_kind.values()))), self._limit))

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        arrays = {name: np.asarray(each) for name, each in feeds.items()}
        kind = tuple(each.shape for each in arrays.values() if each.dtype.kind == "i")
        self._runs[kind] += 1
        kept = self._by_kind.setdefault(kind, [])
        slot = len(kept) if len(kept) < self._limit else self._random.randrange(self._runs[kind])
        if slot < self._limit:
            kept[slot : slot + 1] = [{name: each.copy() for name, each in arrays.items()}]
        return self._session.run(feeds, outputs)
