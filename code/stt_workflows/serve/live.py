"""What both live protocols share: a listener whose steps take their turns with all other requests."""

import asyncio
import logging
from collections.abc import AsyncIterator

from stt_workflows.audio.raw_audio import RawAudio
from stt_workflows.audio.samples import RATE
from stt_workflows.hearing.request import Options, Request
from stt_workflows.live.listener import Listener
from stt_workflows.serve.service import Service, clients_mistakes
from stt_workflows.serve.turns import Caller
from stt_workflows.transcript.notices import Notice, Notices
from stt_workflows.transcript.records import Caption

MOST_MESSAGE_BYTES = 16 * 2**20
_BYTES_DECODED_AT_ONCE = 2**17  # over two seconds of OpenAI's PCM, so a live source's message is taken whole
# Longer than `listen` allows, since a late turn is better than a failed one: that ends a session of openai-agents.
_MOST_BEHIND_S = 60
_MOST_WAITING_NOTICES = 200

log = logging.getLogger(__name__)


class LiveAudio:
    """The audio of one session, with its captions and notices."""

    def __init__(self, service: Service, gives_updates: bool) -> None:
        self._service = service
        self._caller = Caller()
        self._notices: list[Notice] = []
        self._logged_kinds: set[str] = set()
        self.listener = Listener(service.recogniser, Request(), gives_updates, self._record, _MOST_BEHIND_S)

    async def use(self, options: Options) -> None:
        with clients_mistakes():
            request = Request.of(self._service.accepted(options, Notices(is_quiet=True)))
            await asyncio.to_thread(self.listener.use, request)

    async def take(self, audio: RawAudio, content: bytes) -> AsyncIterator[list[Caption]]:
        """Yields the captions after each tenth of a second."""
        for start in range(0, len(content), _BYTES_DECODED_AT_ONCE):
            samples = audio.decode(content[start : start + _BYTES_DECODED_AT_ONCE])
            self._service.audio_s.inc(len(samples) / RATE)
            for _ in self.listener.take(samples):
                yield await self._run_due_steps()

    async def flush(self) -> list[Caption]:
        self.listener.flush()
        return await self._run_due_steps()

    def take_notices(self) -> list[Notice]:
        """The warnings since the last call, for the client."""
        notices = self._notices
        self._notices = []
        return notices

    async def _run_due_steps(self) -> list[Caption]:
        await asyncio.sleep(0)  # a long message of silence has no step that would let others in
        captions = []
        for step in self.listener.due_steps():
            with self._service.own_faults():
                caption = await self._service.turns.take(self._caller, step)
            if caption:
                captions.append(caption)
        return captions

    def _record(self, notice: Notice) -> None:
        if len(self._notices) < _MOST_WAITING_NOTICES or notice.kind == "dropped":
            self._notices.append(notice)
        length_s = notice.end - notice.start
        if notice.kind == "dropped":
            self._service.dropped_s.inc(length_s)
            self._log_once(notice.kind, f"A live session is over {_MOST_BEHIND_S} s behind, so speech is left out.")
        elif notice.kind in ("untranscribed", "invented"):
            self._service.untranscribed_s.inc(length_s)
            self._log_once(notice.kind, f"In a live session, {length_s:.1f} s of what may be speech got no text.")

    def _log_once(self, kind: str, message: str) -> None:
        """A client must not be able to fill the log, and its words do not belong there."""
        if kind not in self._logged_kinds:
            self._logged_kinds.add(kind)
            log.warning("%s The client is told of each case.", message)
