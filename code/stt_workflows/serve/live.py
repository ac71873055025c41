"""What both live protocols share: a listener whose steps take their turns with all other requests."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator

from stt_workflows.data.notices import Notices
from stt_workflows.data.raw_audio import RawAudio
from stt_workflows.data.samples import RATE
from stt_workflows.runtime.listener import Caption, Listener
from stt_workflows.runtime.request import Options, Request
from stt_workflows.serve.service import Service, clients_mistakes
from stt_workflows.serve.turns import Caller

MOST_MESSAGE_BYTES = 16 * 2**20
_DECODED_AT_ONCE = 32_768  # bytes
# Longer than `listen` allows, since a late turn is better than a failed one: that ends a session of openai-agents.
_MOST_BEHIND_S = 60

log = logging.getLogger(__name__)


class LiveAudio:
    """The audio of one session, and its captions."""

    def __init__(self, service: Service, updates: bool) -> None:
        self._service, self._caller = service, Caller()
        self.listener = Listener(service.recogniser, Request(), updates, is_quiet=True, most_behind_s=_MOST_BEHIND_S)
        self._has_dropped = False
        self._idle_since = time.perf_counter()

    async def use(self, options: Options) -> None:
        with clients_mistakes():
            await asyncio.to_thread(
                self.listener.use, Request.of(self._service.accepted(options, Notices(is_quiet=True)))
            )

    async def take(self, audio: RawAudio, content: bytes) -> AsyncIterator[list[Caption]]:
        """The captions after each tenth of a second."""
        self.listener.note_wait(time.perf_counter() - self._idle_since, audio.seconds_in(content))
        for start in range(0, len(content), _DECODED_AT_ONCE):
            samples = audio.decode(content[start : start + _DECODED_AT_ONCE])
            self._service.audio_s.inc(len(samples) / RATE)
            for _ in self.listener.take(samples):
                yield await self._due()
        self._idle_since = time.perf_counter()

    async def flush(self) -> list[Caption]:
        self.listener.flush()
        captions = await self._due()
        self._idle_since = time.perf_counter()
        return captions

    async def _due(self) -> list[Caption]:
        await asyncio.sleep(0)  # a long message of silence has no step that would let others in
        captions: list[Caption] = []
        while self.listener.has_work:
            started = time.perf_counter()
            with self._service.own_faults():
                captions += filter(None, [await self._service.turns.take(self._caller, self.listener.step)])
            self.listener.charge(time.perf_counter() - started)
        for caption in captions:
            if caption.flag == "dropped":
                self._record_drop(caption)
        return captions

    def _record_drop(self, caption: Caption) -> None:
        self._service.dropped_s.inc(caption.end - caption.start)
        if not self._has_dropped:
            log.warning("A live session is over %d s behind, so some of its speech is left out.", _MOST_BEHIND_S)
        self._has_dropped = True
