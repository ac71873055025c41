"""The tables that answer the report's question, as plain text. Markdown, HTML and the terminal each lay them out."""

import itertools
import json
from collections.abc import Iterator, Sequence

from stt_workflows.evaluation.goals import short_name
from stt_workflows.evaluation.records import INPUT_MODEL, RUNTIME_ROW, Result
from stt_workflows.evaluation.results import compared, disagreement, speedup_between
from stt_workflows.evaluation.statistics import paired_change
from stt_workflows.report.emulation import emulation_table
from stt_workflows.report.live import live_tables
from stt_workflows.report.records import CandidateRow, Report
from stt_workflows.report.wording import (
    CHANGE,
    DIFFERING,
    ERRORS,
    LATENCY,
    MEMORY,
    NOTHING,
    SIZE,
    SPEED,
    SPEEDUP,
    START_UP,
    VS_WINNER,
    Table,
    change_text,
    clock,
    counted,
    number_text,
    rate_text,
    row_name,
    speedup_text,
    worst_verdict,
)

FIGURES_HEADER = ("Model", "Device", ERRORS, CHANGE, DIFFERING, SPEED, SPEEDUP, LATENCY, START_UP, MEMORY, SIZE)
_STRETCHES_SHOWN = 20


def summary_tables(report: Report) -> list[Table]:
    sections = (_search_table, result_tables, live_tables, emulation_table, _goal_table)
    details = (_size_table, _effect_tables, _stretch_table)
    return [table for section in (*sections, *details) for table in section(report)]


def result_tables(report: Report) -> Iterator[Table]:
    for data in dict.fromkeys(result.data for result in report.results):
        results = [result for result in report.results if result.data == data]
        measured = next((result for result in results if result.status == "ok"), results[0])
        custom = list(dict.fromkeys(name for result in results for name in result.custom))
        header = [*FIGURES_HEADER, *custom]
        recordings = counted(len(measured.utterances), f"{'synthetic ' * measured.synthetic}recording")
        title = f"Results on {data}" + f": {recordings}" * bool(measured.utterances)
        rows = [[row_name(result, results), *figures(result, custom)] for result in results]
        notes = list(dict.fromkeys(_result_notes(report, results, measured)))
        yield Table(title, header, rows, notes).without_empty_columns()


def figures(result: Result, custom: Sequence[str] = ()) -> list[str]:
    device = result.device or f"{result.device_requested}: {result.status}"
    if result.device and result.device != result.device_requested:
        device += f" (for {result.device_requested})"
    if result.runtime and "," in result.runtime:
        device += f",{result.runtime.partition(',')[2]}"
    times = [result.latency_ms[name] for name in ("avg", "p50", "p95")] if result.latency_ms else []
    return [
        device,
        rate_text(result.wer, result.wer_ci95),
        change_text(result.wer_vs_input),
        NOTHING if result.model == INPUT_MODEL else rate_text(result.disagreement, result.disagreement_ci95),
        number_text(result.rtfx, ".1f"),
        speedup_text(result.speed_vs_input),
        " / ".join(f"{time:.{int(time < 10)}f}" for time in times) or NOTHING,
        number_text(result.load_s, ".1f"),
        number_text(result.peak_rss_mib, ".0f"),
        number_text(result.size_mib, ".0f"),
        *(number_text(result.custom.get(name), ".4g") for name in custom),
    ]


def _result_notes(report: Report, results: Sequence[Result], measured: Result) -> Iterator[str]:
    for result in results:
        name = row_name(result, results)
        if result.model == INPUT_MODEL and result.utterances:
            by_source = f"transcribed by {result.implementation}, with none of our runtime"
            how = by_source if result.is_independent else "in our runtime"
            yield f"{name}: {result.source or report.source.name}, {how}."
        if result.timed_recordings:
            yield f"{name}: timed on {result.timed_recordings} of the recordings; its other texts were cached."
        if result.note:
            yield f"{name}: {result.note}"
        if result.machine:
            yield f"Measured on {result.machine}."
    if measured.synthetic and measured.utterances:
        yield "This speech is synthetic. Before you ship, measure on your own with --data."
    if report.search and report.search.held_back and measured.data == report.results[0].data:
        yield "These recordings were kept from the search, to confirm its winner, so their figures differ."
    if measured.normalisers:
        yield f"Case and punctuation do not count (normaliser: {'; '.join(measured.normalisers)})."


def _size_table(report: Report) -> Iterator[Table]:
    if size := report.installed:
        sizes = (size.model_mib, size.total_mib, size.without_file_decoding_mib)
        header = ["The model", "Installed, with its libraries", "Installed, without file decoding"]
        notes = [f"Not counted, since it is not installed here: {', '.join(size.not_counted)}."] * bool(
            size.not_counted
        )
        yield Table("Size, MiB", header, [[number_text(each, ".0f") for each in sizes]], notes).without_empty_columns()


def _goal_table(report: Report) -> Iterator[Table]:
    rows = [
        [goal.metric, goal.data, goal.device or goal.device_requested, goal.verdict, goal.explanation]
        for goal in report.goals
    ]
    notes = ["A goal is met or missed only if the whole range in brackets is on one side of its limit."]
    if rows:
        yield Table("Goals", ["Goal", "Data", "Device", "Verdict", "Why"], rows, notes)


