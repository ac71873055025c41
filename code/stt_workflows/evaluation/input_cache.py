"""Keeps the input row's transcripts, which are slow to make. Its timings are never kept."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from stt_workflows.data.datasets.dataset import Dataset
from stt_workflows.evaluation.machine import library_versions
from stt_workflows.evaluation.measuring import timing_sample
from stt_workflows.evaluation.messages import Measurement, ModelOnDevice, TimedTranscript
from stt_workflows.files import hash_json, write_text

_STORED = TypeAdapter(dict[str, TimedTranscript])


class InputCache:
    def __init__(self, measured: ModelOnDevice, dataset: Dataset, file_for: Callable[[str], Path]) -> None:
        self._measured, self._recordings = measured, dataset.recordings
        libraries = library_versions((*measured.source_libraries, "av", "stt-workflows"))
        self._file = file_for(hash_json([measured.model.manifest.source.sha256, libraries, dict(measured.options)]))
        pairs = zip(dataset.audio_hashes, dataset.recordings, strict=True)
        self._keys = [hash_json([audio, recording.language]) for audio, recording in pairs]

    def with_known(self) -> ModelOnDevice:
        """Told what it need not transcribe again: all that is kept, but for a sample to be timed on."""
        stored = self._read()
        kept = [(each, stored[key]) for each, key in zip(self._recordings, self._keys, strict=True) if key in stored]
        timed = set(timing_sample([transcript.duration_s for _, transcript in kept]))
        known = {(each.place, each.name): text for index, (each, text) in enumerate(kept) if index not in timed}
        return replace(self._measured, known=known)

    def store(self, measurement: Measurement) -> None:
        new = {
            key: each.changed(latency_ms=None) for key, each in zip(self._keys, measurement.transcripts, strict=False)
        }
        write_text(self._file, _STORED.dump_json(self._read() | new).decode())

    def _read(self) -> dict[str, TimedTranscript]:
        try:
            return _STORED.validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            return {}
