"""Which recordings a search may see, which candidates form the front, and which is best."""

import random
from collections.abc import Sequence

from stt_workflows.data.datasets.dataset import Dataset
from stt_workflows.errors import InputError
from stt_workflows.evaluation.goals import figure_of, higher_is_better
from stt_workflows.report.records import CandidateRow
from stt_workflows.workflow.spec import Metric, SearchStrategy, SubType

_SPEAKERS_TO_SEPARATE = 10
_LATENCY = (Metric(name="latency", type="latency"), SubType(name="avg"))


def hold_out(dataset: Dataset, strategy: SearchStrategy) -> tuple[Dataset, Dataset]:
    """The search's recordings, and the confirmation's. With enough speakers, none is in both."""
    count = len(dataset.recordings)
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
    return dataset.subset(dataset.name, seen), dataset.subset(dataset.name, sorted(held))


def objective(metrics: Sequence[Metric]) -> tuple[Metric, SubType]:
    ranked = [(metric, figure) for metric in metrics for figure in metric.sub_types if (figure.priority or 0) > 0]
    return min(ranked, key=lambda pair: pair[1].priority or 0, default=_LATENCY)


def cost(row: CandidateRow, metrics: Sequence[Metric]) -> float | None:
    """Less is better. None for a candidate that is out of the running."""
    metric, figure = objective(metrics)
    if row.status != "ok" or not all(goal.on_track for goal in row.goals):
        return None
    value = figure_of(row.result, metric, figure)
    return value and (-value if higher_is_better(metric, figure) else value)


def ranking(rows: Sequence[CandidateRow], metrics: Sequence[Metric]) -> list[CandidateRow]:
    """Best first: those that are shown to meet the goals or, if none is, those that seem to."""
    running = [row for row in rows if cost(row, metrics) is not None]
    proven = [row for row in running if all(goal.verdict == "met" for goal in row.goals)]
    return sorted(proven or running, key=lambda row: cost(row, metrics) or 0)


def pareto_front(rows: Sequence[CandidateRow]) -> set[str]:
    """The names of those that no other beats in both latency and error rate."""
    points = sorted(
        (row.result.latency_ms["avg"], row.result.wer or 0.0, row.name)
        for row in rows
        if row.status == "ok" and row.result and row.result.latency_ms
    )
    front, lowest = set(), float("inf")
    for _, wer, name in points:
        if wer < lowest:
            front.add(name)
            lowest = wer
    return front
