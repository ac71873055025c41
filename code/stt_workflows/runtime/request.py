"""What the caller asks of one transcription. docs/python.md describes each option."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from stt_workflows.errors import InputError
from stt_workflows.runtime.keywords import checked_keywords
from stt_workflows.runtime.transcript import separator


class Options(TypedDict, total=False):
    """The keyword arguments of `transcribe` and `stream`."""

    language: str | Sequence[str] | None
    keywords: Sequence[str] | None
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
    languages: tuple[str, ...] = ()
    """Those to detect among, where several were given in place of one `language`."""
    keywords: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: Options) -> "Request":
        fields: dict[str, Any] = dict(options)
        given = fields.pop("language", None) or ()
        tags = given.split(",") if isinstance(given, str) else given
        if not isinstance(tags, list | tuple | set) or not all(isinstance(tag, str) for tag in tags):
            raise InputError('The language should be a code or a list of codes, as in ["en", "de"].')
        tags = tuple(dict.fromkeys(tag for tag in map(str.strip, tags) if tag.lower() not in ("", "auto")))
        fields |= {"language": tags[0]} if len(tags) == 1 else {"languages": tags}
        fields["keywords"] = checked_keywords(fields.get("keywords"))
        return cls(**fields)

    def separator(self, language: str | None) -> str:
        """What stands between the words of the text that is asked for, of speech in `language`."""
        return separator("en" if self.task == "translate" else language)
