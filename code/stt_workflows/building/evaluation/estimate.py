"""The change in error rate where references are missing: by a referee's texts, corrected by a listener's answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stt_workflows.building.evaluation.records import CountedEdits, Estimate, Interval, Place, Referee, Utterance
from stt_workflows.building.evaluation.sampling import correction_for_the_rest
from stt_workflows.building.evaluation.scoring import weights
from stt_workflows.building.evaluation.statistics import TAIL
from stt_workflows.building.evaluation.tally import Tally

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
        of_speech = self.tally.interval_of_change(tail, times)
        if of_speech is None:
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
    """None where all the recordings have references, or nothing at all has judged any."""
    is_judged = referee or any(
        each.reference is not None or any(place.answer for place in each.places) for each in after
    )
    evidence = evidence_of(before, after, referee) if is_judged else None
    return evidence.estimate(tail) if evidence else None


def evidence_of(before: Sequence[Utterance], after: Sequence[Utterance], referee: Referee | None) -> Evidence | None:
    """`after` holds the edits from `before`. Without a referee, every word in dispute may be wrong or right."""
    if all(each.reference is not None for each in after):
        return None
    old_edits = [old.vs_yardstick or _as_if_right(new) for old, new in zip(before, after, strict=True)]
    new_edits = [each.vs_yardstick or _as_if_right(each) for each in after]
    tally = Tally.of_change(before, old_edits, new_edits)
    words = float(tally.words.sum())
    if not words:
        return None

    corrected = tally.errors.copy()
    doubt = _Doubt(referee)
    first_blocks = np.cumsum([0, *(max(1, len(each.errors_by_block)) for each in old_edits)])
    for index, (each, weight) in enumerate(zip(after, weights(old_edits), strict=True)):
        if each.reference is None:
            doubt.add(each, new_edits[index].errors - old_edits[index].errors, weight)
            for place in each.places:
                corrected[first_blocks[index] + place.block] += weight * place.surprise
    generalised = doubt.generalised()
    shift, (below, above) = generalised or (0, doubt.margins())
    answers = sum(each.answer is not None for each in doubt.places)
    return Evidence(
        tally=replace(tally, errors=corrected),
        referee=referee,
        shift=shift / words,
        margins=(below / words, above / words),
        answers=answers,
        unanswered=len(doubt.places) - answers,
        is_generalised=generalised is not None,
    )


class _Doubt:
    """How many errors the referee may have miscounted, at the places that no listener has settled."""

    def __init__(self, referee: Referee | None) -> None:
        self.places: list[Place] = []
        self._weights: dict[str, float] = {}
        self._share = 1.0
        if referee is not None:
            self._share = _SHARE_MISJUDGED_IF_RELATED if referee.is_related else _SHARE_MISJUDGED
        self._most_in_dispute = _MOST_IN_DISPUTE if referee else math.inf
        self._change = 0.0  # by the referee's word alone
        # Both count words in dispute.
        self._unasked = 0.0
        self._unsure = 0.0
        self._maybe_lost = 0.0

    def add(self, utterance: Utterance, change: int, weight: float) -> None:
        self._change += weight * change
        if not utterance.places and utterance.vs_input:  # they are listed only for a package, and not once redacted
            self._unasked += weight * utterance.vs_input.errors
        for place in utterance.places:
            self.places.append(place)
            self._weights[place.id] = weight
            if place.is_settled:
                self._change -= weight * (place.effect or 0)
                continue
            in_dispute = weight * min(place.size, self._most_in_dispute)
            if place.answer:
                self._unsure += in_dispute
            else:
                self._unasked += in_dispute
            if place.may_be_lost_speech:
                self._maybe_lost += weight * (place.size - (place.effect or 0))

    def margins(self) -> tuple[float, float]:
        """Down and up."""
        in_dispute = self._unasked + self._unsure
        allowance = self._share * in_dispute
        hidden = _SHRINKAGE * min(abs(self._change), in_dispute)
        downwards = allowance + (hidden if self._change < 0 else 0)
        upwards = allowance + (hidden if self._change > 0 else 0) + self._maybe_lost
        return downwards, upwards

    def generalised(self) -> tuple[float, tuple[float, float]] | None:
        """The errors to add and their margins, once the answers are surer than the referee, or show that it leans."""
        correction = correction_for_the_rest(self.places, self._weights)
        if correction is None:
            return None
        if correction.margin > self._share * self._unasked and abs(correction.errors) < correction.margin:
            return None
        never_settled = self._share * (self._unsure + correction.share_unsure * self._unasked)
        margin = math.hypot(correction.margin, never_settled)
        return correction.errors, (margin, margin + self._maybe_lost)


def _as_if_right(utterance: Utterance) -> CountedEdits:
    """Without a referee, only the number of words is known, from the input model's text."""
    edits = utterance.vs_input or CountedEdits()
    return CountedEdits(words=edits.words, unit=edits.unit, errors_by_block=(0,) * len(edits.errors_by_block))
