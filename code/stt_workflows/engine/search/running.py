"""The search's main loop, and the confirmation and delivery of its winner."""

import json
import logging
import time
from dataclasses import replace
from pathlib import Path

from stt_workflows.data.datasets.dataset import Dataset
from stt_workflows.engine.delivery import CPU, assemble_report, publish
from stt_workflows.engine.goals import judge_goals, with_custom_metrics
from stt_workflows.engine.output import PACKAGE, winner_file
from stt_workflows.engine.packaging import build_package
from stt_workflows.engine.preparation import Job
from stt_workflows.engine.search.candidates import Bench, Candidate
from stt_workflows.engine.search.samplers import sampler_for
from stt_workflows.engine.search.selection import cost, hold_out, objective, pareto_front, ranking
from stt_workflows.errors import InputError, WorkError
from stt_workflows.evaluation.records import INPUT_MODEL
from stt_workflows.evaluation.results import evaluate
from stt_workflows.evaluation.trials import Contender
from stt_workflows.files import hash_json, write_text
from stt_workflows.model.manifest import Accelerator
from stt_workflows.report.records import Report, SearchSummary
from stt_workflows.workflow.space import choices_in, choose
from stt_workflows.workflow.spec import SearchStrategy

_FINALISTS, _RACE_RECORDINGS = 3, 16

log = logging.getLogger(__name__)


def run_search(job: Job, staging: Path) -> Report:
    spec = job.workflow.spec
    if not job.datasets:
        raise InputError(
            f"{job.workflow.name}: a search needs a recogniser and an evaluator. Add one, or list no candidates."
        )
    strategy = spec.search_strategy or SearchStrategy()
    seen, held_out = hold_out(job.datasets[0], strategy)
    bench = Bench(job, seen)
    baseline = bench.measure_baseline()
    candidates = _try_candidates(bench, strategy)

    rows, winners = [], {}
    for index, accelerator in enumerate(spec.system.accelerators):
        own = [candidate.rows[index] for candidate in candidates.values()]
        front = pareto_front(own)
        rows += [row.model_copy(update={"on_front": row.name in front}) for row in own]
        if ranked := ranking(own, spec.metrics):
            winners[accelerator] = _fastest(bench, [candidates[row.name] for row in ranked[:_FINALISTS]], accelerator)
    summary = SearchSummary(
        recordings=len(seen.recordings),
        baseline=baseline and baseline.model_copy(update={"utterances": (), "by_speaker": {}}),
        candidates=rows,
        winners={accelerator.device: winner.rows[0].name for accelerator, winner in winners.items()},
    )
    for number, (accelerator, winner) in enumerate(winners.items()):
        assert winner.workflow is not None
        plain = {key: value for key, value in winner.workflow.document.items() if key not in ("$schema", "output_dir")}
        write_text(staging / winner_file(accelerator.device if number else None), json.dumps(plain, indent=2) + "\n")
    return _confirm(bench, winners or _most_accurate(bench, candidates), held_out, summary, staging)


def _try_candidates(bench: Bench, strategy: SearchStrategy) -> dict[str, Candidate]:
    workflow = bench.job.workflow
    choices = choices_in(workflow.document)
    sampler = sampler_for(strategy, [len(choice.candidates) for choice in choices])
    deadline = time.monotonic() + (strategy.max_time or float("inf"))
    tried: dict[str, Candidate] = {}  # by the plain workflow, since an absent pass's options change nothing
    last_cost = None
    while not tried or (len(tried) != strategy.max_iter and time.monotonic() < deadline):
        try:
            picks = sampler.send(last_cost)
        except StopIteration:
            break
        document = choose(workflow.document, picks)
        if (key := hash_json(document)) not in tried:
            told = {
                choice.label: choice.candidates[pick]
                for choice, pick in zip(choices, picks, strict=True)
                if choice.owner is None or choice.option is None or choice.owner in document["passes"]
            }
            name = f"candidate {len(tried) + 1}"
            log.info("%s: %s", name, json.dumps(told))
            tried[key] = bench.try_candidate(name, told, document)
        rows = tried[key].rows
        last_cost = cost(rows[0], workflow.spec.metrics)
        if strategy.stop_when_goals_met and all(
            row.status == "ok" and all(goal.verdict == "met" for goal in row.goals) for row in rows
        ):
            break
    return {candidate.rows[0].name: candidate for candidate in tried.values()}


def _contender(bench: Bench, candidate: Candidate, accelerator: Accelerator) -> Contender:
    model = bench.job.as_shipped(candidate.stages[-1].model, accelerator)
    return Contender(candidate.rows[0].name, model, accelerator, bench.job.workflow.spec.system.threads)


def _fastest(bench: Bench, finalists: list[Candidate], accelerator: Accelerator) -> Candidate:
    """Candidates were timed minutes apart, so the closest race again, taking turns."""
    metric, _ = objective(bench.job.workflow.spec.metrics)
    if len(finalists) == 1 or metric.type not in ("latency", "throughput"):
        return finalists[0]
    log.info("Timing the best %d side by side", len(finalists))
    measured = bench.job.measure(
        [_contender(bench, each, accelerator) for each in finalists], bench.dataset.recordings[:_RACE_RECORDINGS], None
    )
    times = [sum(trial.latency_ms for trial in each.trials) or float("inf") for each in measured]
    return finalists[times.index(min(times))]


def _most_accurate(bench: Bench, candidates: dict[str, Candidate]) -> dict[Accelerator, Candidate]:
    """What is delivered when nothing meets the goals."""
    ran = [
        (row.result.wer or 0, name)
        for name, each in candidates.items()
        for row in each.rows
        if row.result and row.result.status == "ok"
    ]
    if not ran:
        reasons = (f"{name}: {each.rows[0].note}" for name, each in candidates.items())
        raise WorkError("\n  ".join(["No candidate could be built and run.", *reasons]))
    bench.job.warn("No candidate meets the goals. The package is the most accurate one.")
    return {bench.job.workflow.spec.system.accelerators[0]: candidates[min(ran)[1]]}


def _confirm(
    bench: Bench, winners: dict[Accelerator, Candidate], held_out: Dataset, summary: SearchSummary, staging: Path
) -> Report:
    job, spec = bench.job, bench.job.workflow.spec
    contenders = [_contender(bench, winner, accelerator) for accelerator, winner in winners.items()]
    package = build_package(contenders[0].model, staging / PACKAGE)
    contenders[0] = replace(contenders[0], model=package, delivered=True)
    if spec.evaluate_input_model:
        contenders.insert(0, Contender(INPUT_MODEL, job.as_shipped(bench.input_model()), CPU, spec.system.threads))
    datasets = [held_out, *job.datasets[1:]]
    results = [
        with_custom_metrics(result, spec.metrics)
        for dataset in datasets
        for result in evaluate(contenders, dataset, job.measure)
    ]
    goals = [
        goal for result in results if result.model != INPUT_MODEL for goal in judge_goals(result, results, spec.metrics)
    ]
    report = assemble_report(job, bench.input_model(), next(iter(winners.values())).stages, results, goals)
    return publish(report.model_copy(update={"search": summary}), package, staging)
