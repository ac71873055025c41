"""The figures of speaker labels, and their goals."""

import pytest

from helpers import utterance
from made_up import SENTENCE, results_of
from stt_workflows.building.datasets.turns import Turn
from stt_workflows.building.evaluation.goals import judge_goals
from stt_workflows.building.evaluation.messages import LabelledWord
from stt_workflows.building.evaluation.records import SpeakerErrors
from stt_workflows.building.evaluation.scoring import normaliser_of
from stt_workflows.building.evaluation.speaker_figures import speaker_figures
from stt_workflows.building.evaluation.speaker_scoring import speaker_errors
from stt_workflows.building.workflow.spec import Metric

TURNS = [Turn(0, 3, "ann", "The cat sat."), Turn(2.4, 6, "bo", "On a mat?")]


def errors_of(labels, text="the cat sat on a mat", turns=TURNS):
    """One word a second."""
    words = [LabelledWord(f" {word}", at + 0.5, labels[at]) for at, word in enumerate(text.split())]
    return speaker_errors(turns, words, normaliser_of(utterance("a", "a")))


@pytest.mark.parametrize(
    ("labels", "wrong", "cp_errors"),
    [("AAABBB", 0, 0), ("BBBAAA", 0, 0), ("AAAAAB", 2, 4), ("AAAAAA", 2, 6), ("AAABCC", 1, 2), ("AABBBB", 0, 2)],
)
def test_labels_are_paired_with_speakers_one_to_one(labels, wrong, cp_errors):
    """Both are talking during the third word, so either is right by time."""
    found = len(set(labels))
    expected = SpeakerErrors(
        words=6, wrong_words=wrong, speakers=2, speakers_found=found, cp_words=6, cp_errors=cp_errors
    )
    assert errors_of(labels) == expected


def test_a_misheard_word_counts_in_cpwer_alone():
    errors = errors_of("AAABBBB", "the hat sat on a mat today")
    assert (errors.wrong_words, errors.cp_errors) == (0, 2)
    assert errors_of("", "").cp_errors == 6


def test_turns_without_words_give_no_cpwer():
    figures = speaker_figures("e", [errors_of("AAAAAB", turns=[Turn(0, 3, "ann"), Turn(3, 6, "bo")])])
    assert (figures.wrong_speaker, figures.cpwer, figures.wrong_speaker_ci95) == (0.33333, None, None)


def test_a_shares_interval_ends_at_all_the_words():
    errors = [SpeakerErrors(words=100, wrong_words=each, speakers=2, speakers_found=1) for each in (0, 1, 45)]
    assert speaker_figures("e", errors).wrong_speaker_ci95 == (0, 1)


def judged(wrong, figure, goal, wrong_before=None):
    def counted(counts):
        return [SpeakerErrors(words=200, wrong_words=each, speakers=2, speakers_found=2) for each in counts]

    (result,) = results_of(None, [SENTENCE] * len(wrong))
    own, before = counted(wrong), counted(wrong_before or wrong)
    result = result.changed(
        speakers=speaker_figures("e", own),
        speakers_of_original=speaker_figures("e", before),
        utterances=tuple(
            each.changed(labels=new, labels_of_original=old)
            for each, new, old in zip(result.utterances, own, before, strict=True)
        ),
    )
    metric = Metric(name="m", type="speakers", data_config="d", sub_types=[{"name": figure, "goal": goal}])
    (found,) = judge_goals(result, [result], [metric])
    return found


@pytest.mark.parametrize(
    ("wrong", "verdict"),
    [([2, 4] * 10, "met"), ([30, 40] * 10, "missed"), ([0, 0, 25], "undecided"), ([0], "undecided")],
)
def test_a_goal_is_judged_by_the_whole_interval(wrong, verdict):
    assert judged(wrong, "wrong_speaker", {"type": "threshold", "value": 0.05}).verdict == verdict


def test_a_relative_goal_is_about_the_encoders_passes():
    goal = {"type": "max-degradation", "value": 0.01}
    assert judged([30, 60] * 10, "wrong_speaker", goal).verdict == "met"
    worse = judged([30, 60] * 10, "wrong_speaker", goal, [20, 52] * 10)
    assert (worse.verdict, "changed by +4.50 points" in worse.explanation) == ("missed", True)


def test_a_few_right_counts_do_not_prove_the_count():
    goal = {"type": "threshold", "value": 0.2}
    assert [judged([0] * n, "speaker_count_error", goal).verdict for n in (3, 30)] == ["undecided", "met"]
    assert "each turn's words" in judged([0] * 3, "cpwer", goal).explanation
