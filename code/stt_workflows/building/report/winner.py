"""What the verdict says of a search: which candidate won, and why."""

from collections.abc import Iterator

from stt_workflows.building.evaluation.figures import short_name
from stt_workflows.building.report.records import CandidateRow, Report, SearchSummary
from stt_workflows.building.report.wording import change_text

_SUPERLATIVES = {
    "wer": "has the fewest errors",
    "rtfx": "is the fastest",
    "avg": "is the fastest",
    "size_mib": "is the smallest",
    "peak_rss_mib": "takes the least memory",
}


def winner_sentences(report: Report) -> Iterator[str]:
    search = report.search
    if not search:
        return
    if not search.winners:
        yield "The package is the most accurate candidate."
        return
    device, name = next(iter(search.winners.items()))
    rows = [row for row in search.candidates if row.device_requested == device]
    winner = next(row for row in rows if row.name == name)
    yield f"The package is {name}, the best of {len(rows)}{_reason(search, rows, winner)}."
    if search.held_back and winner.result and winner.result.wer is not None:
        yield (
            f"The figures above are from recordings that were kept from the search; on the {search.recordings} that it "
            f"was chosen on, its error rate is {winner.result.wer:.1%}."
        )


def _reason(search: SearchSummary, rows: list[CandidateRow], winner: CandidateRow) -> str:
    running = [row for row in rows if row.rank]
    if len(running) == 1:
        return ": no other ran and stayed within the goals" if len(rows) > 1 else ""
    if search.ranked_by is None:
        return ""
    best = _SUPERLATIVES.get(search.ranked_by, f"has the best {short_name(search.ranked_by)}")
    among = f"of the {len(running)} within the goals, " if len(running) < len(rows) else ""
    second = next(row for row in running if row.rank == 2)
    if search.ranked_by == "wer" and second.error_vs_winner:
        return f": {among}it {best}, and {second.name} is behind by {change_text(second.error_vs_winner)} points"
    speeds = [row.result.rtfx or 0 for row in (winner, second) if row.result]
    if best == "is the fastest" and speeds[0] < speeds[1]:
        return f": {among}it is as fast as any, within the noise, and more accurate than {second.name}"
    return f": {among}it {best}, ahead of {second.name}"
