"""The figures of live captions over a data set, and their intervals."""

from collections.abc import Sequence

import numpy as np

from stt_workflows.building.evaluation.records import Edits, Interval, LiveFigures, Replay, Utterance
from stt_workflows.building.evaluation.scoring import edits_between
from stt_workflows.building.evaluation.statistics import percentile_interval, ratio_interval
from stt_workflows.building.evaluation.tally import clusters
from stt_workflows.building.workflow.spec import FIGURES

_DELAYS = [name for name in FIGURES["live"] if name.endswith("_s")]
_RATIOS = [name for name in FIGURES["live"] if name not in _DELAYS]


def with_live_edits(utterance: Utterance) -> Utterance:
    if not utterance.live or utterance.reference is None:
        return utterance
    edits = edits_between(utterance.reference, utterance.live.text, utterance.language, utterance.scoring)
    return utterance.changed(
        live=utterance.live.changed(edits=Edits(**edits.model_dump(include=set(Edits.model_fields))))
    )


def live_figures(utterances: Sequence[Utterance]) -> LiveFigures | None:
    replayed = [each for each in utterances if each.live]
    if not replayed:
        return None
    figures: dict[str, float | None] = {"dropped_s": round(sum(each.dropped_s for each in _replays(replayed)), 2)}
    for name in _DELAYS:
        values, rank = _delays(replayed, name)
        figures[name] = round(float(np.percentile(values, rank)), 3) if values else None
    for name in _RATIOS:
        counts, sizes = _terms(replayed, name)
        figures[name] = round(sum(counts) / sum(sizes), 5) if sum(sizes) else None
    return LiveFigures.model_validate(figures)


def live_interval(utterances: Sequence[Utterance], name: str) -> Interval | None:
    replayed = [each for each in utterances if each.live]
    if name in _DELAYS:
        return percentile_interval(*_delays(replayed, name))
    counts, sizes = _terms(replayed, name)
    found = ratio_interval(clusters(replayed, sizes)[0], counts, sizes, are_errors=name != "core_share")
    if not found or name == "live_wer_increase":
        return found
    return max(0.0, found[0]), found[1]


def _replays(utterances: Sequence[Utterance]) -> list[Replay]:
    return [each.live for each in utterances if each.live]


def _delays(replayed: Sequence[Utterance], name: str) -> tuple[list[float], int]:
    lists = (each.final_delays_s if name.startswith("final") else each.first_delays_s for each in _replays(replayed))
    percentile = int(name[-4:-2])  # the 95 of final_delay_p95_s
    return [value for own in lists for value in own], percentile


def _terms(replayed: Sequence[Utterance], name: str) -> tuple[list[float], list[float]]:
    """Each recording's share of the numerator and of the denominator."""
    replays = _replays(replayed)
    if name == "taken_back":
        return [each.words_taken_back for each in replays], [each.words for each in replays]
    if name == "core_share":
        return [each.cpu_s for each in replays], [each.duration_s for each in replays]
    offline = [each.errors if name == "live_wer_increase" else 0 for each in replayed]
    errors = [(each.edits.errors if each.edits else 0) - less for each, less in zip(replays, offline, strict=True)]
    return list(map(float, errors)), [each.words for each in replayed]
