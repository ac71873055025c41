"""The search's main loop, and the confirmation and delivery of its winner."""

import contextlib
import json
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.evaluation.goals import judge_goals
from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.building.evaluation.records import INPUT_MODEL, Result
from stt_workflows.building.report.records import CandidateRow, Report, SearchSummary
from stt_workflows.building.runs.delivery import assemble_report, finish_package, make_package
from stt_workflows.building.runs.output_folder import winner_file
from stt_workflows.building.runs.preparation import Job
from stt_workflows.building.runs.search.candidates import Candidate, CandidateEvaluator
from stt_workflows.building.runs.search.comparing import errors_of, final_rows, scored_alike, stand_in_for_references
from stt_workflows.building.runs.search.samplers import sampler_for
from stt_workflows.building.runs.search.selection import cost, hold_out, lack_timings, objective
from stt_workflows.building.workflow.space import candidates_of, choices_in, choose
from stt_workflows.building.workflow.spec import InputModel, SearchStrategy
from stt_workflows.errors import InputError, WorkError
from stt_workflows.files import hash_json, write_text
from stt_workflows.model.manifest import Accelerator

Winners: TypeAlias = dict[Accelerator, Candidate]

log = logging.getLogger(__name__)


def run_search(job: Job, staging: Path) -> Report:
    spec = job.workflow.spec
    if not job.datasets:
        raise InputError(
            f"{job.workflow.name}: a search needs a recogniser and an evaluator. Add one, or list no candidates."
        )
    strategy = spec.search_strategy or SearchStrategy()
    seen, held_out = hold_out(job.datasets[0], strategy)
    evaluator = CandidateEvaluator(job, seen, own_baselines=strategy.baseline == "own")
    # A misspelt name should not wait for the models before it, and the referee must be none of them.
    for path in candidates_of(job.workflow.document["input_model"]["model_path"]):
        with contextlib.nullcontext() if evaluator.own_baselines else contextlib.suppress(InputError):
            evaluator.input_model(spec.input_model.changed(model_path=path))
    baseline = evaluator.baseline(spec.input_model)
    candidates = _try_candidates(evaluator, strategy)

    rows: list[CandidateRow] = []
    winners: Winners = {}
    for index, accelerator in enumerate(spec.system.accelerators):
        own = final_rows(evaluator, list(candidates.values()), index)
        if lack_timings(own):
            job.warn("Other programs kept the processor busy, so speed played no part in the choice. Run it again.")
        rows += own
        winner_name = next((row.name for row in own if row.rank == 1), None)
        if winner_name:
            winners[accelerator] = candidates[winner_name]
    stand_in = stand_in_for_references(evaluator)
    summary = SearchSummary(
        recordings=len(seen.recordings),
        held_back=held_out is not seen,
        own_baselines=evaluator.own_baselines,
        scored_against=evaluator.opinion.referee if evaluator.opinion else stand_in and stand_in.source,
        ranked_by="wer"
        if objective(spec.metrics)[0].needs_timings and lack_timings(rows)
        else objective(spec.metrics)[1].name,
        baseline=baseline[0].summary() if baseline else None,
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
        key = hash_json(document)
        if key not in tried:
            chosen = {
                choice.label: choice.candidates[pick]
                for choice, pick in zip(choices, picks, strict=True)
                if choice.owner is None or choice.option is None or choice.owner in document["passes"]
            }
            if "model" in chosen:
                chosen["model"] = _model_name(chosen["model"], choices[0].candidates)
            name = f"candidate {len(tried) + 1}"
            if evaluator.own_baselines and len(choices) == 1:
                name = chosen["model"]
            log.info("%s: %s", name, json.dumps(chosen))
            tried[key] = evaluator.try_candidate(name, chosen, document)
        rows = tried[key].rows
        last_cost = cost(rows[0], workflow.spec.metrics)
        if strategy.stop_when_goals_met and all(
            row.status == "ok" and all(goal.verdict == "met" for goal in row.goals) for row in rows
        ):
            break
    return {candidate.rows[0].name: candidate for candidate in tried.values()}


def _model_name(path: str, among: Sequence[str]) -> str:
    """A folder goes by as much of its path as tells it from the others."""
    parts = Path(path).parts
    others = [Path(each).parts for each in among if each != path]
    count = 1
    while count < len(parts) and any(other[-count:] == parts[-count:] for other in others):
        count += 1
    return "/".join(parts[-count:]) if Path(path).is_absolute() else path


def _most_accurate(evaluator: CandidateEvaluator, candidates: dict[str, Candidate]) -> Winners:
    """What is delivered when nothing meets the goals. Some stopped early, so only what all have transcribed counts."""
    results = [row.result for each in candidates.values() for row in each.rows if row.result and row.result.utterances]
    if not results:
        reasons = (f"{name}: {each.rows[0].note}" for name, each in candidates.items())
        raise WorkError("\n  ".join(["No candidate could be built and run.", *reasons]))
    shared = min(len(result.utterances) for result in results)
    best = min(
        results, key=lambda result: sum(each.errors for each in errors_of(scored_alike(evaluator, result)[:shared]))
    )
    how = "is proven to meet" if evaluator.job.workflow.spec.strict else "meets"
    evaluator.job.warn(f"No candidate {how} the goals. The package is the most accurate one, {best.model}.")
    return {evaluator.job.workflow.spec.system.accelerators[0]: candidates[best.model]}


def _confirm(
    evaluator: CandidateEvaluator, winners: Winners, held_out: Dataset, summary: SearchSummary, staging: Path
) -> Report:
    job = evaluator.job
    spec = evaluator.job.workflow.spec
    models = [winner.on_device(job, accelerator) for accelerator, winner in winners.items()]
    shipped = job.as_shipped(models[0].model, models[0].accelerator)
    package = make_package(job, job.open_model(next(iter(winners.values())).source), shipped, staging)
    models[0] = replace(models[0], model=package, delivered=True)
    by_baseline: dict[InputModel, list[ModelOnDevice]] = {}
    for model, winner in zip(models, winners.values(), strict=True):
        by_baseline.setdefault(evaluator.baseline_of(winner.source), []).append(model)
    results: list[Result] = []
    goals = []
    for source, own in by_baseline.items():
        inputs = [evaluator.input_on_device(source)] if spec.evaluate_input_model else []
        found = job.evaluate([*inputs, *own], [held_out, *job.datasets[1:]])
        results += found
        goals += [
            goal
            for each in found
            if each.model != INPUT_MODEL and not each.is_external
            for goal in judge_goals(each, found, spec.metrics)
        ]
    delivered = next(iter(winners.values()))
    report = assemble_report(job, evaluator.input_model(delivered.source), delivered.stages, results, goals)
    return finish_package(job, report.changed(search=summary), package)
