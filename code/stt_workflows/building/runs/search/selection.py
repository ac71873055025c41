"""Which recordings a search may see, which candidates form the front, and which is best."""

import random
from collections.abc import Sequence

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.evaluation.figures import figure_of, higher_is_better
from stt_workflows.building.evaluation.records import GoalResult, Result
from stt_workflows.building.report.records import CandidateRow
from stt_workflows.building.workflow.goal_options import DEFAULT_MAX_DISAGREEMENT
from stt_workflows.building.workflow.spec import ACCURACY_FIGURES, Metric, SearchStrategy, SubType
from stt_workflows.errors import InputError

_SPEAKERS_TO_SEPARATE = 10
_SAME_SPEED = 0.03  # closer than this is noise, even side by side, and the more accurate wins
_LATENCY = (Metric(name="latency", type="latency"), SubType(name="avg"))


def hold_out(dataset: Dataset, strategy: SearchStrategy) -> tuple[Dataset, Dataset]:
    """The search's recordings, and the confirmation's. With enough speakers, none is in both."""
    count = len(dataset.recordings)
    if not strategy.confirmation_share:
        return dataset, dataset
    if count < 4:
        raise InputError(
            f'A search needs at least 4 recordings, and "{dataset.name}" has {count}. Give more with --data.'
        )
    by_speaker = len({each.speaker for each in dataset.recordings} - {None}) >= _SPEAKERS_TO_SEPARATE
    groups: dict[str, list[int]] = {}
    for index, recording in enumerate(dataset.recordings):
        groups.setdefault((by_speaker and recording.speaker) or dataset.audio_hashes[index], []).append(index)
    shuffled = random.Random(strategy.seed).sample(list(groups.values()), len(groups))
    held: set[int] = set()
    for group in shuffled[:-1]:
        if len(held) < max(2, strategy.confirmation_share * count):
            held.update(group)
    if not held:
        raise InputError(f'The recordings of "{dataset.name}" are all the same. Give different ones with --data.')
    seen = [index for index in range(count) if index not in held]
    return dataset.subset(seen), dataset.subset(sorted(held))


def objective(metrics: Sequence[Metric]) -> tuple[Metric, SubType]:
    ranked = [(metric, figure) for metric in metrics for figure in metric.sub_types if (figure.priority or 0) > 0]
    return min(ranked, key=lambda pair: pair[1].priority or 0, default=_LATENCY)


def cost(row: CandidateRow, metrics: Sequence[Metric]) -> float | None:
    """Less is better. None for a candidate that is out of the running."""
    if row.result is None or not _is_in_the_running(row, metrics):
        return None
    metric, figure = objective(metrics)
    if (metric.type, figure.name) == ("accuracy", "wer"):
        return next(
            (rate for rate in (row.error_rate, row.result.wer, row.result.disagreement) if rate is not None), None
        )
    value = figure_of(row.result, metric, figure)
    return value and (-value if higher_is_better(metric, figure) else value)


def _is_in_the_running(row: CandidateRow, metrics: Sequence[Metric]) -> bool:
    if row.status != "ok" or row.result is None:
        return False
    return all(goal.on_track or _is_excused(goal, row.result, metrics) for goal in row.goals)


def _is_excused(goal: GoalResult, result: Result, metrics: Sequence[Metric]) -> bool:
    if goal.verdict != "undecided":
        return False
    if result.is_timing_disturbed and any(each.name == goal.metric and each.needs_timings for each in metrics):
        return True
    # Where accuracy is what ranks, chance must not put out the best model for a loss that is not shown.
    is_ranked_by_accuracy = objective(metrics)[0].type == "accuracy"
    is_unknown = goal.figure == "wer" and result.wer is None and result.change is None
    if is_unknown and result.disagreement is not None and goal.goal.startswith("max-degradation"):
        return is_ranked_by_accuracy or result.disagreement <= DEFAULT_MAX_DISAGREEMENT  # nothing else tells
    is_known = goal.figure in ACCURACY_FIGURES and (getattr(result, goal.figure), result.change) != (None, None)
    return is_ranked_by_accuracy and is_known


def lack_timings(rows: Sequence[CandidateRow]) -> bool:
    return any(row.status == "ok" and row.result and row.result.is_timing_disturbed for row in rows)


def ranking(rows: Sequence[CandidateRow], metrics: Sequence[Metric], strict: bool) -> list[CandidateRow]:
    """Best first, of those that meet the goals by their estimates or, if `strict`, are proven to."""
    running = [row for row in rows if _is_in_the_running(row, metrics)]
    if strict:
        running = [row for row in running if all(goal.verdict == "met" for goal in row.goals)]
    if objective(metrics)[0].needs_timings and lack_timings(running):
        return sorted(running, key=lambda row: row.error_rate or 0)
    all_costs = {row.name: cost(row, metrics) for row in running}
    costs = {name: found for name, found in all_costs.items() if found is not None}
    running = [row for row in running if row.name in costs]
    speeds = {row.name: row.result.rtfx or 0 for row in running if row.result}
    running.sort(key=lambda row: speeds.get(row.name, 0), reverse=True)  # of equal costs, the faster comes first
    running.sort(key=lambda row: costs[row.name])
    if running and objective(metrics)[0].is_timed:
        best = costs[running[0].name]
        tied = [row for row in running if costs[row.name] - best <= _SAME_SPEED * abs(best)]
        running[: len(tied)] = sorted(tied, key=lambda row: row.error_rate or 0)
    return running


def pareto_front(rows: Sequence[CandidateRow]) -> set[str]:
    """The names of those that no other beats in both latency and error rate."""
    points = sorted(
        (row.result.latency_ms["avg"], row.error_rate or 0.0, row.name)
        for row in rows
        if row.status == "ok" and row.result and row.result.latency_ms
    )
    front = set()
    lowest = float("inf")
    for _, wer, name in points:
        if wer < lowest:
            front.add(name)
            lowest = wer
    return front
