"""The report's charts, as SVG that takes its ink from the page, so that it suits light and dark."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import matplotlib
import matplotlib.ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stt_workflows.building.evaluation.records import INPUT_MODEL, Interval, Result
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import row_name

_INK = "#010203"  # replaced by currentColor
_COLOURS = ("#8a8f98", "#2f7de1", "#e08a1e", "#2fa37a", "#c561c9", "#d9534f", "#9a8432")
_MARKERS = "osD^vPX*"
_MOST_NAMED = len(_MARKERS)
_MAX_POINTS = 600
_TRADE_OFF = (
    "Lower right is better. The bars show how far each error rate is known; differences are known more closely."
)
Item = TypeVar("Item")
_STYLE = {
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color"), _INK
    ),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.12,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.parse_math": False,  # a name with $ in it stays text
}


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str
    caption: str


@dataclass(frozen=True)
class _Point:
    label: str
    speed: float
    error_rate: float
    interval: Interval | None
    colour: str


def charts(report: Report) -> Iterator[Chart]:
    search = report.search
    if search:
        rows = [row for row in search.candidates if row.status == "ok" and row.error_rate is not None]
        rows.sort(key=lambda row: (row.rank is None, row.rank))
        for device in dict.fromkeys(row.device_requested for row in rows):
            points = [
                _Point(
                    row.name,
                    row.result.rtfx or 0,
                    row.error_rate or 0,
                    row.error_rate_ci95,
                    _COLOURS[{1: 3, None: 0}.get(row.rank, 1)],
                )
                for row in rows
                if row.device_requested == device and row.result and row.result.rtfx
            ]
            caption = f"Green is the winner, and grey misses a goal. {_TRADE_OFF}"
            if points:
                yield _chart(f"Candidates for the {device.upper()}", caption, _trade_off, points)
        return
    for data in dict.fromkeys(result.data for result in report.results):
        results = [result for result in report.results if result.data == data and result.rtfx]
        points = [
            _Point(
                row_name(each, results), each.rtfx or 0, each.wer, each.wer_ci95, _COLOURS[each.model != INPUT_MODEL]
            )
            for each in results
            if each.wer is not None
        ]
        if points:
            yield _chart(f"Speed against error rate, on {data}", _TRADE_OFF, _trade_off, points)
        if len({result.model for result in results}) > 2:
            yield _chart(f"Time after each step, on {data}", "The mean for one recording.", _after_each_pass, results)
        if results:
            caption = f"One point for each recording, up to {_MAX_POINTS} for a model. Both axes are logarithmic."
            shown = [each for each in results if each.delivered or each.model == INPUT_MODEL]
            yield _chart(f"Time against length, on {data}", caption, _latency_by_length, shown)


def _chart(title: str, caption: str, draw: Callable[[Axes, Sequence[Item]], None], items: Sequence[Item]) -> Chart:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(5.2, 3.8), layout="constrained")
        draw(figure.subplots(), items)
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", transparent=True, metadata=metadata)
    svg = buffer.getvalue()
    return Chart(title, svg[svg.index("<svg") :].replace(_INK, "currentColor"), caption)


def _trade_off(axes: Axes, points: Sequence[_Point]) -> None:
    """The names stand below the chart. Beside the points they would overprint, since candidates often lie close."""
    fastest = max(point.speed for point in points)
    for index, point in enumerate(points):
        rate = 100 * point.error_rate
        low, high = (100 * bound for bound in point.interval) if point.interval else (rate, rate)
        bars = [[max(0, rate - low)], [max(0, high - rate)]]
        label = " " + point.label[-28:] if index < _MOST_NAMED else None  # the space: matplotlib hides "_name"
        marker = _MARKERS[index] if index < _MOST_NAMED else "."
        axes.errorbar(point.speed, rate, bars, fmt="none", color=point.colour, capsize=3, elinewidth=1)
        axes.plot(point.speed, rate, marker, color=point.colour, label=label)
    axes.figure.legend(loc="outside lower center", ncols=2, fontsize=9)
    axes.set(xlabel="Times real time (more is better)", ylabel="Error rate, %", xlim=(0, 1.1 * fastest))
    axes.set_ylim(bottom=0)


def _after_each_pass(axes: Axes, results: Sequence[Result]) -> None:
    times = [(result.latency_ms or {})["avg"] for result in results]
    bars = axes.barh(range(len(results)), times, color=[_COLOURS[result.model != INPUT_MODEL] for result in results])
    axes.bar_label(bars, [f"{time:.0f}" for time in times], padding=3)
    axes.set_yticks(range(len(results)), [row_name(result, results)[:28] for result in results])
    axes.set(xlabel="Milliseconds", xlim=(0, 1.15 * max(times)))
    axes.invert_yaxis()


def _latency_by_length(axes: Axes, results: Sequence[Result]) -> None:
    for index, result in enumerate(results):
        timed = [each for each in result.utterances if each.latency_ms and each.duration_s > 0]
        shown = timed[:: len(timed) // _MAX_POINTS + 1]
        input_colour, *other_colours = _COLOURS
        colour = other_colours[max(0, index - 1) % len(other_colours)]
        if result.model == INPUT_MODEL:
            colour = input_colour
        lengths = [each.duration_s for each in shown]
        latencies = [each.latency_ms or 0 for each in shown]
        axes.plot(
            lengths, latencies, "o", markersize=3.5, alpha=0.7, color=colour, label=" " + row_name(result, results)[:28]
        )
    axes.set(xlabel="Length of the recording, s", ylabel="Time to transcribe it, ms")
    if any(each.duration_s > 0 for result in results for each in result.utterances):
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(matplotlib.ticker.NullFormatter())
    if results:
        axes.legend()
