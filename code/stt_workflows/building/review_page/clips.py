"""Finds a report's recordings by the hash of their sound, and cuts a place out of one."""

import io
import wave
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stt_workflows.audio.samples import RATE
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.evaluation.records import Place, Utterance
from stt_workflows.building.evaluation.results import audio_id
from stt_workflows.building.report.records import Report
from stt_workflows.building.workflow.paths import absolute
from stt_workflows.errors import InputError
from stt_workflows.transcript.notices import Notices

_AROUND_S = {False: 1.5, True: 6}  # by whether more is asked for
_LONGEST_S = 60


class Clips:
    def __init__(self, report: Report, wanted: Collection[Utterance], moved_to: Sequence[str] | None) -> None:
        self._track = report.decoding.get("track")
        self._recordings: dict[str | None, Recording] = {}
        unreferenced = {
            result.data for result in report.delivered if any(each.reference is None for each in result.utterances)
        }
        for row in report.data:
            if row.source and row.name in unreferenced:
                dataset = _loaded(row.name, row.source, moved_to)
                self._recordings |= dict(zip(map(audio_id, dataset.audio_hashes), dataset.recordings, strict=True))
        missing = next((each for each in wanted if each.audio_id not in self._recordings), None)
        if missing:
            raise InputError(
                f"{missing.audio} is no longer in the data set, or its sound has changed. Give the recordings that "
                "the report was made on with --data, or run the workflow again."
            )

    def wav(self, utterance: Utterance, place: Place, with_more: bool) -> bytes:
        recording = self._recordings[utterance.audio_id]
        end_s = min(utterance.duration_s, min(place.end_s, place.start_s + _LONGEST_S) + _AROUND_S[with_more])
        start_s = max(0, min(place.start_s, end_s) - _AROUND_S[with_more])
        part = replace(recording, offset_s=recording.offset_s + start_s, duration_s=end_s - start_s)
        samples = np.concatenate([np.zeros(0), *part.blocks(track=self._track, notices=Notices(is_quiet=True))])
        loudest = max(0.05, float(np.abs(samples).max(initial=0)))  # a far speaker is raised, so that one can hear
        file = io.BytesIO()
        with wave.open(file, "wb") as writer:
            writer.setparams((1, 2, RATE, 0, "NONE", ""))
            writer.writeframes((samples / loudest * 0.8 * 2**15).astype("<i2").tobytes())
        return file.getvalue()


def _loaded(name: str, source: DataSource, moved_to: Sequence[str] | None) -> Dataset:
    paths = absolute(list(moved_to or source.names), Path.cwd())
    source = source.changed(data_name=paths, user_script=absolute(source.user_script, Path.cwd()))
    try:
        return Dataset.load(name, source, "evaluation")
    except InputError as error:
        raise InputError(f"{error}\nIf the recordings have moved, say where to with --data.") from None
