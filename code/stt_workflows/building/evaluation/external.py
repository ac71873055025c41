"""The rows of other systems, whose transcripts were given, and the package's change from each."""

from collections.abc import Mapping, Sequence

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.evaluation.records import INPUT_MODEL, Referee, Result, Utterance
from stt_workflows.building.evaluation.results import accuracy, change_between, compared, disagreement, with_changes
from stt_workflows.building.evaluation.scoring import pooled, scored

_TWINS_DISAGREEMENT = 0.01
_FEWEST_TO_KNOW_A_TWIN = 50


def external_result(name: str, texts: Mapping[str, str], dataset: Dataset, earlier: Sequence[Result]) -> Result:
    """Another system's texts, by the hash of the audio, scored as the first row's were."""
    first = next(each for each in earlier if each.status == "ok")
    unmeasured = {"latency_ms": None, "flags": (), "live": None, "detected_language": None}
    utterances = tuple(
        scored(each.changed(hypothesis=texts[audio_hash], **unmeasured))
        for each, audio_hash in zip(first.utterances, dataset.audio_hashes, strict=True)
    )
    fields = accuracy(utterances)
    baseline = first.utterances if first.model == INPUT_MODEL else None
    if baseline:
        utterances = compared(baseline, utterances)
        fields |= disagreement(utterances)
    result = Result(
        model=name,
        source=name,
        implementation=name,
        is_external=True,
        data=dataset.name,
        synthetic=dataset.synthetic,
        device_requested="none",
        size_mib=0,
        referee=_referee_of_another(first.referee, utterances),
        utterances=utterances,
        **fields,
    )
    return with_changes(result, baseline)


def _referee_of_another(referee: Referee | None, utterances: Sequence[Utterance]) -> Referee | None:
    """Nothing tells which model another system is. One that writes just what the referee does is the referee's."""
    score = pooled([each.vs_referee for each in utterances if each.vs_referee])
    is_the_referee = score.words >= _FEWEST_TO_KNOW_A_TWIN and score.errors < _TWINS_DISAGREEMENT * score.words
    return None if is_the_referee else referee and referee.changed(is_related=True)


def with_changes_from_others(result: Result, others: Sequence[Result]) -> Result:
    changes = {
        other.model: change_between(other.utterances, result.utterances, other.referee)
        for other in others
        if result.utterances
    }
    return result.changed(wer_vs_others={name: change for name, change in changes.items() if change})
