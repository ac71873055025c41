"""The goals that the command line can set."""

from collections.abc import Mapping
from typing import Any, NamedTuple

DEFAULT_MAX_WER_INCREASE = 0.005
"""As in the shipped workflows."""
DEFAULT_MAX_DISAGREEMENT = 0.04
"""For reports with neither references nor a referee. docs/reports.md says where it comes from."""


class GoalOption(NamedTuple):
    metric: str
    figure: str
    goal: str
    about: str


GOAL_OPTIONS = {
    "max_wer": GoalOption("accuracy", "wer", "threshold", "word error rate: 0.1 is 10 in 100"),
    "max_wer_increase": GoalOption(
        "accuracy", "wer", "max-degradation", "above the input model's: 0.005 is half a point"
    ),
    "max_disagreement": GoalOption(
        "accuracy", "disagreement", "threshold", "the share of the input model's words that differ"
    ),
    "max_wrong_speaker": GoalOption(
        "speakers", "wrong_speaker", "threshold", "the share of words with the wrong speaker: 0.05 is 5 in 100"
    ),
    "max_cpwer": GoalOption("speakers", "cpwer", "threshold", "the word error rate, speaker by speaker"),
    "min_rtfx": GoalOption("throughput", "rtfx", "threshold", "seconds of audio for each second of work"),
    "max_latency_ms": GoalOption("latency", "avg", "threshold", "the mean for one recording"),
    "max_size_mib": GoalOption("size", "size_mib", "threshold", "of the graphs and weights"),
    "max_memory_mib": GoalOption("memory", "peak_rss_mib", "threshold", "at its peak"),
}


def goal_metrics(limits: Mapping[str, float], data_config: str) -> list[dict[str, Any]]:
    """As a workflow would write them."""
    metrics = []
    for name, limit in limits.items():
        option = GOAL_OPTIONS[name]
        figure = {"name": option.figure, "goal": {"type": option.goal, "value": limit}}
        metrics.append({"name": name, "type": option.metric, "data_config": data_config, "sub_types": [figure]})
    return metrics
