"""The tables that answer the report's question, as plain text. Markdown, HTML and the terminal each lay them out."""

import itertools
import json
from collections.abc import Iterator, Sequence

from stt_workflows.building.evaluation.figures import short_name
from stt_workflows.building.evaluation.records import INPUT_MODEL, RUNTIME_ROW, Estimate, GoalResult, Result, Stretch
from stt_workflows.building.evaluation.results import change_between, compared, disagreement, speedup_between
from stt_workflows.building.evaluation.scoring import CHARACTERS_IN_A_WORD
from stt_workflows.building.evaluation.tally import paired_change
from stt_workflows.building.report.emulation import emulation_table
from stt_workflows.building.report.live import live_tables
from stt_workflows.building.report.records import CandidateRow, Report
from stt_workflows.building.report.speakers import speaker_tables
from stt_workflows.building.report.wording import (
    CHANGE,
    DIFFERING,
    ERRORS,
    ESTIMATE,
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

FIGURES_HEADER = (
    "Model",
    "Device",
    ERRORS,
    CHANGE,
    ESTIMATE,
    DIFFERING,
    SPEED,
    SPEEDUP,
    LATENCY,
    START_UP,
    MEMORY,
    SIZE,
)
_STRETCHES_SHOWN = 20
_MORE_OR_FEWER = {"dropped": "fewer", "added": "more"}


def summary_tables(report: Report) -> list[Table]:
    sections = (_search_table, result_tables, live_tables, speaker_tables, emulation_table, _goal_table)
    details = (_size_table, _effect_tables, _stretch_table)
    return [table for section in (*sections, *details) for table in section(report)]


def result_tables(report: Report) -> Iterator[Table]:
    for data in dict.fromkeys(result.data for result in report.results):
        results = [result for result in report.results if result.data == data]
        measured = next((result for result in results if result.status == "ok"), results[0])
        custom = list(dict.fromkeys(name for result in results for name in result.custom))
        header = [*FIGURES_HEADER, *custom]
        recordings = counted(len(measured.utterances), "synthetic recording" if measured.synthetic else "recording")
        title = f"Results on {data}: {recordings}" if measured.utterances else f"Results on {data}"
        rows = [[row_name(result, results), *figures(result, custom)] for result in results]
        notes = list(dict.fromkeys(_result_notes(report, results, measured)))
        yield Table(title, header, rows, notes).without_empty_columns()


def figures(result: Result, custom: Sequence[str] = ()) -> list[str]:
    device = result.device or f"{result.device_requested}: {result.status}"
    if result.device and result.device != result.device_requested:
        device += f" (for {result.device_requested})"
    if result.is_external:
        device = NOTHING
    if result.runtime and "," in result.runtime:
        device += f",{result.runtime.partition(',')[2]}"
    times = [result.latency_ms[name] for name in ("avg", "p50", "p95")] if result.latency_ms else []
    return [
        device,
        rate_text(result.wer, result.wer_ci95),
        change_text(result.wer_vs_input),
        change_text(result.estimated_wer_vs_input),
        NOTHING if result.model == INPUT_MODEL else rate_text(result.disagreement, result.disagreement_ci95),
        number_text(result.rtfx, ".1f"),
        speedup_text(result.speed_vs_input),
        " / ".join(f"{time:.{int(time < 10)}f}" for time in times) or NOTHING,
        number_text(result.load_s, ".1f"),
        number_text(result.peak_rss_mib, ".0f"),
        NOTHING if result.is_external else number_text(result.size_mib, ".0f"),
        *(number_text(result.custom.get(name), ".4g") for name in custom),
    ]


def _result_notes(report: Report, results: Sequence[Result], measured: Result) -> Iterator[str]:
    for result in results:
        name = row_name(result, results)
        if result.model == INPUT_MODEL and result.utterances:
            by_source = f"transcribed by {result.implementation}, with none of our runtime"
            how = by_source if result.is_independent else "in our runtime"
            yield f"{name}: {result.source or report.source.name}, {how}."
        if result.is_external:
            yield f"{name}: its transcripts were given, so it was not timed."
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
        yield f"Case, punctuation and the like do not count (normaliser: {'; '.join(measured.normalisers)})."
    if measured.score and measured.has_partial_references:
        yield f"The error rate and its measured change are of the {measured.score.recordings:,} with references."
    if measured.unit == "mixed":
        yield f"In these figures {CHARACTERS_IN_A_WORD} characters of a language without spaces count as one word."
    if measured.referee:
        yield f"The referee is {measured.referee.name}."


def _size_table(report: Report) -> Iterator[Table]:
    size = report.installed
    if size:
        sizes = (size.model_mib, size.total_mib, size.without_file_decoding_mib)
        header = ["The model", "Installed, with its libraries", "Installed, without file decoding"]
        notes = []
        if size.not_counted:
            notes.append(f"Not counted, since it is not installed here: {', '.join(size.not_counted)}.")
        yield Table("Size, MiB", header, [[number_text(each, ".0f") for each in sizes]], notes).without_empty_columns()


def _goal_table(report: Report) -> Iterator[Table]:
    rows = [
        [goal.metric, goal.data, goal.device or goal.device_requested, goal.verdict, _why(goal)]
        for goal in report.goals
    ]
    notes = ["A goal is met or missed only if the whole range in brackets is on one side of its limit."]
    if rows:
        yield Table("Goals", ["Goal", "Data", "Device", "Verdict", "Why"], rows, notes)


def _why(goal: GoalResult) -> str:
    return f"{goal.explanation} To decide it, {goal.next_step}." if goal.next_step else goal.explanation


def _search_table(report: Report) -> Iterator[Table]:
    search = report.search
    if not search:
        return
    ranked = sorted(
        search.candidates, key=lambda row: (row.rank is None, row.rank or 0, row.error_rate is None, row.error_rate)
    )
    rows = [_candidate_row(row, is_winner=search.winners.get(row.device_requested) == row.name) for row in ranked]
    notes = [f"{row.name}: {row.note}" for row in search.candidates if row.status in ("failed", "unavailable")]
    if search.scored_against:
        notes.append(
            f"Without references, errors are counted against what {search.scored_against} hears. Its own errors are "
            "in those rates, so go by the differences, which are estimates."
        )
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
    header = [
        "Candidate",
        "Choices",
        "Device",
        "Goals",
        ERRORS,
        VS_WINNER,
        CHANGE,
        ESTIMATE,
        DIFFERING,
        SPEED,
        MEMORY,
        SIZE,
    ]
    yield Table(
        f"Candidates, best first, on {counted(search.recordings, 'recording')}", header, rows, notes
    ).without_empty_columns()


def _candidate_row(row: CandidateRow, is_winner: bool) -> list[str]:
    result = row.result if row.result and row.result.status == "ok" else None
    goals = worst_verdict([goal.verdict for goal in row.goals]) or NOTHING
    beyond = dict.fromkeys(short_name(goal.figure) for goal in row.goals if not goal.on_track)
    if beyond:
        goals = f"{'missed' if goals == 'missed' else 'seems to miss'}: {', '.join(beyond)}"
    elif goals == "undecided":
        goals = "seems to meet, unproven"
    picks = {name: json.dumps(value, ensure_ascii=False) for name, value in row.picks.items() if value != row.name}
    start = [
        f"{row.name} (winner)" if is_winner else row.name,
        ", ".join(f"{name}={value}" for name, value in picks.items()) or NOTHING,
    ]
    if result is None:
        return [*start, row.device_requested, row.status, *[NOTHING] * 8]
    return [
        *start,
        result.device or NOTHING,
        f"{goals}; stopped early" if row.status == "stopped early" else goals,
        rate_text(row.error_rate, row.error_rate_ci95),
        change_text(row.error_vs_winner),
        change_text(result.wer_vs_input),
        change_text(result.estimated_wer_vs_input),
        rate_text(result.disagreement if result.wer is None else None, result.disagreement_ci95),
        number_text(result.rtfx, ".1f") + (" (timed earlier)" if result.timing_reused else ""),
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
            change = paired_change(before.utterances, after.utterances)
            estimate = None if report.redacted else change_between(before.utterances, after.utterances, after.referee)
            changes = [change_text(change), change_text(estimate if isinstance(estimate, Estimate) else None)]
            differing = rate_text(disagreement(compared(before.utterances, after.utterances))["disagreement"])
            if report.redacted:  # that takes the texts
                differing = NOTHING
            rows.append([name, speedup_text(speed), f"{after.size_mib - before.size_mib:+.0f}", *changes, differing])
        if len(rows) > 1:
            header = ["Step", SPEEDUP, SIZE, CHANGE, ESTIMATE, DIFFERING]
            notes = ["Here each step is compared with the one before it."]
            yield Table(f"What each step did, on {data} and the CPU", header, rows, notes).without_empty_columns()


def _stretch_table(report: Report) -> Iterator[Table]:
    found = dict.fromkeys(stretch for result in report.results if result.delivered for stretch in result.stretches)
    rows = [
        [
            each.audio,
            f"{clock(each.start_s)} to {clock(each.end_s + 0.99)}",
            f"{each.words} {_MORE_OR_FEWER[each.kind]}",
            *_said_and_written(each),
        ]
        for each in sorted(found, key=lambda each: -each.words)[:_STRETCHES_SHOWN]
    ]
    notes = [
        "Five or more words in a row, against the reference or, without one, the referee or else the original model. "
        "What the original model gets wrong too is left out."
    ]
    if len(found) > len(rows):
        notes.append(f"These are the longest {len(rows)} of {len(found)}; report.json has all.")
    if rows:
        yield Table(
            "Speech that was lost or invented",
            ["Recording", "About when", "Words", "Expected", "The package wrote"],
            rows,
            notes,
        )


def _said_and_written(stretch: Stretch) -> tuple[str, str]:
    other = stretch.other_text or NOTHING
    return (stretch.text, other) if stretch.kind == "dropped" else (other, stretch.text)
