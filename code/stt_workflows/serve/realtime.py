"""OpenAI's Realtime API, for transcription. A turn is an item, and each final caption in it one delta."""

import asyncio
import base64
import contextlib
import uuid
from dataclasses import dataclass, field
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ValidationError

from stt_workflows.audio.samples import RATE
from stt_workflows.hearing.request import Request
from stt_workflows.records import first_problem
from stt_workflows.serve import openai_replies as replies
from stt_workflows.serve.inbox import Inbox
from stt_workflows.serve.live import LiveAudio
from stt_workflows.serve.realtime_settings import Settings
from stt_workflows.serve.service import (
    STALLED_S,
    RefusalError,
    Service,
    check_json_size,
    clients_mistakes,
    notice_fields,
)
from stt_workflows.transcript.notices import Notice
from stt_workflows.transcript.records import Caption
from stt_workflows.writers.spacing import joined_text, space_between

_TRANSCRIPTION = "conversation.item.input_audio_transcription"
_SHORTEST_COMMIT = RATE // 10
_LAST_MESSAGES_S = 0.05  # when the server stops, those on their way from the socket get this long to arrive
_POLICY_VIOLATION = 1008
_INTERNAL_ERROR = 1011
_SERVICE_RESTART = 1012


def router(service: Service) -> APIRouter:
    routes = APIRouter()

    @routes.websocket("/v1/realtime")
    async def realtime(socket: WebSocket) -> None:
        await socket.accept("realtime" if "realtime" in socket.scope["subprotocols"] else None)
        with contextlib.suppress(WebSocketDisconnect, TimeoutError):
            await _Session(service, socket).run()

    return routes


def _new_id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex[:24]}"


class _Event(BaseModel):
    type: str
    event_id: str | None = None
    audio: str | None = None
    session: Any = None


@dataclass
class _Item:
    start: int
    """In samples, from the session's first."""
    speech_start: int
    """Where the client commits, silence may lie between the two."""
    id: str = field(default_factory=lambda: _new_id("item"))
    finals: list[Caption] = field(default_factory=list)
    sent: int = 0
    is_announced: bool = False


