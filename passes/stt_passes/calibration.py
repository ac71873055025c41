"""Calibration inputs, cut and prepared by the same loader and runtime that transcribe."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from stt_workflows.data.datasets.recording import Recording
from stt_workflows.data.segmentation import Chunk, split_recording
from stt_workflows.errors import InputError
from stt_workflows.model.manifest import Accelerator
from stt_workflows.plugin import Model, PassContext
from stt_workflows.runtime.backends import Session
from stt_workflows.runtime.family import Family, Feeds
from stt_workflows.runtime.loading import open_recogniser


def chunks_of(family: Family, recordings: Iterable[Recording]) -> Iterator[Chunk]:
    for recording in recordings:
        yield from split_recording(
            recording.blocks(), family.window, family.model.manifest.segmentation, family.context
        )


def recorded_feeds(model: Model, context: PassContext, limit: int) -> dict[str, list[Feeds]]:
    """For each graph's file, a sample of `limit` of the inputs that it gets while the data is transcribed."""
    assert context.data is not None
    recogniser = open_recogniser(model, Accelerator(device="cpu"), context.threads)
    backend = recogniser.family.backend
    recorders = {graph.file: _Recorder(backend.session(graph), limit) for graph in model.manifest.graphs}
    backend.sessions.update(recorders)
    for recording in context.data.recordings[:limit]:
        recogniser.stream_samples(recording.blocks(), language=recording.language).finish()
    return {file: recorder.kept for file, recorder in recorders.items()}


class _Recorder:
    def __init__(self, session: Session, limit: int) -> None:
        self._session, self._limit = session, limit
        self._runs, self._random = 0, random.Random(0)
        self.output_names = session.output_names
        self.kept: list[Feeds] = []

    def run(self, feeds: Mapping[str, NDArray[Any]], outputs: Sequence[str]) -> list[NDArray[Any]]:
        self._runs += 1
        slot = len(self.kept) if len(self.kept) < self._limit else self._random.randrange(self._runs)
        if slot < self._limit:
            self.kept[slot : slot + 1] = [{name: array.copy() for name, array in feeds.items()}]
        return self._session.run(feeds, outputs)


def calibration_feeds(model: Model, context: PassContext, limit: int) -> tuple[str, list[Feeds]]:
    """The role of the graph that hears the audio, and up to `limit` sets of inputs for it."""
    if model.manifest.family == "graph":
        raise InputError("a plain graph cannot be calibrated on speech. Set activations to false.")
    if context.data is None:
        raise InputError("calibration needs data. Set data_config to the name of a data config.")
    family = open_recogniser(model, Accelerator(device="cpu"), context.threads).family
    feeds = [family.calibration_feeds(chunk) for chunk in islice(chunks_of(family, context.data.recordings), limit)]
    if not feeds:
        raise InputError(
            f'there is no speech in the data set "{context.data.name}". Calibrate on recordings of speech.'
        )
    context.notes["calibrated_on"] = f"{len(feeds)} {'synthetic ' * context.data.synthetic}segments"
    return family.hearing_role, feeds
