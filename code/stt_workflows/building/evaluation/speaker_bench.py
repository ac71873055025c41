"""Labels the recordings that have turns, and adds the figures to the package's rows. Nothing here is timed."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.evaluation.measuring import ModelProcess
from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.building.evaluation.records import Result, SpeakerErrors
from stt_workflows.building.evaluation.scoring import normaliser_of
from stt_workflows.building.evaluation.speaker_figures import speaker_figures
from stt_workflows.building.evaluation.speaker_scoring import can_count_cpwer, have_texts, speaker_errors
from stt_workflows.errors import WorkError
from stt_workflows.extras import how_to_install
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU
from stt_workflows.progress import track

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SpeakerBench:
    encoder: Model
    original: Model | None
    """The encoder before its passes."""
    warn: Callable[[str], None]

    def added_to(self, results: Sequence[Result], models: Sequence[ModelOnDevice], dataset: Dataset) -> list[Result]:
        """`results` begins with one row for each of the `models`."""
        if not can_count_cpwer() and any(each.turns and have_texts(each.turns) for each in dataset.recordings):
            self.warn(f'cpWER is not counted, since that needs the extra "speakers". {how_to_install("speakers")}')
        added = list(results)
        for index, (result, model) in enumerate(zip(results, models, strict=False)):
            if result.delivered and result.status == "ok":
                try:
                    added[index] = self._with_figures(result, model, dataset)
                except WorkError as error:
                    self.warn(f"Labelling the speakers failed on the {result.device_requested.upper()}: {error}")
        return added

    def _with_figures(self, result: Result, model: ModelOnDevice, dataset: Dataset) -> Result:
        if result.machine:
            self.warn("The speaker labels are measured on this machine's CPU, and not on the cluster's device.")
            model = replace(model, accelerator=CPU)
        own = self._errors(result, model, self.encoder, dataset)
        before = self._errors(result, model, self.original, dataset) if self.original else {}
        name = self.encoder.manifest.source.name
        if model.options.get("split_channels"):
            name = f"The channels or, for mono, {name}"
        return result.changed(
            speakers=speaker_figures(name, list(own.values())),
            speakers_of_original=speaker_figures(name, list(before.values())) if before else None,
            utterances=tuple(
                each.changed(labels=own.get(index), labels_of_original=before.get(index))
                for index, each in enumerate(result.utterances)
            ),
        )

    def _errors(
        self, result: Result, model: ModelOnDevice, encoder: Model, dataset: Dataset
    ) -> dict[int, SpeakerErrors]:
        """By the index of the recording."""
        options = {"speakers": "auto", **model.options, "timestamps": True}
        labelling = replace(model, options=options, speaker_encoder=encoder, is_replayed=False)
        with_turns = [index for index, each in enumerate(dataset.recordings) if each.turns]
        log.info("Labelling the speakers in %d of the recordings of %s", len(with_turns), dataset.name)
        errors = {}
        with closing(ModelProcess(labelling)) as process:
            for index in track(with_turns, "Labelling", "file"):
                recording = dataset.recordings[index]
                words = process.transcript_of(recording).labelled_words
                errors[index] = speaker_errors(recording.turns, words, normaliser_of(result.utterances[index]))
        return errors