class _Session:
    def __init__(self, service: Service, socket: WebSocket) -> None:
        self._service = service
        self._socket = socket
        self._id = _new_id("sess")
        self._wants_captions = socket.query_params.get("captions") in ("1", "true")
        self._inbox = Inbox(socket)
        self._live = LiveAudio(service, self._wants_captions)
        self._settings = Settings.for_model(socket.query_params.get("model"))
        self._audio = self._settings.raw_audio()
        self._endpointer = self._live.listener.endpointer
        self._item: _Item | None = None
        self._last_item: str | None = None
        self._buffer_from = 0

    @property
    def _request(self) -> Request:
        return self._live.listener.request

    async def run(self) -> None:
        """Ends when the client leaves or the server closes the session. Silence alone never ends it."""
        reading = asyncio.create_task(self._inbox.fill())
        answering = asyncio.create_task(self._answer_events())
        stopping = asyncio.create_task(self._close_inbox_on_stop())
        try:
            done, _ = await asyncio.wait([reading, answering], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
        finally:
            for task in (reading, answering, stopping):
                task.cancel()

    async def _close_inbox_on_stop(self) -> None:
        await self._service.stopping.wait()
        await asyncio.sleep(_LAST_MESSAGES_S)
        await self._inbox.close()

    async def _answer_events(self) -> None:
        await self._send_settings("session.created")
        while True:
            event = None
            try:
                event = await self._receive()
                if not event:
                    return await self._end()
                await self._handle(event)
            except RefusalError as refusal:
                error = replies.error_body(refusal.status, str(refusal))["error"]
                await self._send("error", error=error | {"code": refusal.code, "event_id": event and event.event_id})
                if refusal.status != 400:
                    return await self._socket.close(_INTERNAL_ERROR if refusal.status == 500 else _POLICY_VIOLATION)

    async def _end(self) -> None:
        """The server is stopping, and what has been said still gets its text."""
        if self._item:
            await self._commit()
        await self._socket.close(_SERVICE_RESTART)

    async def _receive(self) -> _Event | None:
        """None once the server is stopping, and no message waits."""
        content = await self._inbox.take()
        if content is None:
            return None
        check_json_size(content)
        try:
            return _Event.model_validate_json(content)
        except ValidationError as error:
            raise RefusalError(400, f"Not an event in JSON, {first_problem(error)}.", "invalid_event") from None

    async def _handle(self, event: _Event) -> None:
        match event.type:
            case "session.update":
                await self._update(event.session)
            case "input_audio_buffer.append":
                await self._append(event.audio)
            case "input_audio_buffer.commit":
                await self._commit()
            case "input_audio_buffer.clear":
                self._live.listener.discard()
                self._live.take_notices()
                self._item = None
                self._buffer_from = self._endpointer.received
                await self._send("input_audio_buffer.cleared")
            case other:
                known = "session.update, and input_audio_buffer.append, .commit and .clear"
                raise RefusalError(400, f'This server only transcribes. It takes {known}, not "{other[:80]}".')

    async def _update(self, change: object) -> None:
        try:
            settings = self._settings.updated(change)
        except ValidationError as error:
            raise RefusalError(400, f"The session is unchanged: {first_problem(error, 'session')}.") from None
        with clients_mistakes():
            audio = settings.raw_audio()
        await self._live.use(settings.options)
        self._settings = settings
        if audio.form != self._audio.form:
            self._audio = audio
        self._endpointer.shorten_pause(settings.pause_s)
        await self._send_settings("session.updated")

    async def _append(self, encoded: str | None) -> None:
        try:
            content = base64.b64decode(encoded, validate=True)  # type: ignore[arg-type]
        except (ValueError, TypeError):
            raise RefusalError(400, '"audio" should hold the samples in base64.') from None
        async for captions in self._live.take(self._audio, content):
            await self._gather(captions)
            pause_s = self._settings.pause_s
            item = self._item
            if item and self._endpointer.received - item.speech_start > 60 * RATE * self._service.limits.audio_minutes:
                raise self._service.limits.overlong()
            if item and pause_s and self._endpointer.quiet_s >= pause_s:
                await self._close(item)
            elif item and pause_s:
                await self._send_deltas(item)

    async def _commit(self) -> None:
        if not self._item and self._endpointer.received - self._buffer_from < _SHORTEST_COMMIT:
            raise RefusalError(400, "The buffer holds under 100 ms of audio.", "input_audio_buffer_commit_empty")
        await self._gather(await self._live.flush())
        await self._close(self._item or _Item(self._buffer_from, self._buffer_from), is_detected=False)

    async def _gather(self, captions: list[Caption]) -> None:
        """A turn begins with speech that the detector is sure of."""
        speech = self._endpointer.speech
        if not self._item and (captions or (speech and self._endpointer.open_chunk().speech_s())):
            start = speech.start if speech else 0
            if captions:
                start = round(captions[0].start * RATE)
            self._item = _Item(start if self._settings.pause_s else self._buffer_from, start)
        if self._item and self._settings.pause_s and not self._item.is_announced:
            self._item.is_announced = True
            start_ms = max(0, 1000 * self._item.start // RATE - 300)
            await self._send("input_audio_buffer.speech_started", item_id=self._item.id, audio_start_ms=start_ms)
        for caption in captions:
            assert self._item is not None
            if caption.final and caption.text:
                self._item.finals.append(caption)
            if self._wants_captions:
                await self._send(
                    "caption", text=caption.text, start=caption.start, end=caption.end, final=caption.final
                )

    async def _close(self, item: _Item, is_detected: bool = True) -> None:
        end = self._endpointer.received
        before = self._last_item
        self._item = None
        self._last_item = item.id
        self._buffer_from = end
        if is_detected:
            await self._send("input_audio_buffer.speech_stopped", item_id=item.id, audio_end_ms=1000 * end // RATE)
        await self._send("input_audio_buffer.committed", item_id=item.id, previous_item_id=before)
        message = {"id": item.id, "object": "realtime.item", "type": "message", "role": "user", "status": "completed"}
        await self._send("conversation.item.added", previous_item_id=before, item=message | _content(None))
        await self._send_deltas(item)
        text = joined_text(item.finals, self._request)
        notices = self._live.take_notices()
        dropped = [notice for notice in notices if notice.kind == "dropped"]
        if dropped:
            await self._send_failure(item, dropped)
        else:
            await self._send_transcript(item, text, (end - item.start) / RATE, notices)
        await self._send("conversation.item.done", previous_item_id=before, item=message | _content(text))

    async def _send_transcript(self, item: _Item, text: str, duration_s: float, notices: list[Notice]) -> None:
        spoken = dict.fromkeys(each.language for each in item.finals)
        await self._send(
            f"{_TRANSCRIPTION}.completed",
            item_id=item.id,
            content_index=0,
            transcript=text,
            languages=[{"code": code} for code in spoken if code],
            usage={"type": "duration", "seconds": duration_s},
            notices=[notice_fields(notice) for notice in notices],
            **self._logprobs(item.finals),
        )

    async def _send_failure(self, item: _Item, dropped: list[Notice]) -> None:
        """Only this turn has failed. After an event of the type "error", clients would end the whole session."""
        spans = ", ".join(f"{each.start:.1f} to {each.end:.1f} s" for each in dropped)
        message = f"The speech from {spans} was left out: the server is too busy."
        error = {"type": "server_error", "code": "audio_dropped", "message": message}
        await self._send(f"{_TRANSCRIPTION}.failed", item_id=item.id, content_index=0, error=error)

    async def _send_deltas(self, item: _Item) -> None:
        for index in range(item.sent, len(item.finals)):
            caption = item.finals[index]
            before = item.finals[index - 1] if index > 0 else None
            delta = space_between(before, caption, self._request) + caption.text
            more = self._logprobs([caption])
            await self._send(f"{_TRANSCRIPTION}.delta", item_id=item.id, content_index=0, delta=delta, **more)
        item.sent = len(item.finals)

    def _logprobs(self, finals: list[Caption]) -> dict[str, Any]:
        return {"logprobs": replies.logprobs(finals)} if self._settings.include else {}

    async def _send_settings(self, kind: str) -> None:
        names = {"id": self._id, "object": "realtime.transcription_session"}
        await self._send(kind, session=names | self._settings.in_effect(self._service.name, self._request.prompt))

    async def _send(self, kind: str, **fields: Any) -> None:
        async with asyncio.timeout(STALLED_S):
            await self._socket.send_json({"type": kind, "event_id": _new_id("event"), **fields})


def _content(transcript: str | None) -> dict[str, Any]:
    return {"content": [{"type": "input_audio", "transcript": transcript}]}
