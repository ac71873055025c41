"""Breaks a result down by the data set's columns, and flags a group that clearly got worse."""

from collections.abc import Sequence

from stt_workflows.building.evaluation.estimate import estimated_change
from stt_workflows.building.evaluation.records import Group, Referee, Score, Utterance
from stt_workflows.building.evaluation.scoring import pooled
from stt_workflows.building.evaluation.statistics import TAIL
from stt_workflows.building.evaluation.tally import error_rate_interval, paired_change

_WORSE_THAN_THE_REST = 2  # times their disagreement


def members_by(utterances: Sequence[Utterance], column: str) -> dict[str, list[int]]:
    """Labels that differ only in letter case are one group, but for speakers, whose ids may differ in just that."""
    members: dict[str, list[int]] = {}
    first_spelling: dict[str, str] = {}
    for index, each in enumerate(utterances):
        label = {"language": each.language, "speaker": each.speaker, **each.columns}.get(column)
        if label:
            key = label if column == "speaker" else label.casefold()
            members.setdefault(first_spelling.setdefault(key, label), []).append(index)
    return dict(sorted(members.items()))


def groups_of(
    utterances: Sequence[Utterance], baseline: Sequence[Utterance] | None, referee: Referee | None
) -> list[Group]:
    """`baseline` is the input row's utterances."""
    groups = []
    overall = pooled([each.vs_input for each in utterances if each.vs_input])
    for column in dict.fromkeys(["language", "speaker", *(name for each in utterances for name in each.columns)]):
        members = members_by(utterances, column)
        for value, indices in members.items():
            own = [utterances[index] for index in indices]
            before = None if baseline is None else [baseline[index] for index in indices]
            group = group_of(column, value, own, before, referee)
            if before and len(members) > 1:
                tail = TAIL / len(members)  # among many groups, one looks bad by chance
                group = group.changed(got_worse=_got_worse(before, own, referee, overall, tail))
            groups.append(group)
    return groups


def group_of(
    column: str, value: str, own: Sequence[Utterance], before: Sequence[Utterance] | None, referee: Referee | None
) -> Group:
    referenced = [each for each in own if each.reference is not None]
    group = Group(column=column, value=value, recordings=len(own), score=pooled(referenced) if referenced else None)
    if before is None:
        return group
    edits = [each.vs_input for each in own if each.vs_input]
    return group.changed(
        wer_vs_input=paired_change(before, own),
        estimated_wer_vs_input=estimated_change(before, own, referee),
        disagreement=pooled(edits).wer,
        disagreement_ci95=error_rate_interval(own, edits),
    )


def _got_worse(
    before: Sequence[Utterance], own: Sequence[Utterance], referee: Referee | None, overall: Score, tail: float
) -> bool:
    change = estimated_change(before, own, referee, tail) or paired_change(before, own, tail)
    if change:
        return change.ci95 is not None and change.ci95[0] > 0
    edits = [each.vs_input for each in own if each.vs_input]
    differing = pooled(edits)
    interval = error_rate_interval(own, edits, tail)
    other_words = overall.words - differing.words
    rest = (overall.errors - differing.errors) / other_words if other_words else float("inf")
    return interval is not None and interval[0] > _WORSE_THAN_THE_REST * rest
