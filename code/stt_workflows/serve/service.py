"""What all protocols share: the model, the key, the limits, and the taking of turns."""

import asyncio
import functools
import hmac
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from stt_workflows.audio.media_file import opened
from stt_workflows.audio.reading import stream_audio
from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.errors import InputError
from stt_workflows.files import MIB
from stt_workflows.hearing.request import Options
from stt_workflows.loading.loaded_model import Recogniser
from stt_workflows.serve.health import Health
from stt_workflows.serve.turns import Caller, Turns
from stt_workflows.transcribing.transcription import Transcription
from stt_workflows.transcript.notices import Notice, Notices
from stt_workflows.transcript.records import Segment, Transcript

HasLeft = Callable[[], Awaitable[bool]]

MAX_PROMPT_CHARACTERS = 4000
CLIENT_LEFT = 499
STALLED_S = 60
OUR_FAULT = "The server failed, through no fault of this request. Its log has the cause."
_MOST_IN_A_HEADER = 50
_MOST_VALUES = 50_000


def warnings_of(transcript: Transcript) -> list[dict[str, Any]]:
    return [notice_fields(notice) for notice in transcript.notices if notice.is_warning]


def notice_fields(notice: Notice) -> dict[str, Any]:
    return asdict(notice) | {"message": str(notice)}


def warnings_in_a_line(transcript: Transcript) -> str:
    """As JSON in ASCII, and short enough for a header. Empty if there are none."""
    brief = [{key: each[key] for key in ("start", "end", "kind")} for each in warnings_of(transcript)]
    return json.dumps(brief[:_MOST_IN_A_HEADER]) if brief else ""


class RefusalError(Exception):
    """A request that is not served, with the HTTP status that says why."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def check_json_size(content: bytes, end: int | None = None) -> None:
    """Each value would be an object in memory, many times the size of its text."""
    if sum(content.count(mark, 0, end) for mark in b",[{") > _MOST_VALUES:
        raise RefusalError(400, f"The JSON has over {_MOST_VALUES:,} values. Give audio as one string, in base64.")


@contextmanager
def clients_mistakes() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise RefusalError(400, str(error)) from None


@dataclass(frozen=True)
class Work:
    transcription: Transcription
    declared_s: float | None
    tracks: list[str]
    """The labels of the file's audio tracks."""
    track: int
    """The one that is transcribed, from 1."""

    @classmethod
    def of(cls, transcription: Transcription, file: BinaryIO, track: int | None) -> "Work":
        with opened(file, track) as media:
            return cls(transcription, media.duration_s, media.track_labels(), media.track_number)


@dataclass(frozen=True)
class Limits:
    upload_mib: int
    audio_minutes: int
    queue: int
    sessions: int = 4

    @property
    def upload_bytes(self) -> int:
        return self.upload_mib * MIB

    def oversize(self) -> RefusalError:
        return RefusalError(413, f"The upload is over the limit of {self.upload_mib} MiB. Compress or split the audio.")

    def overlong(self) -> RefusalError:
        return RefusalError(413, f"The audio is over the limit of {self.audio_minutes} minutes. Split it.")


