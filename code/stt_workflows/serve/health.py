"""Whether the model can be relied on: proven before the server listens, and again after a fault."""

import asyncio
import logging

from stt_workflows.cutting.chunk import tone
from stt_workflows.errors import WorkError
from stt_workflows.hearing.hearing import hear
from stt_workflows.hearing.request import Request
from stt_workflows.loading.known_answer import KnownAnswer, are_alike, quiet_transcript
from stt_workflows.loading.loaded_model import Recogniser
from stt_workflows.model.integrity import check_files_present
from stt_workflows.serve.turns import Caller, Turns

RECHECK_S = 30

log = logging.getLogger(__name__)


def transcribe_once(recogniser: Recogniser) -> None:
    """Raises if it cannot, or is wrong. A package of the first release has no known answer, and gets a tone."""
    known = KnownAnswer.read(recogniser.model)
    if known:
        expected = known.answers[min(known.answers)]
        text = quiet_transcript(recogniser, known.samples, expected.language).text
        if expected.text and not are_alike(expected.text, text):
            raise WorkError(f'The model hears "{text[:80]}" for "{expected.text[:80]}". Run `verify` on its package.')
        return
    hear(recogniser, [tone(recogniser.window)], recogniser.checked(Request()))


class Health:
    def __init__(self, recogniser: Recogniser, turns: Turns) -> None:
        self._recogniser = recogniser
        self._turns = turns
        self._recovery: asyncio.Task[None] | None = None

    @property
    def is_good(self) -> bool:
        return self._recovery is None

    def note_fault(self, error: BaseException) -> None:
        log.error("A request failed: %s", error, exc_info=error)
        self._recovery = self._recovery or asyncio.create_task(self._recover())

    async def _recover(self) -> None:
        """One odd request must not take a sound server out of service for good."""
        while True:
            await asyncio.sleep(RECHECK_S)
            try:
                await asyncio.to_thread(check_files_present, self._recogniser.model)
                await self._turns.take(Caller(), lambda: transcribe_once(self._recogniser))
            except Exception as error:
                log.error("The server is still unhealthy: %s", error)
            else:
                log.info("The package is whole and gives its known answer, so the server is healthy again.")
                self._recovery = None
                return
