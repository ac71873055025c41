"""Evaluates a plain graph, which has no transcripts: its latency, and its agreement with the input model."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from stt_workflows.evaluation.agreement import random_feeds, relative_difference, trial_sizes
from stt_workflows.evaluation.measuring import ModelProcess
from stt_workflows.evaluation.records import INPUT_MODEL, Result
from stt_workflows.evaluation.results import identity_of, latency_figures
from stt_workflows.evaluation.statistics import speedup
from stt_workflows.evaluation.trials import Contender, GraphTrial
from stt_workflows.runtime.family import Feeds
from stt_workflows.runtime.graph.settings import GraphSettings

RANDOM_DATA = "random inputs"
_ROUNDS = 5
_CASES = 8


def evaluate_graphs(contenders: Sequence[Contender]) -> list[Result]:
    cases = _cases(contenders)
    trials: list[list[list[GraphTrial]]] = [[] for _ in contenders]  # by contender, round and case
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(contextlib.closing(ModelProcess(each))) for each in contenders]
        for _, (process, rounds) in itertools.product(range(_ROUNDS), zip(processes, trials, strict=True)):
            rounds.append(process.ask(cases) or [])
        measurements = [process.measurement() for process in processes]

    results = []
    baseline = trials[0] if contenders[0].name == INPUT_MODEL and trials[0] and measurements[0].footprint else None
    for contender, measurement, rounds in zip(contenders, measurements, trials, strict=True):
        fields: dict[str, Any] = identity_of(contender, measurement, RANDOM_DATA) | {"synthetic": True}
        if measurement.footprint and rounds:
            fields["latency_ms"] = latency_figures([trial.latency_ms for each in rounds for trial in each])
            if baseline and contender.name != INPUT_MODEL:
                fields["speed_vs_input"] = speedup(
                    *([sum(trial.latency_ms for trial in each) for each in side] for side in (baseline, rounds))
                )
                pairs = zip(baseline[0], rounds[0], strict=True)
                differences = [
                    each for old, new in pairs for each in map(relative_difference, old.outputs, new.outputs)
                ]
                fields["difference_from_input"] = float(np.nan_to_num(max(differences), posinf=1.0))
        results.append(Result(**fields))
    return results


def _cases(contenders: Sequence[Contender]) -> list[Feeds]:
    """One for each pinned length, at the batch size of the export, which the input model is sure to take."""
    first, last = contenders[0].model.manifest, contenders[-1].model.manifest
    settings = GraphSettings.model_validate(last.settings)
    batch = settings.batch_dimension
    rows = {batch: min(graph.sizes.get(batch, 1) for graph in first.graphs)} if batch else {}
    sizes = dict.fromkeys(tuple((trial_sizes(graph, settings) | rows).items()) for graph in last.graphs)
    return [random_feeds(last.graphs[0], dict(each)) for each in list(sizes)[:_CASES]]
