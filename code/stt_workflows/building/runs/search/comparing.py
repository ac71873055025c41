"""Puts a device's candidates on one footing: timed in turns, and scored against the same texts."""

import logging
from collections.abc import Sequence

from stt_workflows.building.evaluation.goals import judge_goals
from stt_workflows.building.evaluation.measuring import groups_that_fit, timing_sample
from stt_workflows.building.evaluation.messages import Measurement
from stt_workflows.building.evaluation.records import CountedEdits, Referee, Result, Utterance
from stt_workflows.building.evaluation.results import change_between, speedup_between, timings
from stt_workflows.building.evaluation.scoring import pooled, scored_like
from stt_workflows.building.evaluation.tally import error_rate_interval
from stt_workflows.building.report.records import CandidateRow
from stt_workflows.building.runs.search.candidates import Candidate, CandidateEvaluator
from stt_workflows.building.runs.search.selection import pareto_front, ranking

log = logging.getLogger(__name__)


def final_rows(evaluator: CandidateEvaluator, candidates: Sequence[Candidate], device: int) -> list[CandidateRow]:
    """`device` is the accelerator's index. The winner, if there is one, has rank 1."""
    spec = evaluator.job.workflow.spec
    rows = _timed_in_turns(evaluator, candidates, device)
    scored = {row.name: scored_alike(evaluator, row.result) for row in rows if row.result}
    texts = {name: result for name, result in scored.items() if result}
    for index, row in enumerate(rows):
        own = texts.get(row.name)
        if own:
            judged = [each for each in own if each.vs_yardstick]
            edits = errors_of(judged)
            rows[index] = row.changed(error_rate=pooled(edits).wer, error_rate_ci95=error_rate_interval(judged, edits))
    ranks = {row.name: rank for rank, row in enumerate(ranking(rows, spec.metrics, spec.strict), 1)}
    referees = [row.result.referee for row in rows if row.result and row.result.referee]
    referee: Referee | None = max(referees, key=lambda each: each.is_related, default=None)
    front = pareto_front(rows)
    winner = next(iter(ranks), None)
    for index, row in enumerate(rows):
        own = texts.get(row.name)
        best = texts.get(winner or "")
        change = None
        if own and best and row.name != winner:
            change = change_between(best[: len(own)], own, referee)
        summary = row.result and row.result.summary()
        rows[index] = row.changed(
            rank=ranks.get(row.name), on_front=row.name in front, error_vs_winner=change, result=summary
        )
    return rows


def stand_in_for_references(evaluator: CandidateEvaluator) -> Result | None:
    """Without references or a referee, the largest input model's texts are the best guess at what was said."""
    measured = [each for each in evaluator.baselines.values() if each.status == "ok"]
    return (
        None
        if evaluator.dataset.has_references or evaluator.opinion
        else max(measured, key=lambda each: each.size_mib, default=None)
    )


def scored_alike(evaluator: CandidateEvaluator, result: Result) -> Sequence[Utterance]:
    """Against the same texts and in the same languages as every other candidate. Empty if there are no such texts."""
    stand_in = stand_in_for_references(evaluator)
    if stand_in is None and not (evaluator.dataset.has_references or evaluator.opinion):
        return ()
    common = stand_in or next((each for each in evaluator.baselines.values() if each.status == "ok"), result)
    return [
        scored_like(own, other.changed(reference=other.hypothesis) if stand_in else other)
        for own, other in zip(result.utterances, common.utterances, strict=False)
    ]


def errors_of(utterances: Sequence[Utterance]) -> list[CountedEdits]:
    return [each.vs_yardstick for each in utterances if each.vs_yardstick]


def _timed_in_turns(evaluator: CandidateEvaluator, candidates: Sequence[Candidate], device: int) -> list[CandidateRow]:
    """They were first timed minutes apart, and a machine's speed drifts by more than they differ."""
    job = evaluator.job
    spec = evaluator.job.workflow.spec
    rows = {each.rows[device].name: each.rows[device] for each in candidates}
    results = [(each, each.rows[device].result) for each in candidates if each.rows[device].status == "ok"]
    running = [(each, result) for each, result in results if result]
    timed_figures = [figure for each in spec.metrics if each.is_timed for figure in each.sub_types]
    needs_inputs = any(figure.goal and figure.goal.type != "threshold" for figure in timed_figures)
    inputs = {source: result for source, result in evaluator.baselines.items() if needs_inputs and result.utterances}
    models = [
        *(each.on_device(job, spec.system.accelerators[device]) for each, _ in running),
        *map(evaluator.input_on_device, inputs),
    ]
    if len(models) < 2 or not running:
        return list(rows.values())

    sample = timing_sample([each.duration_s for each in running[0][1].utterances])
    log.info("Timing %d models in turns, on %d recordings", len(models), len(sample))
    recordings = [evaluator.dataset.recordings[index] for index in sample]
    groups = list(groups_that_fit(models))
    if len(groups) > 1:
        job.warn(f"The candidates did not fit in memory together, so they took turns in {len(groups)} groups.")
    measurements = [each for group in groups for each in job.bench.measure(group, recordings, None)]
    for source, measurement in zip(inputs, measurements[len(running) :], strict=True):
        inputs[source] = _retimed(inputs[source], sample, measurement)
    for (candidate, result), measurement in zip(running, measurements, strict=False):
        result = _retimed(result, sample, measurement)
        baseline = evaluator.baseline(candidate.source)
        retimed_input = inputs.get(evaluator.baseline_of(candidate.source))
        if retimed_input:
            baseline = [retimed_input]
            in_turns = ([each.utterances[index] for index in sample] for each in (retimed_input, result))
            result = result.changed(speed_vs_input=speedup_between(*in_turns))
        goals = list(judge_goals(result, baseline, spec.searched_metrics))
        rows[result.model] = rows[result.model].changed(result=result, goals=goals)
    return list(rows.values())


def _retimed(result: Result, sample: Sequence[int], measurement: Measurement) -> Result:
    """The sample's new times, with the others scaled as the sample's were, so that a percentile keeps its data."""
    if measurement.stats is None or measurement.stats.is_timing_disturbed:
        return result
    new_ms = {index: each.latency_ms or 0 for index, each in zip(sample, measurement.transcripts, strict=True)}
    latencies_ms = {index: result.utterances[index].latency_ms for index in sample}
    old_ms = {index: ms for index, ms in latencies_ms.items() if ms}
    scale = sum(new_ms[index] for index in old_ms) / sum(old_ms.values()) if old_ms else 0
    utterances = [
        each.changed(latency_ms=new_ms.get(index) or scale * (each.latency_ms or 0) or None)
        for index, each in enumerate(result.utterances)
    ]
    fresh = {"timed_recordings": len(sample), "other_load_percent": measurement.stats.other_load_percent}
    result = result.changed(is_timing_disturbed=False)
    return result.changed(**timings(utterances) | fresh, utterances=utterances, timing_reused=False)
