"""The table of speaker labels."""

from collections.abc import Iterator

from stt_workflows.building.evaluation.records import Result, SpeakerFigures
from stt_workflows.building.evaluation.speaker_figures import speaker_change
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import NOTHING, Table, counted, rate_text

_HEADER = ["Speaker encoder", "Device", "Words with the wrong speaker, %", "cpWER, %", "Speakers too many or too few"]
_NOTE = "Each figure has its 95% interval. The last column is the mean for one recording."
_ABOUT_CPWER = "cpWER is the word error rate when each speaker's words are compared apart. Misheard words count too."


def speaker_tables(report: Report) -> Iterator[Table]:
    for data in dict.fromkeys(result.data for result in report.results if result.speakers):
        rows = []
        notes = []
        explanations = [_NOTE]
        for result in (each for each in report.results if each.data == data):
            if not result.speakers:
                continue
            title = f"Speakers on {data}: {counted(result.speakers.recordings, 'recording')} with turns"
            if result.speakers_of_original:
                rows.append(["The original, before its passes", "cpu", *_figures(result.speakers_of_original)])
            rows.append([result.speakers.encoder, str(result.device), *_figures(result.speakers)])
            notes += _effect_of_passes(result)
            if result.speakers.cpwer is not None:
                explanations = [_NOTE, _ABOUT_CPWER]
        yield Table(title, _HEADER, rows, [*notes, *explanations]).without_empty_columns()


def _figures(figures: SpeakerFigures) -> list[str]:
    count = NOTHING if figures.speaker_count_error is None else f"{figures.speaker_count_error:.2f}"
    if figures.speaker_count_error_ci95:
        low, high = figures.speaker_count_error_ci95
        count += f" ({low:.2f} to {high:.2f})"
    wrong = rate_text(figures.wrong_speaker, figures.wrong_speaker_ci95)
    return [wrong, rate_text(figures.cpwer, figures.cpwer_ci95), count]


def _effect_of_passes(result: Result) -> list[str]:
    found = speaker_change(result.utterances, "wrong_speaker")
    if found is None:
        return []
    change, interval = found
    bounds = f" ({100 * interval[0]:+.2f} to {100 * interval[1]:+.2f})" if interval else ""
    return [
        f"On the {str(result.device).upper()}, the encoder's passes changed the share of words with the wrong speaker "
        f"by {100 * change:+.2f} points{bounds}."
    ]
