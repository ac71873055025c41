"""Texts that stand where references do and are none: blanks beside speech, and a model's drafts that nobody changed."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from stt_workflows.audio.samples import RATE
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.cutting.speech_detector import FRAME, SpeechDetector
from stt_workflows.transcript.notices import Notices
from stt_workflows.writers.finished_work import FinishedWork

_CLEAR_SPEECH = 0.9
_SHORTEST_SPEECH_S = 1


def without_false_references(recordings: Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """With a notice for each kind that was found."""
    finished_in = functools.cache(lambda folder: FinishedWork(folder, settings=""))

    def is_draft(recording: Recording) -> bool:
        files = [each.absolute() for each in recording.listed_in if not isinstance(each, str)]
        return any(finished_in(folder).is_unchanged(file) for file in files for folder in file.parents)

    drafts = [index for index, each in enumerate(recordings) if each.reference and is_draft(each)]
    blanks = [index for index, each in enumerate(recordings) if each.reference == "" and _holds_speech(each)]
    notices = []
    if drafts:
        notices.append(drafts_notice([recordings[index] for index in drafts]))
    if blanks:
        notices.append(
            f"the text of {_named([recordings[index] for index in blanks])} is empty, though there is speech. "
            "That counts as no reference. To score a recording as one without words, write [no speech]."
        )
    return without_references(recordings, [*drafts, *blanks]), notices


def without_references(recordings: Sequence[Recording], indices: Sequence[int]) -> list[Recording]:
    chosen = set(indices)
    return [replace(each, reference=None) if index in chosen else each for index, each in enumerate(recordings)]


def drafts_notice(drafts: Sequence[Recording]) -> str:
    return (
        f"the text of {_named(drafts)} is still as a model wrote it, so it counts as no reference. "
        "If you have checked one and it is right, change a comma or a capital letter in it."
    )


def _named(recordings: Sequence[Recording]) -> str:
    if len(recordings) == 1:
        return recordings[0].name
    return f"{recordings[0].name} and {len(recordings) - 1:,} more"


def _holds_speech(recording: Recording) -> bool:
    detector = SpeechDetector()
    frames = 0
    for block in recording.blocks(notices=Notices(is_quiet=True)):
        frames += int((detector.feed(block) > _CLEAR_SPEECH).sum())
        if frames * FRAME >= _SHORTEST_SPEECH_S * RATE:
            return True
    return False
