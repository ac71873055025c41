"""The recordings on which the package differs most from the input model, place by place."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from stt_workflows.building.evaluation.records import Place, Utterance
from stt_workflows.building.evaluation.stretches import shortened
from stt_workflows.building.report.links import AudioLinks
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import clock, counted

_RECORDINGS_SHOWN = 10
_PLACES_SHOWN = 8
_BETTER_ONES_SHOWN = 2


@dataclass(frozen=True)
class Row:
    time: str
    link: str | None
    place: Place
    mark: str
    """"worse", "better", "no better" or "unjudged"."""
    judge: str
    said: str | None


@dataclass(frozen=True)
class SideBySide:
    audio: str
    summary: str
    rows: list[Row]
    """In the order spoken."""
    places_left_out: int


def worst_recordings(report: Report, links: AudioLinks) -> tuple[int, list[SideBySide]]:
    """How many differ, and those with the most new errors. Corrections elsewhere in one do not offset those."""
    differing: dict[tuple[str, int], Utterance] = {}
    for result in report.delivered:
        for index, each in enumerate(result.utterances):
            known = differing.get((result.data, index))
            if each.places and (known is None or _harm(each) > _harm(known)):  # on the device where it is worst
                differing[result.data, index] = each
    worst = heapq.nlargest(_RECORDINGS_SHOWN, differing.items(), key=lambda pair: _harm(pair[1]))
    return len(differing), [_side_by_side(data, each, links) for (data, _), each in worst]


def _harm_at(place: Place) -> int:
    return place.size if place.known_effect is None else place.known_effect


def _harm(utterance: Utterance) -> int:
    return sum(max(0, _harm_at(place)) for place in utterance.places)


def _side_by_side(data: str, utterance: Utterance, links: AudioLinks) -> SideBySide:
    ranked = sorted(utterance.places, key=_harm_at, reverse=True)
    best = [place for place in ranked[_PLACES_SHOWN:][-_BETTER_ONES_SHOWN:] if _harm_at(place) < 0]
    shown = sorted([*ranked[:_PLACES_SHOWN], *best], key=lambda place: place.start_s)
    rows = [_row(utterance, place, links.to(data, utterance.audio, place.start_s)) for place in shown]
    return SideBySide(utterance.audio, _summary(utterance.places), rows, len(ranked) - len(shown))


def _summary(places: Sequence[Place]) -> str:
    marks = [_mark(place) for place in places]
    if set(marks) == {"unjudged"}:
        return f"It differs in {counted(len(places), 'place')}"
    return f"Of {counted(len(places), 'place')}, worse in {marks.count('worse')} and better in {marks.count('better')}"


def _mark(place: Place) -> str:
    effect = place.known_effect
    if effect is None:
        return "unjudged"
    if effect == 0:
        return "no better"
    return "worse" if effect > 0 else "better"


def _row(utterance: Utterance, place: Place, link: str | None) -> Row:
    judge = "Referee" if utterance.reference is None else "Reference"
    said = place.said
    if place.answer and place.is_settled:
        heard = {"original": place.original, "package": place.package}
        judge = "Listener"
        said = heard.get(place.answer.choice, place.answer.typed)
    short = place.changed(original=shortened(place.original), package=shortened(place.package))
    return Row(clock(place.start_s), link, short, _mark(place), judge, said and shortened(said))
