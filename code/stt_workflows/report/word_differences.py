"""The recordings that got worse, with each model's words aligned to the reference."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

from stt_workflows.evaluation.records import INPUT_MODEL, Utterance
from stt_workflows.evaluation.scoring import align, normaliser_for
from stt_workflows.report.records import Report

SHOWN = 30
_CONTEXT_WORDS = 6
_MAX_SPANS = 120


@dataclass(frozen=True)
class Span:
    kind: str
    """"same", "missing" (only in the reference) or "wrong" (only in the transcript)."""
    text: str


@dataclass(frozen=True)
class Regression:
    audio: str
    lines: list[tuple[str, int, list[Span]]]
    """For the input model and the package: a label, the number of errors, and the words."""


def regressions(report: Report) -> tuple[int, list[Regression]]:
    """How many got worse, and the worst of them."""
    pairs = [
        (old, new, result.model)
        for result in report.results
        if result.delivered and result.utterances
        for baseline in report.results
        if baseline.model == INPUT_MODEL and baseline.data == result.data and baseline.utterances
        for old, new in zip(baseline.utterances, result.utterances, strict=True)
        if new.errors > old.errors
    ]
    worst = heapq.nlargest(SHOWN, pairs, key=lambda pair: pair[1].errors - pair[0].errors)
    return len(pairs), [Regression(old.audio, [_line(INPUT_MODEL, old), _line(name, new)]) for old, new, name in worst]


def _line(label: str, utterance: Utterance) -> tuple[str, int, list[Span]]:
    return label, utterance.errors, list(_spans(utterance))[:_MAX_SPANS]


def _spans(utterance: Utterance) -> Iterator[Span]:
    normaliser = normaliser_for(utterance.language, utterance.reference or "")
    reference, hypothesis = normaliser.split(utterance.reference or ""), normaliser.split(utterance.hypothesis)
    space = " " if normaliser.unit == "word" else ""
    for part in align(reference, hypothesis).alignments[0]:
        expected, found = (
            reference[part.ref_start_idx : part.ref_end_idx],
            hypothesis[part.hyp_start_idx : part.hyp_end_idx],
        )
        if part.type == "equal":
            is_long = len(found) > 3 * _CONTEXT_WORDS
            yield Span(
                "same", space.join([*found[:_CONTEXT_WORDS], "\u2026", *found[-_CONTEXT_WORDS:]] if is_long else found)
            )
        else:
            yield from (
                Span(kind, space.join(words)) for kind, words in (("missing", expected), ("wrong", found)) if words
            )
