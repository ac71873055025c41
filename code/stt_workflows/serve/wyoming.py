"""The Wyoming protocol, for Home Assistant. An event is a line of JSON, then perhaps more JSON, then a payload."""

import asyncio
import contextlib
import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from stt_workflows.audio.raw_audio import RawAudio
from stt_workflows.audio.samples import RATE
from stt_workflows.errors import InputError, suggest
from stt_workflows.hearing.keywords import LONGEST_KEYWORD, MOST_KEYWORDS
from stt_workflows.loading.family import Family
from stt_workflows.model.folder import Model
from stt_workflows.records import first_problem
from stt_workflows.serve.live import MOST_MESSAGE_BYTES, LiveAudio
from stt_workflows.serve.service import (
    STALLED_S,
    RefusalError,
    Service,
    check_json_size,
    clients_mistakes,
    notice_fields,
)
from stt_workflows.transcript.languages import language_code
from stt_workflows.transcript.records import Caption
from stt_workflows.version import __version__
from stt_workflows.writers.spacing import joined_text

_MOST_DATA_BYTES = 2**20
_MOST_CONNECTIONS = 64
_IDLE_S = 120  # Home Assistant opens a connection for each utterance
_DRAIN_S = 10
_CODECS = {1: "pcm_u8", 2: "pcm_s16le", 3: "pcm_s24le", 4: "pcm_s32le"}
_DATA = TypeAdapter(dict[str, Any])


class _Header(BaseModel):
    type: str
    data: dict[str, Any] | None = None
    data_length: int | None = Field(None, ge=0, le=_MOST_DATA_BYTES)
    payload_length: int | None = Field(None, ge=0, le=MOST_MESSAGE_BYTES)


class _Transcribe(BaseModel):
    language: str | None = None
    transcript_names: list[str] | None = None
    transcript_terms: list[str] | None = None


class _Format(BaseModel):
    rate: int
    width: int = Field(ge=1, le=4)
    channels: int


def offered_languages(package: Model, named: Sequence[str]) -> list[str]:
    """Home Assistant offers the server for just these, so it must not claim one that the model does not know."""
    accepted = Family.of(package).languages(package)
    codes = [language_code(tag) for tag in named]
    for code in codes:
        if accepted and code not in accepted:
            raise InputError(f'--wyoming-language: the model has no language "{code}". {suggest(code, accepted)}')
    offered = codes or list(Family.of(package).trained_languages(package))
    if not offered:
        raise InputError(
            f"{package.folder}: the package does not say which language it knows, and Wyoming's clients need that. "
            "Name it, as in --wyoming-language de."
        )
    return offered


class WyomingServer:
    def __init__(self, service: Service, languages: Sequence[str]) -> None:
        self._service = service
        self._info = _info(service, languages)
        self._connections: set[asyncio.Task[Any]] = set()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task is not None
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            if len(self._connections) < _MOST_CONNECTIONS:
                self._connections.add(task)
                task.add_done_callback(self._connections.remove)
                await _Connection(self._service, self._info, reader, writer).run()

    def hang_up(self) -> None:
        for task in list(self._connections):
            task.cancel()


class _Connection:
    def __init__(
        self, service: Service, info: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._service = service
        self._info = info
        self._reader = reader
        self._writer = writer

    async def run(self) -> None:
        asked = _Transcribe()
        try:
            while True:
                kind, data, payload = await self._read()
                if kind == "transcribe":
                    asked = _Transcribe.model_validate(data)
                elif kind in ("audio-start", "audio-chunk", "audio-stop"):
                    with self._service.live_session():
                        await self._write("transcript", await self._transcript(asked, kind, data, payload))
                    asked = _Transcribe()
        except ValidationError as error:
            await self._write("error", {"text": f"Not a Wyoming event, {first_problem(error)}.", "code": "400"})
        except RefusalError as refusal:
            await self._write("error", {"text": str(refusal), "code": str(refusal.status)})
        # Home Assistant passes over an error, and reads on until the stream ends.
        self._writer.write_eof()
        # Closing on unread audio would reset the connection, and lose the error.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_S):
                while await self._reader.read(2**16):
                    pass

    async def _transcript(self, asked: _Transcribe, kind: str, data: dict[str, Any], payload: bytes) -> dict[str, Any]:
        """The audio is read as it comes, so little is left to do when it stops."""
        live = LiveAudio(self._service, gives_updates=False)
        audio = RawAudio()
        captions = list[Caption]()
        hints = [*(asked.transcript_names or ()), *(asked.transcript_terms or ())]
        terms = [each for each in hints if len(each) <= LONGEST_KEYWORD][:MOST_KEYWORDS]  # no hint may cost the command
        await live.use(
            {"language": asked.language, "keywords": terms if self._service.recogniser.takes_keywords else []}
        )
        while kind != "audio-stop":
            if kind == "audio-chunk":
                given = _Format.model_validate(data)
                with clients_mistakes():
                    form = (_CODECS[given.width], given.rate, given.channels)
                    audio = audio if audio.form == form else RawAudio(*form)
                async for found in live.take(audio, payload):
                    captions += found
                if live.listener.endpointer.received > 60 * RATE * self._service.limits.audio_minutes:
                    raise self._service.limits.overlong()
            kind, data, payload = await self._read()
        captions += await live.flush()
        if any(each.flag == "dropped" for each in captions):
            raise RefusalError(429, "Some of the speech was left out, since the server is too busy. Try again.")
        finals = [each for each in captions if each.text]
        reply: dict[str, Any] = {"text": joined_text(finals, live.listener.request)}
        if finals and finals[0].language:
            reply["language"] = finals[0].language
        notices = live.take_notices()
        if notices:
            reply["notices"] = [notice_fields(notice) for notice in notices]
        return reply

    async def _read(self) -> tuple[str, dict[str, Any], bytes]:
        """A question is answered whenever it comes."""
        kind, data, payload = await self._next_event()
        if kind == "describe":
            await self._write("info", self._info)
        elif kind == "ping":
            await self._write("pong", {"text": data.get("text")})
        return kind, data, payload

    async def _next_event(self) -> tuple[str, dict[str, Any], bytes]:
        try:
            async with asyncio.timeout(_IDLE_S):
                header = _Header.model_validate_json(await self._reader.readuntil())
                more = await self._reader.readexactly(header.data_length or 0)
                check_json_size(more)
                payload = await self._reader.readexactly(header.payload_length or 0)
        except TimeoutError:
            raise RefusalError(408, f"Nothing came for {_IDLE_S} s, so the connection ends.") from None
        except asyncio.LimitOverrunError:
            raise RefusalError(400, "An event's first line is over the limit of 64 KiB.") from None
        return header.type, (header.data or {}) | _DATA.validate_json(more or b"{}"), payload

    async def _write(self, kind: str, data: dict[str, Any]) -> None:
        content = json.dumps(data).encode()
        self._writer.write(json.dumps({"type": kind, "data_length": len(content)}).encode() + b"\n" + content)
        async with asyncio.timeout(STALLED_S):
            await self._writer.drain()


def _info(service: Service, languages: Sequence[str]) -> dict[str, Any]:
    source = service.recogniser.model.manifest.source

    def artifact(name: str, by: str, url: str, version: str | None) -> dict[str, Any]:
        about = {"name": name, "description": name, "installed": True, "version": version}
        return about | {"attribution": {"name": by, "url": url}}

    link = f"https://huggingface.co/{source.name}" if source.revision else ""
    served = artifact(service.name, source.name, link, source.revision) | {"languages": languages}
    return {"asr": [artifact("stt-workflows", "stt-workflows", "", __version__) | {"models": [served]}]}
