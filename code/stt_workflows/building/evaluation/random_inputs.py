"""Evaluates a model that takes no audio: its latency, and its agreement with the input model."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from stt_workflows.building.evaluation.measuring import ModelProcess, under_load
from stt_workflows.building.evaluation.messages import ModelOnDevice, TimedOutputs
from stt_workflows.building.evaluation.other_load import OtherLoad, Rounds
from stt_workflows.building.evaluation.records import INPUT_MODEL, Result
from stt_workflows.building.evaluation.results import identity_of, latency_figures
from stt_workflows.building.evaluation.statistics import speedup
from stt_workflows.loading.family import Family
from stt_workflows.model.tensors import relative_difference

RANDOM_DATA = "random inputs"
_ROUNDS = 5


def evaluate_on_random_inputs(models: Sequence[ModelOnDevice]) -> list[Result]:
    cases = list(Family.of(models[0].model).random_inputs(models[0].model, models[-1].model))
    runs: list[list[list[TimedOutputs]]] = [[[] for _ in range(_ROUNDS)] for _ in models]  # by model, round and case
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(contextlib.closing(ModelProcess(each))) for each in models]
        other_load = OtherLoad()
        watched = Rounds(models[0].threads)

        def run_round(number: int) -> None:
            for process, rounds in zip(processes, runs, strict=True):
                with watched.turn(number):
                    rounds[number] = process.ask(cases) or []

        for number in range(_ROUNDS):
            run_round(number)
        was_loading_disturbed = 0 in watched.disturbed
        watched.repeat_disturbed(run_round)
        # What ran before a fallback is done again, so that a row is one device's.
        for process, rounds in zip(processes, runs, strict=True):
            for index, each in enumerate(rounds):
                if rounds[-1] and any(run.device != rounds[-1][-1].device for run in each):
                    rounds[index] = process.ask(cases) or []
        percent = other_load.percent()
        measurements = [under_load(each.measurement(), percent, was_loading_disturbed, watched) for each in processes]

    results = []
    has_measured_input = models[0].name == INPUT_MODEL and runs[0] and measurements[0].stats
    baseline = runs[0] if has_measured_input else None
    for measured, measurement, rounds in zip(models, measurements, runs, strict=True):
        fields: dict[str, Any] = identity_of(measured, measurement, RANDOM_DATA) | {"synthetic": True}
        is_compared = measurement.stats and measured.name != INPUT_MODEL
        if measurement.stats and not watched.disturbed:
            fields["latency_ms"] = latency_figures([run.latency_ms for each in rounds for run in each])
            if baseline and is_compared:
                fields["speed_vs_input"] = speedup(_round_times_ms(baseline), _round_times_ms(rounds))
        if baseline and is_compared:
            pairs = zip(baseline[0], rounds[0], strict=True)
            differences = [each for old, new in pairs for each in map(relative_difference, old.outputs, new.outputs)]
            fields["difference_from_input"] = float(np.nan_to_num(max(differences), posinf=1.0))
        results.append(Result(**fields))
    return results


def _round_times_ms(rounds: Sequence[Sequence[TimedOutputs]]) -> list[float]:
    return [sum(run.latency_ms for run in each) for each in rounds]
