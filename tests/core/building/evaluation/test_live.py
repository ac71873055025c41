import json

import pytest

from helpers import write_json
from stt_workflows import Caption
from stt_workflows.building.evaluation.replay import delays, words_taken_back

TIMED = [
    (1.6, Caption("I scream", 1, 1.5, False)),
    (2.2, Caption("Ice cream is", 1, 2, False)),
    (3.0, Caption("ice cream is cold,", 1, 2.5, True)),
    (4.5, Caption("and sweet.", 2.6, 4, True)),
    (7.0, Caption("Oh", 6, 6.5, False)),
    (7.2, Caption("", 6, 6.5, True)),
]


def test_delays_count_from_each_stretch_of_speech_and_erased_words_are_counted():
    assert delays(TIMED) == ([0.6, 1.0], [0.5])
    assert words_taken_back([each for _, each in TIMED]) == 3


def live_workflow(package, goals, kind="threshold"):
    figures = [{"name": name, "goal": {"type": kind, "value": value}} for name, value in goals.items()]
    metric = {"name": "captions", "type": "live", "sub_types": figures}
    return {"input_model": {"model_path": package}, "evaluators": {"live": {"metrics": [metric]}}}


def test_a_workflow_measures_live_captions_against_goals(cli, tmp_path, cpu_package):
    goals = {"final_delay_p50_s": 0.3, "first_words_p50_s": 60}  # the wait for the pause alone is longer
    outcome = cli("run", write_json(tmp_path / "w.json", live_workflow(cpu_package, goals)), "--limit", 7)
    assert (outcome.status, "Live captions on" in outcome.out) == (3, True)
    report = json.loads((tmp_path / "out/report.json").read_text("utf-8"))
    assert [goal["verdict"] for goal in report["goals"]] == ["missed", "met"]
    (result,) = report["results"]
    assert result["live"]["live_wer"] < 0.15
    assert result["live"]["live_wer_increase"] == pytest.approx(result["live"]["live_wer"] - result["wer"], abs=1e-4)


def test_a_live_goal_cannot_be_relative(cli, tmp_path):
    write_json(tmp_path / "w.json", live_workflow(tmp_path, {"core_share": 1}, "max-degradation"))
    assert "gives no live captions" in cli("validate", "w.json").err
