"""From measurements to the rows of a report."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from stt_workflows.data.datasets.dataset import Dataset
from stt_workflows.evaluation.measuring import Measure, groups_that_fit, measure, rounds_of
from stt_workflows.evaluation.messages import Measurement, ModelOnDevice, TimedTranscript
from stt_workflows.evaluation.records import INPUT_MODEL, Result, Score, Speedup, Utterance
from stt_workflows.evaluation.scoring import normaliser_for, pooled, scored
from stt_workflows.evaluation.statistics import error_rate_interval, paired_change, speedup

log = logging.getLogger(__name__)


def evaluate(models: Sequence[ModelOnDevice], dataset: Dataset, measure_with: Measure = measure) -> list[Result]:
    """The input model, if it is among the models, comes first and is compared with each of the others."""
    results: list[Result] = []
    for number, group in enumerate(groups_that_fit(models)):
        names = ", ".join(f"{each.name} ({each.accelerator.device})" for each in group)
        log.info("Measuring %s on %s: %d recordings", names, dataset.name, len(dataset.recordings))
        for measured, measurement in zip(group, measure_with(group, dataset.recordings, None), strict=True):
            results.append(result_of(measured, measurement, dataset, results, interleaved=number == 0))
    return results


def result_of(
    measured: ModelOnDevice, measurement: Measurement, dataset: Dataset, earlier: Sequence[Result], interleaved: bool
) -> Result:
    fields: dict[str, Any] = identity_of(measured, measurement, dataset.name) | {"synthetic": dataset.synthetic}
    if measurement.stats is None:
        return Result(**fields)

    first = next((result for result in earlier if result.status == "ok"), None)
    utterances = utterances_of(measurement.transcripts, dataset, first)
    latencies = [each.latency_ms for each in utterances]
    fields["latency_ms"] = latency_figures(latencies)
    fields["rtfx"] = round(1000 * sum(each.duration_s for each in utterances) / sum(latencies), 2)
    if dataset.has_references:
        fields |= accuracy(utterances)
    if first and first.model == INPUT_MODEL:
        paired = first.utterances[: len(utterances)]
        fields["wer_vs_input"] = paired_change(paired, utterances)
        if interleaved and first.machine == fields["machine"]:
            fields["speed_vs_input"] = speedup(_round_times(paired), _round_times(utterances))
    return Result(**fields, utterances=utterances)


def identity_of(measured: ModelOnDevice, measurement: Measurement, data: str) -> dict[str, Any]:
    """The fields that say what ran where, or why it did not."""
    fields: dict[str, Any] = {
        "model": measured.name,
        "delivered": measured.delivered,
        "data": data,
        "device_requested": measured.accelerator.device,
        "size_mib": round(measured.model.size_mib(), 1),
    }
    if (stats := measurement.stats) is None:
        return fields | {"status": "unavailable" if measurement.unavailable else "failed", "note": measurement.failure}
    return fields | stats.model_dump(exclude={"fallback_reason"}) | {"note": stats.fallback_reason}


def utterances_of(
    transcripts: Sequence[TimedTranscript], dataset: Dataset, first: Result | None
) -> tuple[Utterance, ...]:
    """Every model is scored in the language that the first one was, so that all count the same words."""
    utterances = (
        Utterance(
            **timed.model_dump(include={"hypothesis", "latency_ms", "flags"}),
            audio=recording.name,
            reference=recording.reference,
            language=first.utterances[index].language if first else recording.language or timed.language,
            detected_language=None if recording.language else timed.language,
            speaker=recording.speaker,
            duration_s=round(timed.duration_s, 3),
        )
        for index, (recording, timed) in enumerate(zip(dataset.recordings, transcripts, strict=False))
    )
    return tuple(map(scored, utterances))


def accuracy(utterances: Sequence[Utterance]) -> dict[str, Any]:
    normalisers = [normaliser_for(each.language, each.reference or "") for each in utterances]
    units = {normaliser.unit for normaliser in normalisers}
    score = pooled(utterances)
    return {
        "wer": score.wer,
        "wer_ci95": error_rate_interval(utterances),
        "unit": units.pop() if len(units) == 1 else "mixed",
        "normalisers": sorted({normaliser.name for normaliser in normalisers}),
        "score": score,
        "by_language": _by(utterances, "language"),
        "by_speaker": _by(utterances, "speaker"),
    }


def _by(utterances: Sequence[Utterance], key: str) -> dict[str, Score]:
    groups: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        if label := getattr(utterance, key):
            groups.setdefault(label, []).append(utterance)
    return {label: pooled(group) for label, group in sorted(groups.items())}


def latency_figures(latencies_ms: Sequence[float]) -> dict[str, float]:
    figures: dict[str, Any] = {"avg": np.mean(latencies_ms), "min": min(latencies_ms), "max": max(latencies_ms)}
    figures |= {f"p{rank}": np.percentile(latencies_ms, rank) for rank in (50, 75, 90, 95, 99)}
    return {name: round(float(value), 2) for name, value in figures.items()}


def speedup_between(before: Result, after: Result) -> Speedup:
    """For two results whose models took turns."""
    return speedup(_round_times(before.utterances), _round_times(after.utterances))


def _round_times(utterances: Sequence[Utterance]) -> list[float]:
    return [sum(utterances[index].latency_ms for index in indices) for indices in rounds_of(len(utterances))]
