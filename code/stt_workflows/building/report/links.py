"""Links from the page to the recordings, where those lie near it."""

import contextlib
import os
from pathlib import Path
from urllib.parse import quote

from stt_workflows.building.report.records import Report

_LEAD_IN_S = 1


class AudioLinks:
    """A link from afar would spell out this machine's folders, and break as soon as either side moves."""

    def __init__(self, report: Report, page_folder: Path | None) -> None:
        self._page_folder = page_folder and page_folder.resolve()
        self._data = {row.name: row.source.names for row in report.data if row.source}

    def to(self, data: str, audio: str, time_s: float) -> str | None:
        name, _, offset_s = audio.partition("#t=")
        starts = [Path(each).expanduser() for each in self._data.get(data, ())]
        with contextlib.suppress(OSError, ValueError):  # a name need not be a path, and a path may be on another drive
            folders = [start if start.is_dir() else start.parent for start in starts]
            files = [folder / name for folder in folders if (folder / name).is_file()]
            if len(files) == 1 and self._page_folder and _are_near(files[0], self._page_folder):
                relative = Path(os.path.relpath(files[0], self._page_folder)).as_posix()
                return f"{quote(relative)}#t={max(0, float(offset_s or 0) + time_s - _LEAD_IN_S):.1f}"
        return None


def _are_near(file: Path, folder: Path) -> bool:
    shared = Path(os.path.commonpath([file, folder]))
    return shared != shared.parent and shared not in Path.home().parents
