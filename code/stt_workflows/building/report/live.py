"""The table of live captions."""

from collections.abc import Iterator

from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import NOTHING, Table, number_text, row_name

_HEADER = [
    "Model",
    "Device",
    "Final caption, s",
    "First words, s",
    "Taken back, %",
    "Share of a core, %",
    "Live error rate, %",
    "Offline, %",
]
_NOTES = [
    "Delays are the median and the 95th percentile, from where the speech detector hears speech end or start.",
    "Taken back counts the words that a screen would erase, for each 100 final ones.",
]


def live_tables(report: Report) -> Iterator[Table]:
    for data in dict.fromkeys(result.data for result in report.results if result.live):
        results = [each for each in report.results if each.data == data]
        rows = []
        notes = list(_NOTES)
        for result in results:
            live = result.live
            if live:
                delays = [
                    (live.final_delay_p50_s, live.final_delay_p95_s),
                    (live.first_words_p50_s, live.first_words_p95_s),
                ]
                shares = (live.taken_back, live.core_share, live.live_wer, result.wer)
                rows.append(
                    [row_name(result, results), str(result.device), *map(_pair, delays), *map(_percent, shares)]
                )
                lost = f"On the {str(result.device).upper()}, {live.dropped_s:.0f} s of speech were dropped to keep up."
                if live.dropped_s:
                    notes.append(lost)
        yield Table(f"Live captions on {data}", _HEADER, rows, notes).without_empty_columns()


def _pair(delays_s: tuple[float | None, float | None]) -> str:
    return NOTHING if None in delays_s else " / ".join(number_text(each, ".2f") for each in delays_s)


def _percent(share: float | None) -> str:
    return number_text(share and 100 * share, ".1f")
