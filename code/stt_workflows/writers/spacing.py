"""Joins segments or captions into one text. Some scripts put no space between them."""

from collections.abc import Sequence

from stt_workflows.hearing.request import Request
from stt_workflows.transcript.records import Caption, Segment


def joined_text(parts: Sequence[Segment | Caption], request: Request) -> str:
    texts = []
    before = None
    for part in parts:
        texts.append(space_between(before, part, request) + part.text)
        before = part
    return "".join(texts)


def space_between(before: Segment | Caption | None, after: Segment | Caption, request: Request) -> str:
    if before is None:
        return ""
    return request.separator(before.language) or request.separator(after.language)
