"""The figures that a goal may be about: their names, and their values in a result."""

from collections.abc import Sequence
from pathlib import Path

from stt_workflows.building.evaluation.records import EMULATED_FIGURE, Result
from stt_workflows.building.user_code import load_attribute
from stt_workflows.building.workflow.spec import Metric, SubType
from stt_workflows.errors import InputError, WorkError, one_line, suggest

_FIGURE_NAMES = {
    EMULATED_FIGURE: "the emulator's words",
    "wer": "word error rate",
    "cer": "character error rate",
    "disagreement": "share of words that differ from the original model's",
    "rtfx": "speed, in times real time,",
    "avg": "mean time for a recording, in ms,",
    **{f"p{rank}": f"time within which {rank}% of recordings are done, in ms," for rank in (50, 75, 90, 95, 99)},
    "min": "shortest time for a recording, in ms,",
    "max": "longest time for a recording, in ms,",
    **{f"final_delay_p{rank}_s": f"delay within which {rank}% of final captions come, in s," for rank in (50, 95)},
    **{f"first_words_p{rank}_s": f"delay within which {rank}% of first words come, in s," for rank in (50, 95)},
    "taken_back": "number of words that are taken back, for each final one,",
    "core_share": "share of a core that live captions use",
    "live_wer": "live word error rate",
    "live_wer_increase": "live word error rate, less the offline one,",
    "wrong_speaker": "share of words with the wrong speaker",
    "cpwer": "cpWER",
    "speaker_count_error": "mean error in the number of speakers",
    "size_mib": "size, in MiB,",
    "peak_rss_mib": "peak memory, in MiB,",
    "difference_from_input": "outputs' difference from the original model's, as a share of their size,",
}


def with_custom_metrics(result: Result, metrics: Sequence[Metric]) -> Result:
    figures: dict[str, float] = {}
    for metric in metrics:
        if metric.user_config and metric.data_config == result.data and result.status == "ok":
            given = [each for each in result.utterances if each.reference is not None or not result.score]
            function = load_attribute(Path(metric.user_config.user_script), metric.user_config.metric_func)
            try:
                value = function([each.reference for each in given], [each.hypothesis for each in given])
                names = [figure.name for figure in metric.sub_types] or [metric.name]
                figures |= {
                    name: float(number)
                    for name, number in (value if isinstance(value, dict) else {names[0]: value}).items()
                }
            except Exception as error:  # the user's code may raise anything
                raise WorkError(
                    f'The metric "{metric.name}" failed: {type(error).__name__}: {one_line(error)}'
                ) from error
    return result.changed(custom=figures)


def figure_of(result: Result | None, metric: Metric, figure: SubType) -> float | None:
    if result is None or result.status != "ok":
        return None
    if metric.type == "custom":
        if figure.name not in result.custom:
            raise InputError(
                f'The metric "{metric.name}" returned no "{figure.name}". {suggest(figure.name, result.custom)}'
            )
        return result.custom[figure.name]
    if metric.type == "latency":
        return (result.latency_ms or {}).get(figure.name)
    value: float | None = getattr(result.live if metric.type == "live" else result, figure.name, None)
    return value


def full_name(figure: str) -> str:
    return _FIGURE_NAMES.get(figure, figure)


def short_name(figure: str) -> str:
    """Without its unit."""
    return full_name(figure).split(",")[0]


def higher_is_better(metric: Metric, figure: SubType) -> bool:
    return metric.type == "throughput" or (metric.type == "custom" and figure.higher_is_better is not False)
