"""The report's charts, as SVG that takes its ink from the page, so that it suits light and dark."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import matplotlib
import matplotlib.ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stt_workflows.evaluation.records import INPUT_MODEL, Result
from stt_workflows.report.records import Report

_INK = "#010203"  # replaced by currentColor
_COLOURS = ("#8a8f98", "#2f7de1", "#e08a1e", "#2fa37a", "#c561c9", "#d9534f", "#9a8432")
_MAX_POINTS = 600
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


def charts(report: Report) -> Iterator[Chart]:
    if report.search:
        rows = [
            row for row in report.search.candidates if row.status == "ok" and row.result and row.result.wer is not None
        ]
        for device in dict.fromkeys(row.device_requested for row in rows):
            own = [row.result for row in rows if row.device_requested == device and row.result]
            caption = "Bars are 95% intervals. The line joins the candidates that no other beats on both counts."
            shown = [*filter(None, [report.search.baseline]), *own]
            yield _chart(f"Candidates for the {device.upper()}", caption, _trade_off, shown)
    for data in dict.fromkeys(result.data for result in report.results):
        results = [result for result in report.results if result.data == data and result.utterances]
        if scored := [result for result in results if result.wer is not None]:
            caption = "Bars are 95% intervals; the paired change in the table is much tighter. Rings mark the front."
            yield _chart(f"Speed against error rate, on {data}", caption, _trade_off, scored)
        if len({result.model for result in results}) > 2 and not report.search:
            yield _chart(f"Time after each pass, on {data}", "The mean for one recording.", _after_each_pass, results)
        if results:
            caption = f"One point for each recording, up to {_MAX_POINTS} for a model. Both axes are logarithmic."
            shown = [each for each in results if each.delivered or each.model == INPUT_MODEL]
            yield _chart(f"Latency against length, on {data}", caption, _latency_by_length, shown)


def _chart(
    title: str, caption: str, draw: Callable[[Axes, Sequence[Result]], None], results: Sequence[Result]
) -> Chart:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(5.2, 3.4), layout="constrained")
        draw(figure.subplots(), results)
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(buffer := io.StringIO(), format="svg", transparent=True, metadata=metadata)
    svg = buffer.getvalue()
    return Chart(title, svg[svg.index("<svg") :].replace(_INK, "currentColor"), caption)


def _label(result: Result, among: Sequence[Result]) -> str:
    on_several = sum(each.model == result.model for each in among) > 1
    return result.model[:24].replace("candidate ", "") + f" ({result.device})" * on_several


def _trade_off(axes: Axes, results: Sequence[Result]) -> None:
    front: list[tuple[float, float]] = []
    for index, result in enumerate(sorted(results, key=lambda each: -(each.rtfx or 0))):
        speed, wer = result.rtfx or 0, 100 * (result.wer or 0)
        low, high = (100 * bound for bound in result.wer_ci95 or (wer / 100, wer / 100))
        colour = _COLOURS[result.model != INPUT_MODEL]
        axes.errorbar(
            speed, wer, [[max(0, wer - low)], [max(0, high - wer)]], fmt="o", color=colour, capsize=3, elinewidth=1
        )
        axes.annotate(
            _label(result, results), (speed, wer), (5, 6 if index % 2 else -13), textcoords="offset points", fontsize=9
        )
        if not front or wer < front[-1][1]:
            front.append((speed, wer))
    axes.plot(
        *zip(*front, strict=True), color=_COLOURS[2], linewidth=1.5, marker="o", markersize=11, markerfacecolor="none"
    )
    axes.set(xlabel="Times real time (more is better)", ylabel="Error rate, %", xlim=(0, 1.2 * front[0][0]))
    axes.set_ylim(bottom=0)


def _after_each_pass(axes: Axes, results: Sequence[Result]) -> None:
    times = [(result.latency_ms or {})["avg"] for result in results]
    bars = axes.barh(range(len(results)), times, color=[_COLOURS[result.model != INPUT_MODEL] for result in results])
    axes.bar_label(bars, [f"{time:.0f}" for time in times], padding=3)
    axes.set_yticks(range(len(results)), [_label(result, results) for result in results])
    axes.set(xlabel="Milliseconds", xlim=(0, 1.15 * max(times)))
    axes.invert_yaxis()


def _latency_by_length(axes: Axes, results: Sequence[Result]) -> None:
    for index, result in enumerate(results):
        shown = [
            each for each in result.utterances[:: -(-len(result.utterances) // _MAX_POINTS)] if each.duration_s > 0
        ]
        colour = _COLOURS[0 if result.model == INPUT_MODEL else 1 + max(0, index - 1) % 6]
        lengths, latencies = [each.duration_s for each in shown], [each.latency_ms for each in shown]
        axes.plot(lengths, latencies, "o", markersize=3.5, alpha=0.7, color=colour, label=" " + _label(result, results))
    axes.set(xlabel="Length of the recording, s", ylabel="Latency, ms")
    if any(each.duration_s > 0 for result in results for each in result.utterances):
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(matplotlib.ticker.NullFormatter())
    if results:
        axes.legend()
