"""Compares the delivered models of later reports with the first one's, and gates on the differences."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stt_workflows.building.evaluation.estimate import estimated_change
from stt_workflows.building.evaluation.records import Change, CountedEdits, Estimate, Interval, Utterance
from stt_workflows.building.evaluation.results import compared, disagreement
from stt_workflows.building.evaluation.scoring import pooled
from stt_workflows.building.evaluation.tally import paired_change
from stt_workflows.building.report.pairing import (
    Pairing,
    input_row_notice,
    pair_reports,
    recorded_differences,
    scoring_notice,
    unpaired,
)
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import (
    DIFFERING,
    ERRORS,
    MEMORY,
    SIZE,
    Table,
    change_text,
    counted,
    number_text,
    rate_text,
)
from stt_workflows.building.workflow.goal_options import DEFAULT_MAX_DISAGREEMENT, DEFAULT_MAX_WER_INCREASE
from stt_workflows.errors import InputError
from stt_workflows.records import Record

_NAMES_SHOWN = 3
_WORDS_A_SECOND = 3


@dataclass(frozen=True)
class Gates:
    max_wer_increase: float | None
    max_disagreement: float | None
    max_slowdown: float | None
    strict: bool


class Row(Record):
    """One report's delivered model, on the recordings that it shares with the first."""

    report: str
    model: str
    data: str
    device: str | None
    recordings: int
    wer: float | None
    size_mib: float
    peak_rss_mib: float | None
    wer_of_first: float | None = None
    wer_change: Change | None = None
    estimated_wer_change: Estimate | None = None
    disagreement: float | None = None
    disagreement_ci95: Interval | None = None
    texts_that_differ: int | None = None
    slowdown: float | None = None


class Finding(Record):
    report: str
    verdict: Literal["met", "missed", "undecided", "unchecked"]
    """"unchecked": the gate needs what the reports lack. That never passes."""
    text: str


class Comparison(Record):
    """What `compare --json` writes."""

    reports: dict[str, str]
    rows: list[Row]
    findings: list[Finding]
    notes: list[str]
    exit_status: int


def compare(first_path: Path, other_paths: Sequence[Path], gates: Gates) -> Comparison:
    names = [*string.ascii_uppercase, *map(str, range(27, len(other_paths) + 2))]
    paths = dict(zip(names, [first_path, *other_paths], strict=False))
    first = Report.read(first_path)
    rows = [_row("A", first, pairing) for pairing in pair_reports(first, first)]
    findings: list[Finding] = []
    notes = [
        input_row_notice(first, "A"),
        "They were not timed side by side, so the time includes any drift of the machine.",
    ]
    for name, path in list(paths.items())[1:]:
        other = Report.read(path)
        pairings = pair_reports(first, other)
        gaps = list(_gaps(name, first, other))
        if not pairings and all(gap.verdict != "missed" for gap in gaps):
            raise InputError(
                f"The delivered models of {first_path} and {path} share no recording. Evaluate both on the same data."
            )
        own = [_paired_row(name, other, pairing) for pairing in pairings]
        rows += own
        findings += [*(each for row in own for each in _gated(row, gates)), *gaps]
        edited = max((pairing.edited_references for pairing in pairings if pairing.has_texts), default=0)
        if edited:
            notes.append(f"{edited} references differ between A and {name}; A's are used for both, where it has one.")
        if any((each.first.referee or each.second.referee) and not each.referee for each in pairings):
            notes.append(f"No referee judges both A and {name}. Evaluate both with a third model as --referee.")
        notes += [
            input_row_notice(other, name),
            scoring_notice(first, other, ("A", name)),
            *(f"Recorded difference in {name}: {each}." for each in recorded_differences(first, other)),
        ]
    failing = {"missed", "unchecked", "undecided"} if gates.strict else {"missed", "unchecked"}
    return Comparison(
        reports={name: str(path) for name, path in paths.items()},
        rows=rows,
        findings=findings,
        notes=list(filter(None, notes)),
        exit_status=3 if any(finding.verdict in failing for finding in findings) else 0,
    )


def comparison_table(comparison: Comparison) -> Table:
    rows = [
        [
            *(row.report, row.model, row.data, str(row.device), f"{row.recordings:,}"),
            *(rate_text(row.wer), change_text(row.wer_change), change_text(row.estimated_wer_change)),
            *(
                rate_text(row.disagreement, row.disagreement_ci95),
                number_text(row.texts_that_differ, ","),
                number_text(row.slowdown, ".2f"),
            ),
            *(number_text(row.peak_rss_mib, ".0f"), number_text(row.size_mib, ".0f")),
        ]
        for row in comparison.rows
    ]
    header = [
        "Report",
        "Model",
        "Data",
        "Device",
        "Paired",
        ERRORS,
        "From A, points",
        "Estimated, points",
        DIFFERING,
        "Texts that differ",
    ]
    notes = [", ".join(f"{name}: {path}" for name, path in comparison.reports.items()), *comparison.notes]
    return Table("Each against A", [*header, "Time / A's", MEMORY, SIZE], rows, notes).without_empty_columns()


def _row(name: str, report: Report, pairing: Pairing) -> Row:
    shared = pairing.second.model_dump(include={"device", "size_mib", "peak_rss_mib"})
    figures = {"recordings": len(pairing.after), "wer": pooled(pairing.after).wer}
    return Row(report=name, model=report.source.name, data=pairing.first.data, **figures, **shared)


