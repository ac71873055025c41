"""From measurements to the rows of a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.evaluation.answers import Answers
from stt_workflows.building.evaluation.estimate import estimated_change
from stt_workflows.building.evaluation.groups import groups_of, members_by
from stt_workflows.building.evaluation.live import live_figures, with_live_edits
from stt_workflows.building.evaluation.measuring import rounds_of
from stt_workflows.building.evaluation.messages import Measurement, ModelOnDevice, Opinion, TimedTranscript
from stt_workflows.building.evaluation.places import places_between
from stt_workflows.building.evaluation.records import INPUT_MODEL, Change, Referee, Result, Score, Speedup, Utterance
from stt_workflows.building.evaluation.scoring import edits_between, normaliser_of, pooled, scored
from stt_workflows.building.evaluation.spelling.normalisers import language_of_unlabelled
from stt_workflows.building.evaluation.statistics import speedup
from stt_workflows.building.evaluation.stretches import SHORTEST, stretches_in
from stt_workflows.building.evaluation.tally import error_rate_interval, paired_change

_ID_LENGTH = 16


def audio_id(audio_hash: str) -> str:
    return audio_hash[:_ID_LENGTH]


def busy_machine_warning(results: Sequence[Result]) -> str | None:
    if any(result.is_timing_disturbed for result in results):
        return "Other programs kept the processor busy, so there are no timings. Close them, and run again."
    return None


def result_of(
    measured: ModelOnDevice,
    measurement: Measurement,
    dataset: Dataset,
    earlier: Sequence[Result],
    opinion: Opinion | None = None,
    interleaved: bool = False,
) -> Result:
    fields: dict[str, Any] = identity_of(measured, measurement, dataset.name) | {"synthetic": dataset.synthetic}
    if measurement.stats is None:
        return Result(**fields)

    first = next((result for result in earlier if result.status == "ok"), None)
    is_translated = measured.options.get("task") == "translate"
    utterances = _utterances(measurement.transcripts, dataset, first, opinion, is_translated)
    fields |= timings(utterances) | accuracy(utterances) | {"live": live_figures(utterances)}
    if opinion:
        is_related = opinion.family == measured.model.manifest.family or (
            first and first.referee and first.referee.is_related
        )
        fields["referee"] = Referee(name=opinion.referee, is_related=bool(is_related))
    if measured.name == INPUT_MODEL:
        fields |= {"disagreement": 0, "disagreement_ci95": (0, 0), "groups": groups_of(utterances, None, None)}
        return Result(**fields, utterances=utterances)

    baseline = first.utterances[: len(utterances)] if first and first.model == INPUT_MODEL else None
    if first and baseline:
        utterances = _with_places(baseline, compared(baseline, utterances), measurement, dataset, opinion)
        fields |= disagreement(utterances)
        if interleaved and first.machine == fields["machine"]:
            fields["speed_vs_input"] = speedup_between(baseline, utterances)
    stretches = [
        stretch
        for index, (each, timed) in enumerate(zip(utterances, measurement.transcripts, strict=True))
        for stretch in stretches_in(each, baseline[index].hypothesis if baseline else None, timed)
    ]
    return with_changes(Result(**fields, stretches=tuple(stretches), utterances=utterances), baseline)


def with_changes(result: Result, baseline: Sequence[Utterance] | None) -> Result:
    """With all the figures that a listener's answers bear on, which are taken from where they are kept."""
    utterances = tuple(map(Answers().given_for, result.utterances))
    long = [place.known_effect for each in utterances for place in each.places if place.size >= SHORTEST]
    return result.changed(
        utterances=utterances,
        wer_vs_input=baseline and paired_change(baseline, utterances),
        estimated_wer_vs_input=baseline and estimated_change(baseline, utterances, result.referee),
        groups=groups_of(utterances, baseline, result.referee),
        effect_of_long_places=sum(filter(None, long)) if baseline and None not in long else None,
    )


def change_between(before: Sequence[Utterance], after: Sequence[Utterance], referee: Referee | None) -> Change | None:
    """Of any two rows that were scored against the same texts: estimated if it has to be, and else measured."""
    if all(each.reference is not None for each in before):
        return paired_change(before, after)
    return estimated_change(before, compared(before, after), referee)


def identity_of(measured: ModelOnDevice, measurement: Measurement, data: str) -> dict[str, Any]:
    """The fields that say what ran where, or why it did not."""
    fields: dict[str, Any] = {
        "model": measured.name,
        "source": measured.model.manifest.source.name,
        "delivered": measured.delivered,
        "data": data,
        "device_requested": measured.accelerator.device,
        "size_mib": round(measured.model.size_mib(), 1),
    }
    stats = measurement.stats
    if stats is None:
        return fields | {"status": "unavailable" if measurement.unavailable else "failed", "note": measurement.failure}
    return fields | stats.model_dump(exclude={"fallback_reason"}) | {"note": stats.fallback_reason}


