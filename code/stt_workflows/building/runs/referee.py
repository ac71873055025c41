"""Chooses the model whose transcripts stand in for missing references, and has it transcribe."""

import contextlib
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.evaluation.measuring import ModelProcess
from stt_workflows.building.evaluation.messages import ModelOnDevice, Opinion, TimedTranscript
from stt_workflows.building.evaluation.spelling.normalisers import language_of_unlabelled
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.building.runs.referee_model import RefereeModel, built, named_referee
from stt_workflows.building.workflow.spec import NO_REFEREE
from stt_workflows.errors import InputError, WorkError
from stt_workflows.files import hash_json
from stt_workflows.loading.family import Family, StrongModel
from stt_workflows.loading.installed import families
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU
from stt_workflows.progress import track

_DEFAULT_VARIABLE = "STT_WORKFLOWS_REFEREE"
_OF_THE_AUDIO = ("track", "split_channels")
_SHARE_TO_KNOW = 0.8  # of the speech, where languages were only detected: a short clip is often misjudged

log = logging.getLogger(__name__)


@dataclass
class Referees:
    """One job has one referee, so that all its rows are judged alike."""

    given: str | None
    """A package, a checkpoint, a name on the Hub, "none", or None for the default."""
    cache: Cache
    threads: int | None
    warn: Callable[[str], None]
    _rivals: list[Model] = field(default_factory=list)
    _chosen: RefereeModel | None = None
    _has_chosen: bool = False

    def __post_init__(self) -> None:
        """A wrong name should stop the run before its passes."""
        self.given = self.given or os.environ.get(_DEFAULT_VARIABLE) or None
        if self.given and not self.is_declined:
            self._chosen = named_referee(self.given)

    @property
    def is_declined(self) -> bool:
        return (self.given or "").lower() == NO_REFEREE

    def will_judge(self, model: Model) -> None:
        if self._chosen and self._chosen.is_made_from(model):
            raise InputError(f"{self._chosen.name} cannot be the referee of itself. Give another model to --referee.")
        self._rivals.append(model)

    def ask(
        self, dataset: Dataset, models: Sequence[ModelOnDevice], heard: Sequence[TimedTranscript], is_compared: bool
    ) -> Opinion | None:
        if dataset.has_all_references or self.is_declined or not (self.given or is_compared):
            return None
        if models[0].options.get("task") == "translate":
            return self._do_without("A referee cannot judge a translation, whose wording is free.")
        for each in models:
            self.will_judge(each.model)
        if not (self.given or self._has_chosen):
            self._chosen = self._default_for(dataset, heard, self._rivals)
            self._has_chosen = True
        referee = self._chosen
        if referee is None:
            return None
        options = {name: value for name, value in models[0].options.items() if name in _OF_THE_AUDIO}
        try:
            texts = dict(self._transcripts(referee, dataset, options))
        except (InputError, WorkError) as error:
            self._chosen = None
            return self._do_without(f"The referee, {referee.name}, could not be used: {error}")
        return Opinion(referee.name, referee.family, texts)

    def _do_without(self, why: str) -> Opinion | None:
        if self.given:
            raise InputError(f"{why} Give another model to --referee, or none.")
        self.warn(f"{why} So the change in error rate is not estimated.")
        return None

    def _default_for(
        self, dataset: Dataset, heard: Sequence[TimedTranscript], rivals: Sequence[Model]
    ) -> RefereeModel | None:
        """One of another family if there is one, since a family shares errors, and then the smallest."""
        taken = {each.manifest.family for each in rivals}
        offers = [(name, each.strong_model) for name, each in families().items() if each.strong_model]
        for family, strong in sorted(offers, key=lambda offer: (offer[0] in taken, offer[1].build_memory_gib)):
            referee = RefereeModel(strong.name, family, strong.name, strong)
            if _knows(strong, dataset, heard, rivals) and not any(map(referee.is_made_from, rivals)):
                return referee
        self._do_without("No model that --referee takes by default knows these languages, besides the one measured.")
        return None

    def _transcripts(
        self, referee: RefereeModel, dataset: Dataset, options: dict[str, object]
    ) -> Iterator[tuple[str, TimedTranscript]]:
        missing = []
        for audio_hash, recording in zip(dataset.audio_hashes, dataset.recordings, strict=True):
            if recording.reference is not None:
                continue
            key = hash_json([referee.key, audio_hash, recording.language, options])
            kept = self.cache.transcripts.read(key, TimedTranscript)
            if kept:
                yield audio_hash, kept
            else:
                missing.append((audio_hash, recording, key))
        if not missing:
            return
        model = referee.package or built(referee, self.cache, self.threads)
        replace(dataset, recordings=tuple(each for _, each, _ in missing)).check_languages(model)
        # With the package's speech detector it would miss what the package misses.
        model = model.changed(segmentation=model.manifest.segmentation.changed(skip_silence=False))
        options = options | {"word_times": referee.package is None}  # not every package can time words
        log.info("The referee, %s, transcribes the recordings that have no reference", referee.name)
        on_cpu = ModelOnDevice("referee", model, CPU, self.threads, options=options)
        with contextlib.closing(ModelProcess(on_cpu)) as process:
            for audio_hash, recording, key in track(missing, "Refereeing", "file"):
                transcript = process.transcript_of(recording)
                self.cache.transcripts.write(key, transcript)
                yield audio_hash, transcript


def _knows(strong: StrongModel, dataset: Dataset, heard: Sequence[TimedTranscript], rivals: Sequence[Model]) -> bool:
    """Where no language is stated or detected, as by a CTC model, it is one of those that the model was trained on."""
    if not strong.languages:
        return True
    seconds: Counter[bool] = Counter()
    trained = Family.of(rivals[-1]).trained_languages(rivals[-1])
    guessed = language_of_unlabelled(each.hypothesis for each in heard if not each.language) or "en"
    referee_knows_them_all = bool(trained) and set(trained) <= set(strong.languages)
    unlabelled = trained[0] if referee_knows_them_all else guessed
    for recording, transcript in zip(dataset.recordings, heard, strict=True):
        if recording.reference is None and recording.language and recording.language not in strong.languages:
            return False
        language = recording.language or transcript.language or unlabelled
        if recording.reference is None and transcript.hypothesis:
            seconds[language in strong.languages] += round(transcript.duration_s + 0.5)
    return seconds[True] >= _SHARE_TO_KNOW * seconds.total()
