"""Captions on standard output."""

import json
import shutil
import sys

from stt_workflows.runtime.formats import display_width
from stt_workflows.runtime.listener import Caption

_SHOWN = ("text", "start", "end", "final", "language", "flag")


class CaptionDisplay:
    """A terminal shows the provisional one on its last line. A pipe gets only final ones, unless it takes JSON."""

    def __init__(self, form: str) -> None:
        self._is_json, self._is_terminal, self._columns_used = form == "json", sys.stdout.isatty(), 0
        self.has_shown = False

    @property
    def shows_updates(self) -> bool:
        return self._is_json or self._is_terminal

    def show(self, caption: Caption) -> None:
        self.has_shown = True
        if self._is_json:
            print(json.dumps({name: getattr(caption, name) for name in _SHOWN}, ensure_ascii=False), flush=True)
            return
        text = "".join(filter(str.isprintable, " ".join(caption.text.split())))
        # Spaces clear the line, since an old Windows console takes no escape codes.
        clear, self._columns_used = f"\r{' ' * self._columns_used}\r" * bool(self._columns_used), 0
        if caption.final:
            print(clear + text, end="\n" * bool(text), flush=True)
        elif self._is_terminal:
            while display_width(text) >= shutil.get_terminal_size().columns:
                text = text[1:]
            self._columns_used = display_width(text)
            print(clear + text, end="", flush=True)
