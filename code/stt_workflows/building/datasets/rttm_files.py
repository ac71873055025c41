"""Finds the RTTM files that lie with a data set's audio."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.spans import Span
from stt_workflows.building.datasets.turns import Turn, read_rttm, turns_in_own_rttm, turns_of_file, within
from stt_workflows.writers.finished_work import FinishedWork


def with_rttm_turns(recordings: Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """With notices of the recordings that those files lack, and of a model's own labels, which would look flawless."""
    near = functools.cache(_NearFiles)
    found = []
    drafts: set[Path] = set()
    unlisted: set[Path] = set()
    for recording in recordings:
        if isinstance(recording.audio, Path) and not recording.turns and recording.channel is None:
            files = near(recording.audio.absolute().parent)
            drafts |= files.drafts
            of_the_file = files.turns_of(recording.audio)
            if files.has_any and not of_the_file:
                unlisted.add(recording.audio)
            turns = within(of_the_file, Span(recording.offset_s, recording.duration_s))
            recording = replace(recording, turns=turns) if turns else recording
        found.append(recording)
    notices = []
    if drafts:
        notices.append(f"the turns in {_named(drafts)} are still as a model wrote them, so they are not used.")
    if unlisted:
        notices.append(
            f"the RTTM files have no turns for {_named(unlisted)}, so no speaker labels are measured there. Name an "
            "RTTM file after its recording, or write the recording's name after SPEAKER."
        )
    return found, notices


def _named(paths: Collection[Path]) -> str:
    others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return min(paths).name + others


class _NearFiles:
    """Those in the audio's folder, and in a folder `rttm` inside or beside it."""

    def __init__(self, folder: Path) -> None:
        folders = dict.fromkeys(each for each in (folder, folder / "rttm", folder.parent / "rttm") if each.is_dir())
        files = [path for each in folders for path in sorted(each.glob("[!.]*.[Rr][Tt][Tt][Mm]"))]
        finished = functools.cache(lambda parent: FinishedWork(parent, settings=""))
        self.drafts = {path for path in files if any(finished(each).is_unchanged(path) for each in path.parents)}
        self._by_stem = {path.stem: path for path in reversed(files) if path not in self.drafts}
        self.has_any = bool(self._by_stem)

    def turns_of(self, audio: Path) -> list[Turn]:
        own = self._by_stem.get(audio.name) or self._by_stem.get(audio.stem)
        return turns_in_own_rttm(own, audio) if own else turns_of_file(self._by_recording, audio)

    @functools.cached_property
    def _by_recording(self) -> dict[str, list[Turn]]:
        """One file may list a whole corpus."""
        return {name: turns for path in self._by_stem.values() for name, turns in read_rttm(path).items()}
