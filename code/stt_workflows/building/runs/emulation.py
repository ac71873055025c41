"""Has the vendor's emulator of the NPU transcribe a few clips, and judges its words against the CPU's."""

import contextlib
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from stt_workflows.audio.samples import RATE
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.evaluation.machine import library_versions
from stt_workflows.building.evaluation.measuring import ModelProcess
from stt_workflows.building.evaluation.messages import ModelOnDevice, TimedTranscript
from stt_workflows.building.evaluation.records import EMULATED_FIGURE, GoalResult
from stt_workflows.building.report.emulation import differing_words
from stt_workflows.building.report.records import EmulatedClip, Report
from stt_workflows.building.report.wording import counted
from stt_workflows.building.runs.preparation import Job
from stt_workflows.building.workflow.spec import Emulation
from stt_workflows.cutting.segmenter import Segmenter
from stt_workflows.errors import WorkError
from stt_workflows.files import hash_json
from stt_workflows.loading.packages import backend_for
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU, Accelerator, Segmentation
from stt_workflows.progress import track

Item = TypeVar("Item")
_LOOKED_AT_FOR_EACH = 20  # recordings, in search of short ones

log = logging.getLogger(__name__)


def with_emulation(job: Job, report: Report, package: Model) -> Report:
    spec = job.workflow.spec
    settings = spec.emulation
    if not settings:
        return report
    npu = next((each.changed(fallback=None) for each in spec.system.accelerators if each.device == "npu"), None)
    if npu is None:
        warning = "Nothing was emulated, since no NPU is among the devices."
        log.warning(warning)
        return report.changed(warnings=[*report.warnings, warning])
    datasets = job.datasets or [Dataset.load("sample", DataSource(), "evaluation")]
    backend = backend_for(package, npu)
    clips = list[EmulatedClip]()
    verdict: Literal["met", "missed", "undecided"] = "undecided"
    if backend is None or package.family.audio_role is None:
        why = "Nothing was emulated: only a recogniser's graphs can be."
    elif backend.emulator_obstacle():
        why = f"Nothing was emulated. {backend.emulator_obstacle()}"
    else:
        try:
            clips += _emulated(job, package, npu, str(backend.vendor), list(_short_clips(datasets, settings)))
            verdict, why = _judged(clips, settings.max_disagreement)
        except WorkError as error:
            verdict = "missed"
            why = f"The emulator failed: {error}"
    goal = GoalResult(
        metric="emulation",
        figure=EMULATED_FIGURE,
        data=", ".join(each.name for each in datasets),
        device_requested="npu",
        device="emulator",
        goal=f"threshold {settings.max_disagreement:g}",
        verdict=verdict,
        on_track=verdict != "missed",
        explanation=why,
    )
    return report.changed(emulation=clips, goals=[*report.goals, goal])


def _judged(clips: Sequence[EmulatedClip], limit: float) -> tuple[Literal["met", "missed", "undecided"], str]:
    differing, words = differing_words(clips)
    if not words and not differing:
        return "undecided", "The CPU heard no words in the clips. Give recordings of speech."
    why = f"On the emulator {differing} of the CPU's {words} words differ, against a limit of {limit:.0%}."
    return "met" if differing <= limit * words else "missed", f"{why} So few clips are judged by this count alone."


def _short_clips(datasets: Sequence[Dataset], settings: Emulation) -> Iterator[tuple[Recording, Recording]]:
    """Each recording, and the part of it to transcribe: all of it, for as many as are short enough."""
    longest = round(settings.max_duration_s * RATE)
    too_long = []
    wanted = settings.recordings
    for recording in itertools.islice(_in_turn(each.recordings for each in datasets), _LOOKED_AT_FOR_EACH * wanted):
        if any(read > longest for read in itertools.accumulate(map(len, recording.blocks()))):
            too_long.append(recording)
        else:
            yield recording, recording
            wanted = wanted - 1
            if not wanted:
                return
    yield from itertools.islice(_in_turn(_speech_in(each, longest) for each in too_long[:wanted]), wanted)


def _speech_in(recording: Recording, longest: int) -> Iterator[tuple[Recording, Recording]]:
    for chunk in Segmenter(longest, Segmentation()).chunks(recording.blocks()):
        offset_s = recording.offset_s + chunk.start / RATE
        duration_s = len(chunk.samples) / RATE
        yield recording, replace(recording, offset_s=offset_s, duration_s=duration_s, reference=None)


def _in_turn(sources: Iterable[Iterable[Item]]) -> Iterator[Item]:
    return (each for turn in itertools.zip_longest(*sources) for each in turn if each is not None)


def _emulated(
    job: Job, package: Model, npu: Accelerator, vendor: str, clips: Sequence[tuple[Recording, Recording]]
) -> Iterator[EmulatedClip]:
    on_cpu = ModelOnDevice("CPU", package, CPU, job.chain.threads)
    libraries = library_versions(("onnxruntime", "onnxruntime-qnn"))
    content = package.manifest.model_dump(mode="json")
    log.info("Transcribing %s on the NPU's emulator, which is slow", counted(len(clips), "clip"))
    with (
        contextlib.closing(ModelProcess(on_cpu)) as cpu,
        contextlib.closing(ModelProcess(replace(on_cpu, accelerator=npu, is_emulated=True))) as emulator,
    ):
        for recording, part in track(clips, "Emulating", "clip"):
            expected = cpu.transcript_of(part)
            place = [part.hash_audio(), part.offset_s, part.duration_s, part.channel, part.language]
            key = hash_json(["emulated", content, libraries, place])
            found = job.chain.cache.transcripts.read(key, TimedTranscript)
            if found is None:
                found = emulator.transcript_of(part)
                job.chain.cache.transcripts.write(key, found)
            start_s = part.offset_s - recording.offset_s
            yield EmulatedClip(
                vendor=vendor,
                audio=recording.name,
                part_s=None if part is recording else (round(start_s, 2), round(start_s + expected.duration_s, 2)),
                text=found.hypothesis,
                cpu_text=expected.hypothesis,
                reference=part.reference,
                language=part.language or expected.language,
            )
