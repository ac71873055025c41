"""Error counts, intervals and the verdicts that follow from them."""

import numpy as np
import pytest

from helpers import utterance
from stt_workflows.evaluation.goals import judge_goals
from stt_workflows.evaluation.records import Result
from stt_workflows.evaluation.results import accuracy
from stt_workflows.evaluation.statistics import paired_change, ratio_interval
from stt_workflows.workflow.spec import Metric


@pytest.mark.parametrize(
    ("reference", "hypothesis", "language", "counts"),
    [
        ("今天天气很好", "今天天气真好。", "zh", (6, 1, 0, 0)),
        ("今天 天气 很好", "今天天气真好", None, (6, 1, 0, 0)),
        ("दिन", "दान", "hi", (1, 1, 0, 0)),
        ("MISTER SMITH'S TWENTY ONE COLOURS", "Mr. Smith’s 21 colors.", "en", (5, 0, 0, 0)),
        ("Où est l'été ?", "où est", "fr", (4, 0, 2, 0)),
        ("", "thank you", "en", (0, 0, 0, 2)),
    ],
)
def test_errors_are_counted_as_the_language_needs(reference, hypothesis, language, counts):
    found = utterance(reference, hypothesis, language)
    assert (found.words, found.substitutions, found.deletions, found.insertions) == counts


def test_the_rate_is_pooled_and_broken_down():
    found = accuracy(
        [utterance("cat", "dog", speaker="a"), utterance("le chat noir", "le chat noir", "fr", speaker="b")]
    )
    assert found["wer"] == 0.25
    assert {name: score.wer for name, score in (found["by_language"] | found["by_speaker"]).items()} == {
        "en": 1,
        "fr": 0,
        "a": 1,
        "b": 0,
    }
    assert found["normalisers"] == ["Whisper English", "basic"]


@pytest.mark.parametrize(("speakers", "each"), [(24, 8), (40, 1)])
def test_the_interval_covers_the_true_difference_about_95_times_in_100(speakers, each):
    generator, covered, truth = np.random.default_rng(0), 0, 0.01
    groups = np.repeat(np.arange(speakers), each)
    for _ in range(2000):
        words = generator.integers(5, 40, len(groups))
        harm = generator.gamma(2, 0.015, speakers)[groups]  # a speaker's recordings go wrong together
        low, high = ratio_interval(groups, generator.binomial(words, harm) - generator.binomial(words, 0.02), words)
        covered += low <= truth <= high
    assert 0.92 <= covered / 2000 <= 0.97


def heard(errors, speakers=1):
    return [
        utterance("cat " * 20, "dog " * count + "cat " * (20 - count), speaker=str(index % speakers))
        for index, count in enumerate(errors)
    ]


def test_speakers_are_resampled_only_when_there_are_twenty():
    assert [paired_change(heard([0] * 40, count), heard([1] * 40, count)).resampled_by for count in (19, 20)] == [
        "recording",
        "speaker",
    ]


def judged(before, after):
    common = {"data": "d", "device_requested": "cpu", "size_mib": 1}
    baseline = Result(model="input", utterances=before, **common, **accuracy(before))
    result = Result(
        model="new", utterances=after, wer_vs_input=paired_change(before, after), **common, **accuracy(after)
    )
    figure = {"name": "wer", "goal": {"type": "max-degradation", "value": 0.005}}
    (goal,) = judge_goals(result, [baseline], [Metric(name="a", type="accuracy", data_config="d", sub_types=[figure])])
    return goal


def test_a_goal_is_met_missed_or_undecided():
    before = heard([1, 2] * 15)
    assert judged(before, before).verdict == "met"
    assert judged(before, heard([3, 3] * 15)).verdict == "missed"
    unsure = judged(before, heard([2, 1] * 15))
    assert unsure.verdict == "undecided"
    assert judged(heard([1, 2] * unsure.recordings_needed), heard([2, 1] * unsure.recordings_needed)).verdict == "met"


def test_two_recordings_cannot_meet_a_goal_of_half_a_point():
    goal = judged(heard([1, 1]), heard([1, 1]))
    assert (goal.verdict, goal.recordings_needed) == ("undecided", 10)
