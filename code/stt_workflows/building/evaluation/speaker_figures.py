"""The figures of speaker labels over a data set, and their intervals. Each recording is one observation."""

import math
from collections.abc import Sequence

import numpy as np

from stt_workflows.building.evaluation.records import Interval, SpeakerErrors, SpeakerFigures, Utterance
from stt_workflows.building.evaluation.statistics import ratio_interval
from stt_workflows.building.workflow.spec import FIGURES


def speaker_figures(encoder: str, errors: Sequence[SpeakerErrors]) -> SpeakerFigures:
    figures: dict[str, object] = {"encoder": encoder, "recordings": len(errors)}
    for name in FIGURES["speakers"]:
        counts, sizes = _terms(errors, name)
        figures[name] = round(sum(counts) / sum(sizes), 5) if sizes else None
        found = _interval(counts, sizes, name)
        most = 1.0 if name == "wrong_speaker" else math.inf
        figures[f"{name}_ci95"] = found and (max(0.0, found[0]), min(most, found[1]))
    return SpeakerFigures.model_validate(figures)


def speaker_change(utterances: Sequence[Utterance], name: str) -> tuple[float, Interval | None] | None:
    """What the speaker encoder's passes did to the figure, with the interval of that."""
    pairs = [(each.labels_of_original, each.labels) for each in utterances if each.labels_of_original and each.labels]
    changes = []
    sizes = []
    for before, after in pairs:
        old_count, old_size = _term(before, name)
        new_count, new_size = _term(after, name)
        if old_size and new_size:
            changes.append(new_count - old_count)
            sizes.append(new_size)
    return (sum(changes) / sum(sizes), _interval(changes, sizes, name)) if sizes else None


def _term(errors: SpeakerErrors, name: str) -> tuple[int, int]:
    """A recording's share of the numerator and of the denominator."""
    if name == "wrong_speaker":
        return errors.wrong_words, errors.words
    if name == "cpwer":
        return errors.cp_errors, errors.cp_words
    return abs(errors.speakers_found - errors.speakers), 1


def _terms(errors: Sequence[SpeakerErrors], name: str) -> tuple[list[int], list[int]]:
    terms = [_term(each, name) for each in errors]
    return [count for count, size in terms if size], [size for _, size in terms if size]


def _interval(counts: Sequence[int], sizes: Sequence[int], name: str) -> Interval | None:
    if len(sizes) < 2:
        return None
    found = ratio_interval(np.arange(len(sizes)), counts, sizes, are_errors=name != "speaker_count_error")
    if found and found[0] == found[1]:  # by the rule of three, recordings that all agree still leave some doubt
        return found[0] - 3 / len(sizes), found[1] + 3 / len(sizes)
    return found