def accuracy(utterances: Sequence[Utterance]) -> dict[str, Any]:
    """Of those that have references."""
    names = sorted({normaliser_of(each).name for each in utterances})
    utterances = [each for each in utterances if each.reference is not None]
    if not utterances:
        return {"normalisers": names}
    units = {each.unit for each in utterances}
    score = pooled(utterances)
    characters = sum(each.characters for each in utterances)
    return {
        "wer": score.wer,
        "wer_ci95": error_rate_interval(utterances, utterances),
        "cer": sum(each.character_errors for each in utterances) / characters if characters else None,
        "unit": units.pop() if len(units) == 1 else "mixed",
        "normalisers": names,
        "score": score,
        "by_language": _scores_by(utterances, "language"),
        "by_speaker": _scores_by(utterances, "speaker"),
    }


def compared(baseline: Sequence[Utterance], utterances: Sequence[Utterance]) -> tuple[Utterance, ...]:
    """Each with its edits from the baseline's text, and without the places where it differed from another."""
    pairs = zip(baseline, utterances, strict=True)
    return tuple(
        new.changed(vs_input=edits_between(old.hypothesis, new.hypothesis, old.language, old.scoring), places=())
        for old, new in pairs
    )


def disagreement(utterances: Sequence[Utterance]) -> dict[str, Any]:
    """Of those that `compared` gives."""
    edits = [each.vs_input for each in utterances if each.vs_input]
    score = pooled(edits)
    interval = error_rate_interval(utterances, edits)
    return {"disagreement": score.wer, "disagreement_ci95": interval, "disagreement_score": score}


def timings(utterances: Sequence[Utterance]) -> dict[str, Any]:
    timed = [(each.duration_s, each.latency_ms) for each in utterances if each.latency_ms]
    if not timed:
        return {"latency_ms": None, "rtfx": None, "timed_recordings": None}
    durations_s, latencies_ms = zip(*timed, strict=True)
    return {
        "latency_ms": latency_figures(latencies_ms),
        "rtfx": round(1000 * sum(durations_s) / sum(latencies_ms), 2),
        "timed_recordings": len(timed) if len(timed) < len(utterances) else None,
    }


def latency_figures(latencies_ms: Sequence[float]) -> dict[str, float]:
    figures: dict[str, Any] = {"avg": np.mean(latencies_ms), "min": min(latencies_ms), "max": max(latencies_ms)}
    figures |= {f"p{rank}": np.percentile(latencies_ms, rank) for rank in (50, 75, 90, 95, 99)}
    return {name: round(float(value), 2) for name, value in figures.items()}


def speedup_between(before: Sequence[Utterance], after: Sequence[Utterance]) -> Speedup | None:
    """For two models that took turns, on the recordings that both were timed on."""
    pairs = [
        (old.latency_ms, new.latency_ms)
        for old, new in zip(before, after, strict=False)
        if old.latency_ms and new.latency_ms
    ]
    rounds = []
    for side in (0, 1):
        latencies = [pair[side] for pair in pairs]
        rounds.append([sum(latencies[each.start : each.stop]) for each in rounds_of(len(pairs))])
    return speedup(*rounds) if pairs else None


def _utterances(
    transcripts: Sequence[TimedTranscript],
    dataset: Dataset,
    first: Result | None,
    opinion: Opinion | None,
    is_translated: bool,
) -> tuple[Utterance, ...]:
    """Every model is scored in the language that the first one was, so that all count the same words."""
    pairs = list(zip(dataset.recordings, transcripts, strict=False))
    if first:
        languages = [each.language for each in first.utterances]
    else:
        stated = ["en" if is_translated else recording.language or timed.language for recording, timed in pairs]
        unlabelled = (
            each.reference or timed.hypothesis for (each, timed), code in zip(pairs, stated, strict=True) if not code
        )
        fallback = language_of_unlabelled(unlabelled)
        languages = [code or fallback for code in stated]
    utterances = (
        Utterance(
            **timed.model_dump(include={"hypothesis", "latency_ms", "flags"}),
            audio=recording.name,
            audio_id=audio_id(audio_hash),
            reference=recording.reference,
            referee_text=opinion.transcripts[audio_hash].hypothesis
            if opinion and recording.reference is None
            else None,
            scoring=dataset.source.normaliser,
            live=timed.live,
            language=language,
            detected_language=None if recording.language else timed.language,
            speaker=recording.speaker,
            duration_s=round(timed.duration_s, 3),
            columns={name: recording.columns[name] for name in dataset.group_by if name in recording.columns},
        )
        for (recording, timed), language, audio_hash in zip(pairs, languages, dataset.audio_hashes, strict=False)
    )
    return tuple(with_live_edits(scored(each)) for each in utterances)


def _with_places(
    baseline: Sequence[Utterance],
    utterances: Sequence[Utterance],
    measurement: Measurement,
    dataset: Dataset,
    opinion: Opinion | None,
) -> tuple[Utterance, ...]:
    by_referee = opinion.transcripts if opinion else {}
    rows = zip(baseline, utterances, measurement.transcripts, dataset.audio_hashes, strict=False)
    return tuple(
        new.changed(places=places_between(old, new, timed, by_referee.get(audio_hash) if new.vs_referee else None))
        for old, new, timed, audio_hash in rows
    )


def _scores_by(utterances: Sequence[Utterance], column: str) -> dict[str, Score]:
    members = members_by(utterances, column)
    return {label: pooled([utterances[index] for index in indices]) for label, indices in members.items()}