class Service:
    def __init__(self, recogniser: Recogniser, name: str, limits: Limits, api_key: str | None) -> None:
        self.recogniser = recogniser
        self.name = name
        self.limits = limits
        self._api_key = api_key
        self.turns = Turns()
        self.stopping = asyncio.Event()
        self.health = Health(recogniser, self.turns)
        self._accepted = 0
        self._in_work: list[Transcription] = []
        self._sessions = 0
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.requests = Counter(
            "stt_requests", "Requests for a transcript", ["protocol", "status"], registry=self.registry
        )
        self.audio_s = Counter("stt_audio_seconds", "Live audio and finished uploads", registry=self.registry)
        self.dropped_s = Counter("stt_dropped_seconds", "Live speech that was left out", registry=self.registry)
        self.untranscribed_s = Counter(
            "stt_untranscribed_seconds", "Live speech that was heard, but got no text", registry=self.registry
        )
        buckets = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
        self._request_s = Histogram(
            "stt_request_seconds", "From acceptance to answer", buckets=buckets, registry=self.registry
        )
        Gauge("stt_requests_in_progress", "Accepted and not yet answered", registry=self.registry).set_function(
            lambda: self._accepted
        )

        Gauge("stt_live_sessions", "Live sessions that are open", registry=self.registry).set_function(
            lambda: self._sessions
        )

    async def end_of_sessions(self) -> None:
        """They get some time to end, once `stopping` is set."""
        for _ in range(10 * STALLED_S):
            if not self._sessions:
                return
            await asyncio.sleep(0.1)

    @contextmanager
    def live_session(self) -> Iterator[None]:
        if self.stopping.is_set():
            raise RefusalError(503, "The server is stopping.")
        if self._sessions >= self.limits.sessions:
            raise RefusalError(429, f"The server already has {self.limits.sessions} live sessions. Try again later.")
        self._count_sessions(+1)
        try:
            yield
        finally:
            self._count_sessions(-1)

    def _count_sessions(self, change: int) -> None:
        """A caption waits for an upload's step, so those are short while anyone is talking."""
        self._sessions += change
        self.recogniser.batch_size = 1 if self._sessions else self.recogniser.model.manifest.batch_size

    @property
    def has_key(self) -> bool:
        return bool(self._api_key)

    def check_key(self, authorization: str | None) -> None:
        scheme, _, key = (authorization or "").partition(" ")
        if self._api_key and not (
            scheme.lower() == "bearer" and hmac.compare_digest(key.strip().encode(), self._api_key.encode())
        ):
            raise RefusalError(401, 'The API key is missing or wrong. Send it as "Authorization: Bearer KEY".')

    @contextmanager
    def admission(self) -> Iterator[None]:
        if self._accepted >= self.limits.queue:
            raise RefusalError(429, f"The server already has {self.limits.queue} requests in work. Try again shortly.")
        self._accepted += 1
        started = time.perf_counter()
        try:
            yield
        finally:
            self._accepted -= 1
            self._request_s.observe(time.perf_counter() - started)

    @contextmanager
    def own_faults(self) -> Iterator[None]:
        """Whatever is raised here, but for a refusal, is ours. Its message may hold a path, so only the log gets it."""
        try:
            yield
        except RefusalError:
            raise
        except Exception as error:
            self.health.note_fault(error)
            raise RefusalError(500, OUR_FAULT) from None

    async def start(self, file: BinaryIO, options: Options, track: int | None = None) -> Work:
        """Checks what can be checked at once, without waiting for a turn."""
        notices = Notices("An upload", is_quiet=True)  # the reply carries them, and a client must not fill the log
        options = self.accepted(options, notices)
        with self.own_faults(), clients_mistakes():
            blocks = self._limited(file, track, notices)
            transcription = await asyncio.to_thread(self.recogniser.stream_samples, blocks, notices, **options)
            work = await asyncio.to_thread(Work.of, transcription, file, track)
        if (work.declared_s or 0) > 60 * self.limits.audio_minutes:
            raise self.limits.overlong()
        return work

    def accepted(self, options: Options, notices: Notices) -> Options:
        """Many clients send a prompt with every request, so a model that takes none only says so."""
        if len(options.get("prompt") or "") > MAX_PROMPT_CHARACTERS:
            raise RefusalError(400, f"The prompt is over the limit of {MAX_PROMPT_CHARACTERS} characters.")
        if self.recogniser.takes_prompt or not options.get("prompt"):
            return options
        notices.add(Notice(0, 0, "prompt_unused"))
        return options | {"prompt": None}

    async def segments(self, transcription: Transcription, has_left: HasLeft | None) -> AsyncIterator[list[Segment]]:
        """Those of each step. Nothing more is done once the client has left, or the caller stops asking."""
        caller = Caller()
        self._in_work.append(transcription)
        try:
            while not transcription.is_finished:
                if has_left and await has_left():
                    raise RefusalError(CLIENT_LEFT, "The client has left.")
                with self.own_faults():
                    found = await self.turns.take(caller, functools.partial(self._step, transcription))
                yield found
        finally:
            self._in_work.remove(transcription)
        self.audio_s.inc(transcription.seconds_read)

    async def transcribe(
        self, file: BinaryIO, options: Options, has_left: HasLeft | None = None, track: int | None = None
    ) -> Transcript:
        return await self.finish(await self.start(file, options, track), has_left)

    async def finish(self, work: Work, has_left: HasLeft | None) -> Transcript:
        async for _ in self.segments(work.transcription, has_left):
            pass
        return work.transcription.finish()

    def _step(self, transcription: Transcription) -> list[Segment]:
        """On the model's thread. Short uploads that are waiting are heard along with it."""
        others = [other for other in list(self._in_work) if other is not transcription and not other.is_finished]
        return transcription.step(others)

    def _limited(self, file: BinaryIO, track: int | None, notices: Notices) -> Iterator[Samples]:
        """A header may lie about the length, or have none."""
        left = 60 * self.limits.audio_minutes * RATE
        with clients_mistakes():
            for block in stream_audio(file, notices, track=track):
                left = left - len(block)
                if left < 0:
                    raise self.limits.overlong()
                yield block
