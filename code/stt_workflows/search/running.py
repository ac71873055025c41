"""The search's main loop, and the confirmation and delivery of its winner."""

import json
import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from stt_workflows.data.datasets.dataset import Dataset
from stt_workflows.errors import InputError, WorkError
from stt_workflows.evaluation.goals import judge_goals
from stt_workflows.evaluation.records import INPUT_MODEL
from stt_workflows.files import hash_json, write_text
from stt_workflows.job.delivery import assemble_report, publish
from stt_workflows.job.preparation import Job
from stt_workflows.model.manifest import Accelerator
from stt_workflows.packaging.output import PACKAGE, winner_file
from stt_workflows.packaging.package import build_package
from stt_workflows.report.records import Report, SearchSummary
from stt_workflows.search.candidates import Candidate, CandidateEvaluator
from stt_workflows.search.samplers import sampler_for
from stt_workflows.search.selection import cost, hold_out, objective, pareto_front, ranking
from stt_workflows.workflow.space import choices_in, choose
from stt_workflows.workflow.spec import SearchStrategy

Winners: TypeAlias = dict[Accelerator, Candidate]
_RETIMED_CANDIDATES, _RETIMED_RECORDINGS = 3, 16

log = logging.getLogger(__name__)


def run_search(job: Job, staging: Path) -> Report:
    spec = job.workflow.spec
    if not job.datasets:
        raise InputError(
            f"{job.workflow.name}: a search needs a recogniser and an evaluator. Add one, or list no candidates."
        )
    strategy = spec.search_strategy or SearchStrategy()
    seen, held_out = hold_out(job.datasets[0], strategy)
    evaluator = CandidateEvaluator(job, seen)
    baseline = evaluator.measure_baseline()
    candidates = _try_candidates(evaluator, strategy)

    rows, winners = [], {}
    for index, accelerator in enumerate(spec.system.accelerators):
        own = [candidate.rows[index] for candidate in candidates.values()]
        front = pareto_front(own)
        rows += [row.changed(on_front=row.name in front) for row in own]
        if ranked := ranking(own, spec.metrics):
            shortlist = [candidates[row.name] for row in ranked[:_RETIMED_CANDIDATES]]
            winners[accelerator] = _fastest(evaluator, shortlist, accelerator)
    summary = SearchSummary(
        recordings=len(seen.recordings),
        baseline=baseline and baseline.summary(),
        candidates=rows,
        winners={accelerator.device: winner.rows[0].name for accelerator, winner in winners.items()},
    )
    for number, (accelerator, winner) in enumerate(winners.items()):
        assert winner.workflow is not None
        plain = {key: value for key, value in winner.workflow.document.items() if key not in ("$schema", "output_dir")}
        write_text(staging / winner_file(accelerator.device if number else None), json.dumps(plain, indent=2) + "\n")
    return _confirm(evaluator, winners or _most_accurate(evaluator, candidates), held_out, summary, staging)


def _try_candidates(evaluator: CandidateEvaluator, strategy: SearchStrategy) -> dict[str, Candidate]:
    workflow = evaluator.job.workflow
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
            chosen = {
                choice.label: choice.candidates[pick]
                for choice, pick in zip(choices, picks, strict=True)
                if choice.owner is None or choice.option is None or choice.owner in document["passes"]
            }
            name = f"candidate {len(tried) + 1}"
            log.info("%s: %s", name, json.dumps(chosen))
            tried[key] = evaluator.try_candidate(name, chosen, document)
        rows = tried[key].rows
        last_cost = cost(rows[0], workflow.spec.metrics)
        if strategy.stop_when_goals_met and all(
            row.status == "ok" and all(goal.verdict == "met" for goal in row.goals) for row in rows
        ):
            break
    return {candidate.rows[0].name: candidate for candidate in tried.values()}


def _fastest(evaluator: CandidateEvaluator, shortlist: list[Candidate], accelerator: Accelerator) -> Candidate:
    """Candidates were timed minutes apart, so the closest are timed again, taking turns."""
    metric, _ = objective(evaluator.job.workflow.spec.metrics)
    if len(shortlist) == 1 or metric.type not in ("latency", "throughput"):
        return shortlist[0]
    log.info("Timing the best %d side by side", len(shortlist))
    models = [each.on_device(evaluator.job, accelerator) for each in shortlist]
    measured = evaluator.job.measure(models, evaluator.dataset.recordings[:_RETIMED_RECORDINGS], None)
    times = [sum(timed.latency_ms for timed in each.transcripts) or float("inf") for each in measured]
    return shortlist[times.index(min(times))]


def _most_accurate(evaluator: CandidateEvaluator, candidates: dict[str, Candidate]) -> Winners:
    """What is delivered when nothing meets the goals."""
    results = [row.result for each in candidates.values() for row in each.rows if row.result]
    ran = [(result.wer or 0, result.model) for result in results if result.status == "ok"]
    if not ran:
        reasons = (f"{name}: {each.rows[0].note}" for name, each in candidates.items())
        raise WorkError("\n  ".join(["No candidate could be built and run.", *reasons]))
    evaluator.job.warn("No candidate meets the goals. The package is the most accurate one.")
    return {evaluator.job.workflow.spec.system.accelerators[0]: candidates[min(ran)[1]]}


def _confirm(
    evaluator: CandidateEvaluator, winners: Winners, held_out: Dataset, summary: SearchSummary, staging: Path
) -> Report:
    job, spec = evaluator.job, evaluator.job.workflow.spec
    models = [winner.on_device(job, accelerator) for accelerator, winner in winners.items()]
    package = build_package(job.as_shipped(models[0].model, models[0].accelerator), staging / PACKAGE)
    models[0] = replace(models[0], model=package, delivered=True)
    if spec.evaluate_input_model:
        models.insert(0, job.on_device(INPUT_MODEL, evaluator.input_model()))
    results = job.evaluate(models, [held_out, *job.datasets[1:]])
    goals = [
        goal for result in results if result.model != INPUT_MODEL for goal in judge_goals(result, results, spec.metrics)
    ]
    report = assemble_report(job, evaluator.input_model(), next(iter(winners.values())).stages, results, goals)
    return publish(report.changed(search=summary), package, staging)
