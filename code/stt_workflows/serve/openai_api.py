"""The routes of OpenAI's audio API, and the fields of its form."""

import itertools
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.datastructures import FormData, UploadFile

from stt_workflows.audio.folders import AUDIO_SUFFIXES
from stt_workflows.hearing.keywords import MOST_KEYWORDS, keywords_in
from stt_workflows.hearing.request import Options
from stt_workflows.loading.family import Family
from stt_workflows.serve import openai_replies as replies
from stt_workflows.serve.service import HasLeft, RefusalError, Service, Work, clients_mistakes, warnings_in_a_line
from stt_workflows.transcript.records import Transcript
from stt_workflows.transcript.speakers import Speakers, checked_speakers
from stt_workflows.writers.formats import renderer_for
from stt_workflows.writers.spacing import space_between

_FORMATS = ("json", "text", "srt", "vtt", "verbose_json", "diarized_json")
_STREAMED_FORMATS = ("json", "text", "diarized_json")


@dataclass(frozen=True)
class _Extras:
    """What a reply in JSON holds besides its text."""

    languages: bool
    logprobs: bool
    details: bool
    """For a stream: progress, times, and the files that `transcribe` would write."""

    def whole(self, transcript: Transcript) -> dict[str, Any]:
        files = {form: renderer_for(form).whole(transcript) for form in ("txt", "srt", "vtt") if self.details}
        return replies.plain(transcript, self.languages or self.details, self.logprobs) | files


