"""The change in error rate where references are missing: by a referee's texts, corrected by a listener's answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stt_workflows.evaluation.records import CountedEdits, Estimate, Interval, Place, Referee, Utterance
from stt_workflows.evaluation.sampling import correction_for_the_rest
from stt_workflows.evaluation.scoring import weights
from stt_workflows.evaluation.statistics import TAIL
from stt_workflows.evaluation.tally import Tally

# A referee can misjudge only the words that are in dispute. docs/performance.md has the trials behind these shares.
_SHARE_MISJUDGED = 0.08
_SHARE_MISJUDGED_IF_RELATED = 0.16
_SHRINKAGE = 0.25  # a referee's own errors hide some of a change
_MOST_IN_DISPUTE = 10  # words of one place: a referee is seldom wrong about a loop or a lost sentence


@dataclass(frozen=True)
class Evidence:
    """All that is known of one change in error rate."""

    tally: Tally
    referee: Referee | None
    shift: float
    """What the answers say of the places that were not asked about."""
    margins: tuple[float, float]
    """How far down and up the referee's errors may have moved the figure. More speech does not narrow these."""
    answers: int
    unanswered: int
    is_generalised: bool

    @property
    def delta(self) -> float:
        return self.tally.rate + self.shift

    def interval(self, times: float = 1, tail: float = TAIL) -> Interval | None:
        if (of_speech := self.tally.interval_of_change(tail, times)) is None:
            return None
        below = math.hypot(max(0, self.tally.rate - of_speech[0]), self.margins[0])
        above = math.hypot(max(0, of_speech[1] - self.tally.rate), self.margins[1])
        return self.delta - below, self.delta + above

    def after_full_review(self) -> "Evidence":
        """As it would be if listening bore the figure out."""
        return replace(self, margins=(0, 0))

    def estimate(self, tail: float = TAIL) -> Estimate:
        return Estimate(
            delta=self.delta,
            ci95=self.interval(tail=tail),
            resampled_by=self.tally.observation,
            referee=self.referee and self.referee.name,
            answers=self.answers,
            unanswered=self.unanswered,
            is_generalised=self.is_generalised,
        )


def estimated_change(
    before: Sequence[Utterance], after: Sequence[Utterance], referee: Referee | None, tail: float = TAIL
) -> Estimate | None:
    evidence = evidence_of(before, after, referee)
    return evidence.estimate(tail) if evidence else None


def evidence_of(before: Sequence[Utterance], after: Sequence[Utterance], referee: Referee | None) -> Evidence | None:
    """None where all have references, or nothing has judged those without. `after` holds the edits from `before`."""
    unreferenced = [each for each in after if each.reference is None]
    is_refereed = referee is not None and all(each.vs_referee for each in unreferenced)
    if not unreferenced or not (is_refereed or any(place.answer for each in unreferenced for place in each.places)):
        return None
    old_edits = [old.vs_yardstick or _as_if_right(new) for old, new in zip(before, after, strict=True)]
    new_edits = [each.vs_yardstick or _as_if_right(each) for each in after]
    tally = Tally.of_change(before, old_edits, new_edits)
    if not (words := float(tally.words.sum())):
        return None

    weight_of = weights(old_edits)
    places, place_weights, corrected = [], {}, tally.errors.copy()
    first_blocks = np.cumsum([0, *(max(1, len(each.errors_by_block)) for each in old_edits)])
    in_dispute = left_to_referee = 0.0
    for index, (each, weight) in enumerate(zip(after, weight_of, strict=True)):
        if each.reference is not None:
            continue
        left_to_referee += weight * (new_edits[index].errors - old_edits[index].errors)
        if not each.places:  # they are listed only for a package, and not in a redacted report
            in_dispute += weight * (each.vs_input.errors if each.vs_input else 0)
        for place in each.places:
            places.append(place)
            place_weights[place.id] = weight
            if place.is_settled:
                corrected[first_blocks[index] + place.block] += weight * place.surprise
                left_to_referee -= weight * (place.effect or 0)
            else:
                in_dispute += weight * (min(place.size, _MOST_IN_DISPUTE) if is_refereed else place.size)

    share = 1 if referee is None else _SHARE_MISJUDGED_IF_RELATED if referee.is_related else _SHARE_MISJUDGED
    allowance = share * in_dispute
    hidden = _SHRINKAGE * min(abs(left_to_referee), in_dispute)
    margins = (allowance + hidden * (left_to_referee < 0), allowance + hidden * (left_to_referee > 0))
    shift, generalised = _generalised(places, place_weights, allowance)
    if generalised is not None:
        margins = (generalised, generalised)
    answers = sum(each.answer is not None for each in places)
    return Evidence(
        replace(tally, errors=corrected),
        referee,
        shift / words,
        (margins[0] / words, margins[1] / words),
        answers,
        len(places) - answers,
        generalised is not None,
    )


def _generalised(places: Sequence[Place], weights: dict[str, float], allowance: float) -> tuple[float, float | None]:
    """The errors to add and their margin, once the answers are surer than the referee, or show that it leans."""
    if (correction := correction_for_the_rest(places, weights)) is None:
        return 0, None
    margin = math.hypot(correction.margin, correction.share_unsure * allowance)
    if margin > allowance and abs(correction.errors) < correction.margin:
        return 0, None
    return correction.errors, margin


def _as_if_right(utterance: Utterance) -> CountedEdits:
    """Without a referee, only the number of words is known, from the input model's text."""
    edits = utterance.vs_input or CountedEdits()
    return CountedEdits(words=edits.words, unit=edits.unit, errors_by_block=(0,) * len(edits.errors_by_block))
