"""What the caller asks of one transcription. docs/python.md describes each option."""

from dataclasses import dataclass
from typing import TypedDict

from stt_workflows.runtime.transcript import separator


class Options(TypedDict, total=False):
    """The keyword arguments of `transcribe` and `stream`."""

    language: str | None
    task: str | None
    prompt: str | None
    beams: int | None
    timestamps: bool
    word_times: bool
    max_new_tokens: int | None


@dataclass(frozen=True)
class Request:
    language: str | None = None
    task: str | None = None
    prompt: str | None = None
    beams: int | None = None
    timestamps: bool = False
    word_times: bool = False
    max_new_tokens: int | None = None

    @property
    def separator(self) -> str:
        """What stands between the words of the text that is asked for."""
        return separator("en" if self.task == "translate" else self.language)
