"""The tables' form, the words for their figures, and what each term means to a reader who is new to them."""

from collections.abc import Sequence
from dataclasses import dataclass

from stt_workflows.building.evaluation.records import INPUT_MODEL, RUNTIME_ROW, Change, Interval, Result, Speedup

NOTHING = "-"
ERRORS = "Error rate, %"
CHANGE = "Change, points"
DIFFERING = "Words that differ, %"
SPEED = "Times real time"
SPEEDUP = "Speed-up"
LATENCY = "Time, ms"
START_UP = "Start-up, s"
MEMORY = "Memory, MiB"
SIZE = "Size, MiB"
VS_WINNER = "Behind the winner, points"
ESTIMATE = "Estimated change, points"
_TERMS = {
    ERRORS: "Words that are wrong, missing or added, for each 100 that were said. Chinese and the like count "
    "characters. In brackets: where the figure would lie on much more such speech, with 95% confidence.",
    CHANGE: "The error rate less the original model's, on the same recordings. From 8% to 9% is one point.",
    ESTIMATE: "The change in error rate, with another model's texts where references are missing. It is no "
    "measurement, and the brackets allow for that model's own errors.",
    VS_WINNER: "The error rate less the winner's, on the same recordings. If the brackets span 0, they may be equal.",
    DIFFERING: "Words changed, dropped or added, for each 100 of the original model's. Some are corrections.",
    SPEED: "Seconds of audio for each second of work.",
    SPEEDUP: "How many times as fast. The models took turns, and the brackets hold the slowest and the fastest turn.",
    LATENCY: "For one recording: the mean / the median / the time that 95% of them stay within.",
    START_UP: "The time to load the model.",
    MEMORY: "The most that its process held.",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    @property
    def terms(self) -> dict[str, str]:
        return {name: _TERMS[name] for name in self.header if name in _TERMS}

    def without_empty_columns(self) -> "Table":
        kept = [index for index in range(len(self.header)) if any(row[index] != NOTHING for row in self.rows)]
        header, *rows = ([row[index] for index in kept] for row in (self.header, *self.rows))
        return Table(self.title, header, rows, self.notes)


def row_name(result: Result, among: Sequence[Result]) -> str:
    if result.model in (INPUT_MODEL, RUNTIME_ROW):
        sources = {each.source for each in among if not each.is_external}
        label = f"Original {result.source}" if len(sources) > 1 else "Original"
        return f"{label}, in our runtime" if result.model == RUNTIME_ROW else label
    if not result.delivered:
        return (
            result.model
            if result.model.startswith("candidate ") or result.source == result.model
            else f'After "{result.model}"'
        )
    on_several = len({each.device_requested for each in among if each.delivered}) > 1
    return f"Package for the {result.device_requested.upper()}" if on_several else "Package"


def worst_verdict(verdicts: Sequence[str]) -> str | None:
    return next((each for each in ("missed", "undecided", "met") if each in verdicts), None)


def rate_text(rate: float | None, interval: Interval | None = None) -> str:
    if rate is None:
        return NOTHING
    if not interval:
        return f"{100 * rate:.2f}"
    return f"{100 * rate:.2f} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def change_text(change: Change | None) -> str:
    if change is None:
        return NOTHING
    interval = change.ci95
    return f"{100 * change.delta:+.2f}" + (
        f" ({100 * interval[0]:+.2f} to {100 * interval[1]:+.2f})" if interval else ""
    )


def speedup_text(speed: Speedup | None) -> str:
    return f"{speed.ratio:.2f} ({speed.lowest:.2f} to {speed.highest:.2f})" if speed else NOTHING


def number_text(value: float | None, form: str) -> str:
    return NOTHING if value is None else format(value, form)


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}{plural}"


def clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"
