"""Calibration inputs, cut and prepared by the same loader and runtime that transcribe."""

from collections.abc import Iterable, Iterator
from itertools import islice

from stt_workflows.data.datasets.recording import Recording
from stt_workflows.data.segmentation import Chunk, split_recording
from stt_workflows.errors import InputError
from stt_workflows.model.manifest import Accelerator
from stt_workflows.plugin import Model, PassContext
from stt_workflows.runtime.family import Family, Feeds
from stt_workflows.runtime.loading import open_recogniser


def chunks_of(family: Family, recordings: Iterable[Recording]) -> Iterator[Chunk]:
    for recording in recordings:
        yield from split_recording(recording.blocks(), family.window, family.model.manifest.segmentation, family.context)


def calibration_feeds(model: Model, context: PassContext, limit: int) -> tuple[str, list[Feeds]]:
    """The role of the graph that hears the audio, and up to `limit` sets of inputs for it."""
    if context.data is None:
        raise InputError("calibration needs data. Set data_config to the name of a data config.")
    family = open_recogniser(model, Accelerator(device="cpu"), context.threads).family
    feeds = [family.calibration_feeds(chunk) for chunk in islice(chunks_of(family, context.data.recordings), limit)]
    if not feeds:
        raise InputError(f'there is no speech in the data set "{context.data.name}". Calibrate on recordings of speech.')
    context.notes["calibrated_on"] = f"{len(feeds)} {'synthetic ' * context.data.synthetic}segments"
    return family.hearing_role, feeds
