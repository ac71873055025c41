"""What is asked of a model. docs/python.md describes the options that users give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from stt_workflows.errors import InputError
from stt_workflows.hearing.keywords import checked_keywords
from stt_workflows.transcript.chinese import Script, script_of
from stt_workflows.transcript.languages import word_separator
from stt_workflows.transcript.speakers import Speakers, checked_speakers

Effort = Literal["quick", "usual", "careful"]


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
    speakers: Speakers | None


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
    chinese_script: Script | None = None
    """The characters that the language's region writes, as in zh-TW."""
    speakers: Speakers | None = None
    """The core labels the words afterwards, so a family has nothing to do for it."""

    # The rest are hints from the core for one hearing. A family may pass over them.
    effort: Effort = "usual"
    """"quick" for text that will soon be replaced, and "careful" for speech that has proved hard."""
    context_tokens: tuple[int, ...] = ()
    """The ids of the tokens that were heard in the chunk's context, which comes before its `kept` part."""
    draft_tokens: tuple[int, ...] = ()
    """A guess at the ids of the tokens, from an earlier hearing of the same speech."""

    @classmethod
    def of(cls, options: Options) -> "Request":
        fields: dict[str, Any] = dict(options)
        tags = _language_tags(fields.pop("language", None))
        if len(tags) == 1:
            fields["language"] = tags[0]
        else:
            fields["languages"] = tags
        fields["chinese_script"] = script_of(tags)
        fields["keywords"] = checked_keywords(fields.get("keywords"))
        fields["speakers"] = checked_speakers(fields.get("speakers"))
        return cls(**fields)

    @property
    def is_translation(self) -> bool:
        return self.task == "translate"

    def separator(self, spoken_language: str | None) -> str:
        """What stands between the words of the text that is asked for."""
        return word_separator("en" if self.is_translation else spoken_language)


def _language_tags(given: object) -> tuple[str, ...]:
    tags = given.split(",") if isinstance(given, str) else given or ()
    if not isinstance(tags, list | tuple | set) or not all(isinstance(tag, str) for tag in tags):
        raise InputError('The language should be a code or a list of codes, as in ["en", "de"].')
    named = [tag.strip() for tag in tags if tag.strip().lower() not in ("", "auto")]
    return tuple(dict.fromkeys(named))
