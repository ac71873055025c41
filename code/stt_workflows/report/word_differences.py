"""The recordings on which the package differs most from the input model, place by place."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from stt_workflows.evaluation.records import Utterance, input_row
from stt_workflows.evaluation.scoring import normaliser_for
from stt_workflows.evaluation.stretches import Difference, differences
from stt_workflows.report.records import Report

_RECORDINGS_SHOWN, _PLACES_SHOWN, _WORDS_SHOWN = 10, 8, 60
_CONTEXT_WORDS = 4


@dataclass(frozen=True)
class Excerpt:
    before: str
    marked: str
    after: str


@dataclass(frozen=True)
class SideBySide:
    audio: str
    summary: str
    places: list[dict[str, Excerpt]]
    """The largest, in the order spoken; each by whose text it is."""
    places_left_out: int


def worst_recordings(report: Report) -> tuple[int, list[SideBySide]]:
    """How many got worse or, without references, differ; and the worst of them."""
    if report.redacted:
        return 0, []
    worse: dict[tuple[str, int], tuple[int, Utterance, Utterance]] = {}
    for result in report.results:
        baseline = input_row(report.results, result.data)
        for index, (old, new) in enumerate(
            zip(baseline.utterances, result.utterances, strict=False) if baseline and result.delivered else ()
        ):
            harm = new.vs_input.errors if new.reference is None and new.vs_input else new.errors - old.errors
            if harm > worse.get((result.data, index), (0,))[0]:  # on the device where it is worst
                worse[result.data, index] = harm, old, new
    worst = heapq.nlargest(_RECORDINGS_SHOWN, worse.values(), key=lambda each: each[0])
    return len(worse), [_side_by_side(*each) for each in worst]


def _side_by_side(harm: int, old: Utterance, new: Utterance) -> SideBySide:
    normaliser = normaliser_for(old.language, old.reference or old.hypothesis)
    original, package = normaliser.split(old.hypothesis), normaliser.split(new.hypothesis)
    reference = None if old.reference is None else normaliser.split(old.reference)
    to_reference = differences(original, reference) if reference is not None else []

    def excerpt(words: Sequence[str], span: range) -> Excerpt:
        marked = list(words[span.start : span.stop])
        if len(marked) > _WORDS_SHOWN:
            marked[_WORDS_SHOWN:] = [f"[and {len(marked) - _WORDS_SHOWN} more]"]
        around = words[max(0, span.start - _CONTEXT_WORDS) : span.start], words[span.stop :][:_CONTEXT_WORDS]
        return Excerpt(*map(normaliser.space.join, (around[0], marked, around[1])))

    def texts_at(place: Difference) -> dict[str, Excerpt]:
        texts = {"Original": excerpt(original, place.expected), "Package": excerpt(package, place.found)}
        return (
            texts
            if reference is None
            else texts | {"Reference": excerpt(reference, _mapped(place.expected, to_reference))}
        )

    places = differences(original, package)
    shown = heapq.nlargest(_PLACES_SHOWN, places, key=lambda place: max(len(place.expected), len(place.found)))
    shown.sort(key=lambda place: place.expected.start)
    summary = f"Words that differ: {harm}" if reference is None else f"Errors: {old.errors}, then {new.errors}"
    return SideBySide(old.audio, summary, list(map(texts_at, shown)), len(places) - len(shown))


def _mapped(span: range, changes: Sequence[Difference]) -> range:
    """Where the words of `span` lie in the other text, taking in whole any change that touches them."""
    touching = [
        each.expected for each in changes if each.expected.start <= span.stop and span.start <= each.expected.stop
    ]
    start, stop = min(each.start for each in (span, *touching)), max(each.stop for each in (span, *touching))
    before = sum(each.growth for each in changes if each.expected.stop < span.start)
    return range(start + before, stop + sum(each.growth for each in changes if each.expected.start <= span.stop))
