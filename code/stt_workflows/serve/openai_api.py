"""OpenAI's audio API."""

import dataclasses
import json
import math
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.datastructures import FormData, UploadFile

from stt_workflows.runtime.formats import Renderer
from stt_workflows.runtime.keywords import MOST_KEYWORDS, keywords_in
from stt_workflows.runtime.request import Options
from stt_workflows.runtime.transcript import Transcript
from stt_workflows.runtime.transcription import Transcription, space_between
from stt_workflows.serve.service import RefusalError, Service, warnings_in_a_line, warnings_of

_FORMATS = ("json", "text", "srt", "vtt", "verbose_json")
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


def error_body(status: int, message: str) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def router(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/v1")
    model = {"id": service.name, "object": "model", "created": 0, "owned_by": "stt-workflows"}

    @routes.get("/models")
    async def models() -> Response:
        return JSONResponse({"object": "list", "data": [model]})

    @routes.get("/models/{name}")
    async def one_model(name: str) -> Response:
        if name != service.name:
            raise RefusalError(404, f'There is no model "{name}". This server has "{service.name}".')
        return JSONResponse(model)

    @routes.post("/audio/transcriptions")
    async def transcriptions(request: Request) -> Response:
        return await _answer(service, request, "transcribe")

    @routes.post("/audio/translations")
    async def translations(request: Request) -> Response:
        return await _answer(service, request, "translate")

    return routes


async def _answer(service: Service, request: Request, task: str) -> Response:
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise RefusalError(400, 'Send multipart/form-data, with the audio as the field "file".')
    form = await request.form(max_files=1, max_fields=32 + MOST_KEYWORDS)
    is_streaming = False
    try:
        if not isinstance(upload := form.get("file"), UploadFile):
            raise RefusalError(
                400, 'Send the audio itself as the multipart field "file". Paths and URLs are not opened.'
            )
        shape = _text(form, "response_format") or "json"
        options, track = _options(form, shape, task), _track(form)
        if (_text(form, "stream") or "").lower() in ("true", "1"):
            if shape not in ("json", "text"):
                raise RefusalError(400, f"{shape} cannot be streamed. Ask for json or text, or leave out stream.")
            events = _events(service, await service.start(upload.file, options, track), form)
            is_streaming = True
            return StreamingResponse(events, media_type="text/event-stream")
        transcript = await service.transcribe(upload.file, options, request.is_disconnected, track)
    finally:
        if not is_streaming:
            await form.close()
    if shape == "verbose_json":
        return JSONResponse(_verbose(transcript, task, options))
    if shape == "json":
        return JSONResponse(_plain(transcript))
    headers = {"X-Transcript-Notices": line} if (line := warnings_in_a_line(transcript)) else None
    text = transcript.text + "\n" if shape == "text" else Renderer(shape).whole(transcript)
    return PlainTextResponse(text, headers=headers, media_type="text/vtt" if shape == "vtt" else None)


def _plain(transcript: Transcript) -> dict[str, Any]:
    return {"text": transcript.text} | ({"notices": warnings} if (warnings := warnings_of(transcript)) else {})


def _texts(form: FormData, name: str) -> list[str]:
    return [str(each) for key in (f"{name}[]", name) for each in form.getlist(key)]


def _text(form: FormData, name: str) -> str | None:
    value = form.get(name)
    return value if isinstance(value, str) and value else None


def _track(form: FormData) -> int | None:
    if (text := _text(form, "track")) and not (text.isdecimal() and len(text) < 4):
        raise RefusalError(400, "track should be the number of an audio track, from 1.")
    return int(text) if text else None


def _options(form: FormData, shape: str, task: str) -> Options:
    if shape not in _FORMATS:
        raise RefusalError(400, f'There is no response_format "{shape}". Choose from: {", ".join(_FORMATS)}.')
    granularities = set(_texts(form, "timestamp_granularities"))
    if granularities - {"word", "segment"} or (granularities and shape in ("json", "text")):
        raise RefusalError(
            400, 'timestamp_granularities takes "word" and "segment", and needs verbose_json, srt or vtt.'
        )
    return {
        "language": ",".join(_texts(form, "language") + _texts(form, "languages")),
        "keywords": keywords_in("\n".join(_texts(form, "keywords"))),
        "prompt": _text(form, "prompt"),
        "task": task,
        "timestamps": shape not in ("json", "text"),
        "word_times": "word" in granularities,
    }


def _verbose(transcript: Transcript, task: str, options: Options) -> dict[str, Any]:
    segments = [
        {"id": index, "start": each.start, "end": each.end, "text": each.text, "language": each.language}
        | ({"avg_logprob": round(math.log(each.confidence), 4)} if each.confidence else {})
        for index, each in enumerate(transcript.segments)
    ]
    words = [
        {"word": word.text, "start": word.start, "end": word.end} for each in transcript.segments for word in each.words
    ]
    verbose = dataclasses.asdict(transcript) | {"task": task, "segments": segments, "notices": warnings_of(transcript)}
    return verbose | {"words": words} if options["word_times"] else verbose


async def _events(service: Service, transcription: Transcription, form: FormData) -> AsyncIterator[str]:
    def event(content: dict[str, Any]) -> str:
        return f"data: {json.dumps(content)}\n\n"

    last = None
    try:
        async for segments in service.segments(transcription):
            for segment in segments:
                yield event(
                    {
                        "type": "transcript.text.delta",
                        "delta": space_between(last, segment, transcription.request) + segment.text,
                    }
                )
                last = segment
        yield event({"type": "transcript.text.done"} | _plain(transcription.finish()))
    except RefusalError as refusal:  # the status has gone out already
        yield event(error_body(refusal.status, str(refusal)))
    finally:
        await form.close()