def _search_table(report: Report) -> Iterator[Table]:
    if not (search := report.search):
        return
    ranked = sorted(
        search.candidates, key=lambda row: (row.rank is None, row.rank or 0, row.error_rate is None, row.error_rate)
    )
    rows = [_candidate_row(row, is_winner=search.winners.get(row.device_requested) == row.name) for row in ranked]
    notes = [f"{row.name}: {row.note}" for row in search.candidates if row.status in ("failed", "unavailable")]
    if search.scored_against:
        notes.append(f"Without references, errors are counted against what {search.scored_against}, unchanged, hears.")
    if search.baseline:
        original = (
            "each candidate's own model" if search.own_baselines else search.baseline.source or "the first listed"
        )
        notes.append(f"The original model here is {original}, unchanged.")
    if any(row.status == "stopped early" for row in search.candidates):
        notes.append(
            "A candidate that clearly missed its goal was stopped early, so its figures are from fewer recordings."
        )
    timed = [row.result.timed_recordings for row in ranked if row.result and row.result.timed_recordings]
    if timed:
        notes.append(f"{len(timed)} of them were timed in turns, on {counted(timed[0], 'recording')}.")
    header = ["Candidate", "Choices", "Device", "Goals", ERRORS, VS_WINNER, CHANGE, DIFFERING, SPEED, MEMORY, SIZE]
    yield Table(
        f"Candidates, best first, on {counted(search.recordings, 'recording')}", header, rows, notes
    ).without_empty_columns()


def _candidate_row(row: CandidateRow, is_winner: bool) -> list[str]:
    result = row.result if row.result and row.result.status == "ok" else None
    goals = worst_verdict([goal.verdict for goal in row.goals]) or NOTHING
    if beyond := dict.fromkeys(short_name(goal.figure) for goal in row.goals if not goal.on_track):
        goals = f"{'missed' if goals == 'missed' else 'seems to miss'}: {', '.join(beyond)}"
    elif goals == "undecided":
        goals = "seems to meet, unproven"
    picks = {name: json.dumps(value, ensure_ascii=False) for name, value in row.picks.items() if value != row.name}
    start = [
        row.name + " (winner)" * is_winner,
        ", ".join(f"{name}={value}" for name, value in picks.items()) or NOTHING,
    ]
    if result is None:
        return [*start, row.device_requested, row.status, *[NOTHING] * 7]
    return [
        *start,
        result.device or NOTHING,
        goals + "; stopped early" * (row.status == "stopped early"),
        rate_text(row.error_rate, row.error_rate_ci95),
        change_text(row.error_vs_winner),
        change_text(result.wer_vs_input),
        rate_text(result.disagreement if result.wer is None else None, result.disagreement_ci95),
        number_text(result.rtfx, ".1f") + " (timed earlier)" * result.timing_reused,
        number_text(result.peak_rss_mib, ".0f"),
        number_text(result.size_mib, ".0f"),
    ]


def _effect_tables(report: Report) -> Iterator[Table]:
    """Each pass against the model before it, where the workflow had them all measured."""
    names = [INPUT_MODEL, RUNTIME_ROW, *(row.name for row in report.passes)]
    for data in dict.fromkeys(result.data for result in report.results):
        on_cpu = {each.model: each for each in report.results if each.data == data and each.device == "cpu"}
        rows = []
        for before, after in itertools.pairwise(on_cpu[name] for name in names if name in on_cpu):
            name = "Our cutting and decoding" if after.model == RUNTIME_ROW else after.model
            speed = speedup_between(before.utterances, after.utterances) if after.speed_vs_input else None
            change = change_text(paired_change(before.utterances, after.utterances))
            differing = rate_text(disagreement(compared(before.utterances, after.utterances))["disagreement"])
            if report.redacted:  # that takes the texts
                differing = NOTHING
            rows.append([name, speedup_text(speed), f"{after.size_mib - before.size_mib:+.0f}", change, differing])
        if len(rows) > 1:
            header, notes = (
                ["Step", SPEEDUP, SIZE, CHANGE, DIFFERING],
                ["Here each step is compared with the one before it."],
            )
            yield Table(f"What each step did, on {data} and the CPU", header, rows, notes).without_empty_columns()


def _stretch_table(report: Report) -> Iterator[Table]:
    found = dict.fromkeys(stretch for result in report.results if result.delivered for stretch in result.stretches)
    rows = [
        [each.audio, f"{clock(each.start_s)} to {clock(each.end_s + 0.99)}", f"{each.words} {each.kind}", each.text]
        for each in sorted(found, key=lambda each: -each.words)[:_STRETCHES_SHOWN]
    ]
    notes = ["Five or more words in a row. What the original model, if it was run, gets wrong too is left out."]
    if len(found) > len(rows):
        notes.append(f"These are the longest {len(rows)} of {len(found)}; report.json has all.")
    if rows:
        yield Table("Speech that was lost or invented", ["Recording", "About when", "Words", "Text"], rows, notes)
