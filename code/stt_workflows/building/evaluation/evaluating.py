"""Measures models on a data set, and has their texts judged: by references, a referee and a listener's answers."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.false_references import drafts_notice, without_references
from stt_workflows.building.evaluation.external import external_result, with_changes_from_others
from stt_workflows.building.evaluation.input_cache import InputCache
from stt_workflows.building.evaluation.measuring import Measure, groups_that_fit
from stt_workflows.building.evaluation.messages import Measurement, ModelOnDevice, Opinion, TimedTranscript
from stt_workflows.building.evaluation.records import INPUT_MODEL, Result
from stt_workflows.building.evaluation.results import result_of
from stt_workflows.building.evaluation.transcript_cache import TranscriptCache

AskReferee = Callable[[Dataset, Sequence[ModelOnDevice], Sequence[TimedTranscript], bool], Opinion | None]
"""Takes the models to judge, one's transcripts, which tell the languages, and whether there is anything to compare."""
_SHORTEST_DRAFT = 200  # characters: nobody types so many just as a model does, down to the commas

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bench:
    measure: Measure
    transcripts: TranscriptCache
    ask_referee: AskReferee
    warn: Callable[[str], None]
    others: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Other systems' texts, by their names and the hash of the audio."""

    def evaluate(self, models: Sequence[ModelOnDevice], dataset: Dataset) -> list[Result]:
        """The input model, if it is among them, comes first and is compared with each of the others."""
        measured = list(self._measured(models, dataset))
        heard = [measurement.transcripts for _, measurement, _ in measured if measurement.stats]
        if not heard:
            return [result_of(model, measurement, dataset, ()) for model, measurement, _ in measured]
        dataset = self._without_drafts(dataset, heard)
        others = {name: texts for name, texts in self.others.items() if set(dataset.audio_hashes) <= texts.keys()}
        opinion = self.ask_referee(dataset, models, heard[0], models[0].name == INPUT_MODEL or bool(others))
        results: list[Result] = []
        for model, measurement, is_interleaved in measured:
            results.append(result_of(model, measurement, dataset, results, opinion, is_interleaved))
        if not any(each.delivered and each.status == "ok" for each in results):
            return results
        external = [external_result(name, texts, dataset, results) for name, texts in others.items()]
        own_results = [with_changes_from_others(each, external) if each.delivered else each for each in results]
        return [*own_results, *external]

    def _measured(
        self, models: Sequence[ModelOnDevice], dataset: Dataset
    ) -> Iterator[tuple[ModelOnDevice, Measurement, bool]]:
        """Each with whether it took turns with the first."""
        cache = InputCache(models[0], dataset, self.transcripts) if models[0].source_libraries else None
        count = len(dataset.recordings)
        to_measure = [cache.with_known(), *models[1:]] if cache else models
        for number, group in enumerate(groups_that_fit(to_measure)):
            names = ", ".join(f"{each.name} ({each.accelerator.device})" for each in group)
            log.info(
                "Measuring %s on %s: %d %s", names, dataset.name, count, "recording" if count == 1 else "recordings"
            )
            measurements = self.measure(group, dataset.recordings, None)
            if cache and number == 0:
                cache.store(measurements[0])
            for model, measurement in zip(group, measurements, strict=True):
                yield model, measurement, number == 0

    def _without_drafts(self, dataset: Dataset, heard: Sequence[Sequence[TimedTranscript]]) -> Dataset:
        """A model would be flawless against its own text."""
        drafts = [
            index
            for index, each in enumerate(dataset.recordings)
            if each.reference and len(each.reference) >= _SHORTEST_DRAFT
            if any(transcripts[index].hypothesis.split() == each.reference.split() for transcripts in heard)
        ]
        if not drafts or dataset.synthetic:
            return dataset
        self.warn(f'In the data set "{dataset.name}", {drafts_notice([dataset.recordings[i] for i in drafts])}')
        return replace(dataset, recordings=tuple(without_references(dataset.recordings, drafts)))