def router(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/v1")
    model: dict[str, Any] = {"id": service.name, "object": "model", "created": 0, "owned_by": "stt-workflows"}
    model["max_upload_mib"] = service.limits.upload_mib
    model["audio_suffixes"] = sorted(AUDIO_SUFFIXES)
    model["labels_speakers"] = service.recogniser.load_speaker_encoder is not None
    model["languages"] = list(Family.of(service.recogniser.model).languages(service.recogniser.model))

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
    try:
        form = await request.form(max_files=1, max_fields=32 + MOST_KEYWORDS)
    except (ValueError, LookupError):  # a broken boundary, or an unknown charset
        raise RefusalError(400, "The body is not valid multipart/form-data.") from None
    is_streaming = False
    try:
        upload = form.get("file")
        if not isinstance(upload, UploadFile):
            raise RefusalError(
                400, 'Send the audio itself as the multipart field "file". Paths and URLs are not opened.'
            )
        shape = _text(form, "response_format") or "json"
        options = _options(form, shape, task)
        extras = _extras(service, form, shape)
        if _is_on(form, "stream") and shape not in _STREAMED_FORMATS:
            raise RefusalError(
                400, f"{shape} cannot be streamed. Ask for json, text or diarized_json, or leave out stream."
            )
        work = await service.start(upload.file, options, _track(form))
        is_streaming = _is_on(form, "stream")
        if is_streaming:
            events = _events(service, work, extras, request.is_disconnected, form)
            return StreamingResponse(events, media_type="text/event-stream")
        transcript = await service.finish(work, request.is_disconnected)
    finally:
        if not is_streaming:
            await form.close()
    if shape == "verbose_json":
        return JSONResponse(replies.verbose(transcript, work.transcription.request))
    if shape == "diarized_json":
        return JSONResponse(replies.diarized(transcript, work.transcription.request))
    if shape == "json":
        return JSONResponse(extras.whole(transcript))
    line = warnings_in_a_line(transcript)
    headers = {"X-Transcript-Notices": line} if line else None
    if shape == "text" and not options["speakers"]:
        text = transcript.text + "\n"
    else:
        text = renderer_for("txt" if shape == "text" else shape).whole(transcript)
    return PlainTextResponse(text, headers=headers, media_type="text/vtt" if shape == "vtt" else None)


def _is_on(form: FormData, name: str) -> bool:
    return (_text(form, name) or "").lower() in ("true", "1")


def _extras(service: Service, form: FormData, shape: str) -> _Extras:
    included = set(filter(None, _texts(form, "include")))
    if included - {"logprobs"} or (included and shape != "json"):
        raise RefusalError(400, 'include takes "logprobs", and needs the response_format json.')
    if included and not service.recogniser.gives_logits:
        raise RefusalError(400, "This package gives no logprobs, since its library does the search.")
    return _Extras(bool(_texts(form, "languages")), bool(included), _is_on(form, "details"))


def _texts(form: FormData, name: str) -> list[str]:
    return [str(each) for key in (f"{name}[]", name) for each in form.getlist(key)]


def _text(form: FormData, name: str) -> str | None:
    value = form.get(name)
    return value if isinstance(value, str) and value else None


def _track(form: FormData) -> int | None:
    text = _text(form, "track")
    if text and not (text.isdecimal() and len(text) < 4):
        raise RefusalError(400, "track should be the number of an audio track, from 1.")
    return int(text) if text else None


def _keywords(form: FormData) -> list[str]:
    """Each field of a list is one keyword, whatever it holds. A lone field without brackets is a whole file of them."""
    fields = _texts(form, "keywords")
    if len(fields) == 1 and "keywords[]" not in form:
        return keywords_in(fields[0])
    return fields


def _speakers(form: FormData, shape: str) -> Speakers | None:
    if _texts(form, "known_speaker_names") or _texts(form, "known_speaker_references"):
        raise RefusalError(400, "This server does not recognise known speakers. Leave them out, to get A, B and so on.")
    with clients_mistakes():
        speakers = checked_speakers(_text(form, "speakers"))
    if speakers and shape == "json":
        raise RefusalError(400, "json has no place for speakers. Ask for the response_format diarized_json.")
    return speakers or ("auto" if shape == "diarized_json" else None)


def _options(form: FormData, shape: str, task: str) -> Options:
    if shape not in _FORMATS:
        raise RefusalError(400, f'There is no response_format "{shape}". Choose from: {", ".join(_FORMATS)}.')
    granularities = set(_texts(form, "timestamp_granularities"))
    if granularities - {"word", "segment"} or (granularities and shape in _STREAMED_FORMATS):
        raise RefusalError(
            400, 'timestamp_granularities takes "word" and "segment", and needs verbose_json, srt or vtt.'
        )
    return {
        "language": ",".join(_texts(form, "language") + _texts(form, "languages")),
        "keywords": _keywords(form),
        "prompt": _text(form, "prompt"),
        "task": task,
        "timestamps": shape not in ("json", "text") or _is_on(form, "details"),
        "word_times": "word" in granularities,
        "speakers": _speakers(form, shape),
    }


async def _events(
    service: Service, work: Work, extras: _Extras, has_left: HasLeft, form: FormData
) -> AsyncIterator[str]:
    def event(content: dict[str, Any]) -> str:
        return f"data: {json.dumps(content)}\n\n"

    transcription = work.transcription
    last = None
    numbers = itertools.count()
    try:
        async for segments in service.segments(transcription, has_left):
            for segment in segments:
                delta: dict[str, Any] = {"delta": space_between(last, segment, transcription.request) + segment.text}
                delta |= {"logprobs": replies.logprobs([segment])} if extras.logprobs else {}
                delta |= {"start": segment.start, "end": segment.end} if extras.details else {}
                if segment.speaker:
                    labelled = replies.diarized_segment(next(numbers), segment)
                    yield event({"type": "transcript.text.delta", "segment_id": labelled["id"]} | delta)
                    yield event(labelled)
                else:
                    yield event({"type": "transcript.text.delta"} | delta)
                last = segment
            if extras.details:
                yield event({"type": "progress", "read": transcription.seconds_read, "duration": work.declared_s})
        done: dict[str, Any] = {"type": "transcript.text.done"} | extras.whole(transcription.finish())
        if extras.details:
            done |= {"tracks": work.tracks, "track": work.track}
        yield event(done)
    except RefusalError as refusal:  # the status has gone out already
        yield event(replies.error_body(refusal.status, str(refusal)))
    finally:
        await form.close()
