"""A goal is met or missed only when the data show it."""

import pytest

from made_up import SENTENCE, WRONG, report_of, results_of
from stt_workflows.building.evaluation.goals import judge_goals
from stt_workflows.building.workflow.spec import Metric

ONE_WRONG, TWO_WRONG = SENTENCE.replace("cat", "hat"), SENTENCE.replace("cat sat", "hat spat")


def judged(original, package, **goals):
    (goal,) = report_of(results_of(original, package, [SENTENCE] * len(package)), **goals).goals
    return goal


def test_a_goal_is_met_missed_or_undecided():
    before, after = [ONE_WRONG, TWO_WRONG], [TWO_WRONG, ONE_WRONG]
    assert judged(before * 150, before * 150, max_wer_increase=0.005).verdict == "met"
    assert judged(before * 15, [WRONG] * 30, max_wer_increase=0.005).verdict == "missed"
    unsure = judged(before * 15, after * 15, max_wer_increase=0.005)
    assert unsure.verdict == "undecided"
    pairs = unsure.recordings_needed * 21 // 40  # a twentieth more than it asks for
    assert judged(before * pairs, after * pairs, max_wer_increase=0.005).verdict == "met"


def test_identical_texts_on_few_words_prove_little():
    goal = judged([SENTENCE] * 4, [SENTENCE] * 4, max_wer_increase=0.005)
    assert (goal.verdict, goal.on_track) == ("undecided", True)
    assert goal.recordings_needed == pytest.approx(200, abs=2)  # three unseen losses of a third of 20 words
    assert goal.next_step.startswith(f"add about {goal.recordings_needed - 4} more recordings like these")
    assert judged([SENTENCE] * 2, [SENTENCE] * 2, max_wer_increase=0).verdict == "undecided"


def test_a_limit_on_latency_has_an_interval_too():
    verdicts = [judged(None, [SENTENCE] * 3, max_latency_ms=limit).verdict for limit in (100, 360, 900)]
    assert verdicts == ["missed", "undecided", "met"]


def test_a_timing_on_the_fallback_does_not_meet_a_goal_for_the_device():
    (result,) = results_of(None, [SENTENCE] * 9)
    (goal,) = report_of([result.changed(device_requested="npu")], min_rtfx=1).goals
    assert (goal.verdict, "not on the NPU" in goal.explanation) == ("undecided", True)


def goals_for(results, *figures):
    metric = Metric(name="a", type="accuracy", data_config="d", sub_types=figures)
    return {goal.figure: goal.verdict for goal in judge_goals(results[-1], results, [metric])}


def test_a_character_goal_is_judged_on_characters():
    results = results_of(None, [WRONG] * 60, [SENTENCE] * 60)
    assert (results[0].wer, results[0].cer) == (0.25, pytest.approx(11 / 93))
    limit = {"goal": {"type": "threshold", "value": 0.2}}
    assert goals_for(results, {"name": "wer"} | limit, {"name": "cer"} | limit) == {"wer": "missed", "cer": "met"}


def test_a_goal_can_be_for_data_with_references_or_without():
    limit = {"goal": {"type": "threshold", "value": 0.06}}
    figures = [{"name": "wer", "when": "references"} | limit, {"name": "disagreement", "when": "no_references"} | limit]
    assert goals_for(results_of([SENTENCE] * 30, [WRONG] * 30), *figures) == {"disagreement": "missed"}
    assert goals_for(results_of([WRONG] * 30, [SENTENCE] * 30, [SENTENCE] * 30), *figures) == {"wer": "met"}


def test_strict_fails_a_goal_that_is_undecided_unmeasured_or_absent():
    few, many = (results_of(*[[SENTENCE] * count] * 3) for count in (4, 300))
    bare = results_of([SENTENCE] * 300, [WRONG] + [SENTENCE] * 299)
    reports = [*(report_of(each, max_wer_increase=0.005) for each in (few, bare, many)), report_of(many)]
    assert [report.exit_status for report in reports] == [0, 0, 0, 0]
    assert [report.changed(strict=True).exit_status for report in reports] == [3, 3, 0, 3]