def _paired_row(name: str, report: Report, pairing: Pairing) -> Row:
    before = pairing.before
    after = pairing.after
    row = _row(name, report, pairing).changed(wer_of_first=pooled(before).wer, slowdown=_slowdown(pairing))
    if not pairing.has_texts:
        if pairing.edited_references:
            return row
        estimate = estimated_change(before, _with_most_in_dispute(pairing), pairing.referee)
        return row.changed(wer_change=paired_change(before, after), estimated_wer_change=estimate)
    after = compared(before, after)
    differing = disagreement(after)
    return row.changed(
        wer_change=paired_change(before, after),
        estimated_wer_change=estimated_change(before, after, pairing.referee),
        disagreement=differing["disagreement"],
        disagreement_ci95=differing["disagreement_ci95"],
        texts_that_differ=pairing.differing,
    )


def _with_most_in_dispute(pairing: Pairing) -> list[Utterance]:
    """Without the texts: two differ by no more than both differ from a third, be that their original or the referee."""
    shares_original = pairing.first.source == pairing.second.source
    bounded = []
    for old, new in zip(pairing.before, pairing.after, strict=True):
        thirds = [(old.vs_referee, new.vs_referee)]
        if shares_original:
            thirds.append((old.vs_input, new.vs_input))
        words = (new.vs_input or CountedEdits()).words or round(_WORDS_A_SECOND * new.duration_s)
        most = min((one.errors + other.errors for one, other in thirds if one and other), default=words)
        bounded.append(new.changed(vs_input=CountedEdits(words=words, substitutions=most), places=()))
    return bounded


def _slowdown(pairing: Pairing) -> float | None:
    """On the recordings that both were timed on."""
    pairs = zip(pairing.before, pairing.after, strict=True)
    timed = [(old.latency_ms, new.latency_ms) for old, new in pairs if old.latency_ms and new.latency_ms]
    if not timed:
        return None
    return sum(new for _, new in timed) / sum(old for old, _ in timed)


def _gated(row: Row, gates: Gates) -> Iterator[Finding]:
    """With no gate named for accuracy, the error rate is gated or, if nothing tells it, the disagreement."""
    max_increase = gates.max_wer_increase
    max_disagreement = gates.max_disagreement
    change = row.estimated_wer_change or row.wer_change
    if max_increase is None and max_disagreement is None:
        if row.estimated_wer_change:
            max_increase = DEFAULT_MAX_WER_INCREASE
        elif row.wer_of_first is not None:  # no data can prove that an unchanged model has not risen at all
            max_increase = DEFAULT_MAX_WER_INCREASE * gates.strict
        else:
            max_disagreement = DEFAULT_MAX_DISAGREEMENT
    if max_increase is not None and change:
        what = f"change in error rate, {change_text(change)} points where {100 * max_increase:+g} is allowed,"
        figure = f"estimated {what}" if row.estimated_wer_change else what
        yield _judged(row, figure, change.delta, change.ci95, max_increase)
    elif max_increase is not None:
        why = "A has no words of reference, and no referee judged both. Use --max-disagreement"
        yield _unchecked(row, "error rate", why if row.wer_of_first is None else "the references or the scoring differ")
    if max_disagreement is not None and row.disagreement is not None:
        share = rate_text(row.disagreement, row.disagreement_ci95)
        what = f"share of words that differ, {share}% where {100 * max_disagreement:g}% is allowed,"
        yield _judged(row, what, row.disagreement, row.disagreement_ci95, max_disagreement)
    elif max_disagreement is not None:
        why = "a redacted report holds no words" if row.texts_that_differ is None else "A heard no words"
        yield _unchecked(row, "share of words that differ", why)
    if gates.max_slowdown is not None and row.slowdown is not None:
        what = f"time, {row.slowdown:.2f} times A's where {gates.max_slowdown:g} is allowed,"
        yield _judged(row, what, row.slowdown, (row.slowdown, row.slowdown), gates.max_slowdown)
    elif gates.max_slowdown is not None:
        yield _unchecked(row, "time", "one of the two has no timings")


def _judged(row: Row, what: str, value: float, interval: Interval | None, limit: float) -> Finding:
    start = f"On {row.data}, {row.report}'s {what}"
    if (interval[0] if interval else value) > limit:
        return Finding(report=row.report, verdict="missed", text=f"{start} is beyond the limit.")
    if interval and interval[1] <= limit:
        return Finding(report=row.report, verdict="met", text=f"{start} is within the limit.")
    return Finding(
        report=row.report,
        verdict="undecided",
        text=f"{start} is not shown to be worse, nor proven; that takes more speech.",
    )


def _unchecked(row: Row, what: str, why: str) -> Finding:
    text = f"On {row.data}, {row.report}'s {what} could not be checked: {why}."
    return Finding(report=row.report, verdict="unchecked", text=text)


def _gaps(name: str, first: Report, other: Report) -> Iterator[Finding]:
    """What one report has measured and the other has not."""
    ran, ran_too = ({each.device for each in side.results if each.delivered and each.device} for side in (first, other))
    worked = {each.device_requested for each in first.results if each.delivered and each.status == "ok"}
    for each in other.results:
        if each.delivered and each.status == "failed" and each.device_requested in worked:
            text = f"{name} failed on the {each.device_requested.upper()}, where A ran: {each.note}"
            yield Finding(report=name, verdict="missed", text=text)
    if any(each.ok is False for each in other.npu_compilation):
        yield Finding(report=name, verdict="missed", text=f"The NPU's compiler refused a graph of {name}.")
    for device in sorted(ran - ran_too):
        yield Finding(report=name, verdict="undecided", text=f"A ran on the {device.upper()}, and {name} did not.")
    alone = unpaired(first, other)
    if alone:
        listed = ", ".join(alone[:_NAMES_SHOWN])
        if len(alone) > _NAMES_SHOWN:
            listed += ", ..."
        text = f"Only one of A and {name} has {counted(len(alone), 'recording')}, which went unchecked: {listed}."
        yield Finding(report=name, verdict="undecided", text=text)
