"""Scores NNCF's trial versions of the graph that hears the audio, by the WER of the whole recogniser."""

from collections.abc import Iterable, Sequence
from typing import Any

from stt_passes.calibration import chunks_of
from stt_workflows.data.datasets.recording import Recording
from stt_workflows.evaluation.records import Utterance
from stt_workflows.evaluation.scoring import pooled, scored
from stt_workflows.model.manifest import Accelerator
from stt_workflows.plugin import Model
from stt_workflows.runtime.backends.openvino import OpenVINOSession
from stt_workflows.runtime.family import Feeds
from stt_workflows.runtime.loading import open_recogniser


class WerJudge:
    def __init__(self, model: Model, recordings: Sequence[Recording], threads: int | None) -> None:
        self._recogniser = open_recogniser(model, Accelerator(device="cpu"), threads)
        family = self._recogniser.family
        (self._graph,) = model.graphs(family.hearing_role)
        self.recordings = [each for each in recordings if next(chunks_of(family, [each]), None)]
        self.rates: list[float] = []
        """The WER of each version that was tried on all the recordings."""

    def feeds(self, index: int) -> Feeds:
        family = self._recogniser.family
        return family.calibration_feeds(next(chunks_of(family, [self.recordings[index]])))

    def validate(self, compiled: Any, indices: Iterable[int]) -> tuple[float, list[float]]:
        """In NNCF's form, where more is better: the word accuracy, and minus each recording's errors."""
        self._recogniser.family.backend.sessions[self._graph.file] = OpenVINOSession(compiled)
        utterances = [self._scored(self.recordings[index]) for index in indices]
        wer = pooled(utterances).wer or 0.0
        if len(utterances) == len(self.recordings):
            self.rates.append(round(wer, 4))
        return 1 - wer, [-float(each.errors) for each in utterances]

    def _scored(self, recording: Recording) -> Utterance:
        transcript = self._recogniser.stream_samples(recording.blocks(), language=recording.language).finish()
        return scored(
            Utterance(
                audio=recording.name,
                reference=recording.reference,
                hypothesis=transcript.text,
                language=recording.language,
                duration_s=transcript.duration,
                latency_ms=0,
            )
        )
