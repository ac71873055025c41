"""Keeps the input row's transcripts, which are slow to make. Its timings are never kept."""

from dataclasses import replace

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.evaluation.machine import library_versions
from stt_workflows.building.evaluation.measuring import timing_sample
from stt_workflows.building.evaluation.messages import Measurement, ModelOnDevice, TimedTranscript
from stt_workflows.building.evaluation.transcript_cache import TranscriptCache
from stt_workflows.files import hash_json


class InputCache:
    def __init__(self, measured: ModelOnDevice, dataset: Dataset, cache: TranscriptCache) -> None:
        self._measured = measured
        self._recordings = dataset.recordings
        self._cache = cache
        libraries = library_versions((*measured.source_libraries, "av", "stt-workflows"))
        model = hash_json([measured.model.manifest.source.sha256, libraries, dict(measured.options)])
        pairs = zip(dataset.audio_hashes, dataset.recordings, strict=True)
        self._keys = [hash_json([model, audio, recording.language]) for audio, recording in pairs]

    def with_known(self) -> ModelOnDevice:
        """Told what it need not transcribe again: all that is kept, but for a sample to be timed on."""
        found = [self._cache.read(key, TimedTranscript) for key in self._keys]
        kept = [(each, transcript) for each, transcript in zip(self._recordings, found, strict=True) if transcript]
        timed = set(timing_sample([transcript.duration_s for _, transcript in kept]))
        known = {(each.place, each.name): text for index, (each, text) in enumerate(kept) if index not in timed}
        return replace(self._measured, known=known)

    def store(self, measurement: Measurement) -> None:
        for key, transcript in zip(self._keys, measurement.transcripts, strict=False):
            self._cache.write(key, transcript.changed(latency_ms=None))
