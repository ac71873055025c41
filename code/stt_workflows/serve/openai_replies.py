"""The bodies of OpenAI's audio API, as the types of its Python package have them."""

import math
import zlib
from collections.abc import Iterable
from typing import Any

from stt_workflows.hearing.request import Request
from stt_workflows.serve.service import warnings_of
from stt_workflows.transcript.languages import language_name
from stt_workflows.transcript.records import Caption, Segment, Transcript

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error", 500: "server_error"}


def error_body(status: int, message: str) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def plain(transcript: Transcript, with_languages: bool, with_logprobs: bool) -> dict[str, Any]:
    body: dict[str, Any] = {"text": transcript.text}
    if with_languages:
        spoken = dict.fromkeys([transcript.language, *(each.language for each in transcript.segments)])
        body["languages"] = [{"code": code} for code in spoken if code]
    if with_logprobs:
        body["logprobs"] = logprobs(transcript.segments)
    warnings = warnings_of(transcript)
    return body | ({"notices": warnings} if warnings else {})


def logprobs(segments: Iterable[Segment | Caption]) -> list[dict[str, Any]]:
    return [
        {"token": bytes(token.utf8).decode("utf-8", "replace"), "bytes": token.utf8, "logprob": token.logprob}
        for segment in segments
        for token in segment.tokens
    ]


def verbose(transcript: Transcript, request: Request) -> dict[str, Any]:
    body = {
        "task": request.task or "transcribe",
        "language": language_name(transcript.language or "unknown"),
        "duration": transcript.duration,
        "text": transcript.text,
        "segments": [_segment(index, each, request) for index, each in enumerate(transcript.segments)],
        "usage": {"type": "duration", "seconds": math.ceil(transcript.duration)},
        "notices": warnings_of(transcript),
    }
    words = (word for each in transcript.segments for word in each.words)
    timed = [{"word": word.text, "start": word.start, "end": word.end} for word in words]
    return body | {"words": timed} if request.word_times else body


def diarized(transcript: Transcript, request: Request) -> dict[str, Any]:
    return {
        "task": request.task or "transcribe",
        "duration": transcript.duration,
        "text": transcript.text,
        "segments": [diarized_segment(index, each) for index, each in enumerate(transcript.segments)],
        "usage": {"type": "duration", "seconds": math.ceil(transcript.duration)},
        "notices": warnings_of(transcript),
    }


def diarized_segment(index: int, segment: Segment) -> dict[str, Any]:
    return {
        "type": "transcript.text.segment",
        "id": f"seg_{index}",
        "start": segment.start,
        "end": segment.end,
        "text": segment.text,
        "speaker": segment.speaker,
    }


def _segment(index: int, segment: Segment, request: Request) -> dict[str, Any]:
    content = segment.text.encode()
    fields = {
        "id": index,
        "seek": round(100 * segment.start),  # in frames of 10 ms
        "start": segment.start,
        "end": segment.end,
        "text": request.separator(segment.language) + segment.text,
        "tokens": [token.id for token in segment.tokens],
        "temperature": 0.0,
        "avg_logprob": round(math.log(max(segment.confidence, 1e-9)), 4) if segment.confidence is not None else 0.0,
        "compression_ratio": round(len(content) / len(zlib.compress(content)), 4),
        "no_speech_prob": 0.0,  # text over what is not speech has been dropped already
        "language": segment.language,
    }
    return fields | {"speaker": segment.speaker} if segment.speaker else fields
