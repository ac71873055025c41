"""Breaks a result down by the data set's columns, and flags a group that clearly got worse."""

from collections.abc import Sequence

from stt_workflows.evaluation.records import Group, Utterance
from stt_workflows.evaluation.scoring import pooled
from stt_workflows.evaluation.statistics import TAIL, error_rate_interval, paired_change

_WORSE_THAN_THE_REST = 2  # times their disagreement


def members_by(utterances: Sequence[Utterance], column: str) -> dict[str, list[int]]:
    """Labels that differ only in letter case are one group, but for speakers, whose ids may differ in just that."""
    members: dict[str, list[int]] = {}
    first_spelling: dict[str, str] = {}
    for index, each in enumerate(utterances):
        if label := {"language": each.language, "speaker": each.speaker, **each.columns}.get(column):
            key = label if column == "speaker" else label.casefold()
            members.setdefault(first_spelling.setdefault(key, label), []).append(index)
    return dict(sorted(members.items()))


def groups_of(utterances: Sequence[Utterance], baseline: Sequence[Utterance] | None) -> list[Group]:
    """`baseline` is the input row's utterances."""
    groups = []
    overall = pooled([each.vs_input for each in utterances if each.vs_input])
    for column in dict.fromkeys(["language", "speaker", *(name for each in utterances for name in each.columns)]):
        members = members_by(utterances, column)
        for value, indices in members.items():
            own = [utterances[index] for index in indices]
            score = pooled(own) if own[0].reference is not None else None
            group = Group(column=column, value=value, recordings=len(own), score=score)
            if baseline is not None:
                before, edits = [baseline[index] for index in indices], [each.vs_input for each in own if each.vs_input]
                differing, tail = pooled(edits), TAIL / len(members)  # among many groups, one looks bad by chance
                if change := paired_change(before, own, tail):
                    got_worse = change.ci95 is not None and change.ci95[0] > 0
                else:
                    interval, others = error_rate_interval(own, edits, tail), overall.words - differing.words
                    rest = (overall.errors - differing.errors) / others if others else float("inf")
                    got_worse = interval is not None and interval[0] > _WORSE_THAN_THE_REST * rest
                group = group.changed(
                    wer_vs_input=paired_change(before, own),
                    disagreement=differing.wer,
                    disagreement_ci95=error_rate_interval(own, edits),
                    got_worse=got_worse and len(members) > 1,
                )
            groups.append(group)
    return groups
