"""Captions on standard output."""

import json
import shutil
import sys

from stt_workflows.transcript.records import Caption
from stt_workflows.writers.line_breaks import display_width

_JSON_FIELDS = ("text", "start", "end", "final", "language", "flag")


class CaptionDisplay:
    """A terminal shows the provisional caption on its last line. A pipe gets only final ones, unless it takes JSON."""

    def __init__(self, form: str) -> None:
        self._is_json = form == "json"
        self._is_terminal = sys.stdout.isatty()
        self._provisional_columns = 0
        self.has_shown = False

    @property
    def shows_updates(self) -> bool:
        return self._is_json or self._is_terminal

    def show(self, caption: Caption) -> None:
        self.has_shown = True
        if self._is_json:
            fields = {name: getattr(caption, name) for name in _JSON_FIELDS}
            print(json.dumps(fields, ensure_ascii=False), flush=True)
            return
        one_line = " ".join(caption.text.split())
        text = "".join(character for character in one_line if character.isprintable())
        self._clear_provisional()
        if caption.final and text:
            print(text)
        elif self._is_terminal:
            while display_width(text) >= shutil.get_terminal_size().columns:
                text = text[1:]
            self._provisional_columns = display_width(text)
            print(text, end="")
        sys.stdout.flush()

    def _clear_provisional(self) -> None:
        """With spaces, since an old Windows console takes no escape codes."""
        if self._provisional_columns:
            print("\r" + " " * self._provisional_columns + "\r", end="")
        self._provisional_columns = 0
