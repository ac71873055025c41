"""Live audio to captions. It waits for nothing: its caller feeds it samples, and runs the steps that are due."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stt_workflows.data.chunk import Chunk, tone
from stt_workflows.data.endpointing import Endpointer
from stt_workflows.data.notices import Notices
from stt_workflows.data.samples import RATE, Samples
from stt_workflows.data.speech_detector import SURE_SPEECH
from stt_workflows.runtime.live_decoder import Reading
from stt_workflows.runtime.request import Request
from stt_workflows.runtime.transcript import ScoredToken
from stt_workflows.runtime.transcription import joined_text, model_failures

if TYPE_CHECKING:
    from stt_workflows.runtime.recogniser import Recogniser

MOST_BEHIND_S = 20
_FIRST_AFTER_S, _UNTIL_WORDS_S, _UPDATE_EVERY_S = 0.5, 0.2, 0.6
_MOST_BUSY = 0.4  # the share of the time that updates may take
_IN_A_HURRY_S = 3
_LONGEST_PART = RATE // 10
_WAITS_OF_A_LIVE_SOURCE, _LONGEST_LIVE_BLOCK_S = 2, 1.5
_A_WORD_S, _SOME_WORDS_S = 0.12, 0.5


@dataclass(frozen=True)
class Caption:
    """One that is not final is replaced by the next. Times are seconds from the first sample."""

    text: str
    start: float
    end: float
    final: bool
    language: str | None = None
    flag: str | None = None
    """As a segment's, or "dropped" for speech that was left out to keep up."""
    tokens: tuple[ScoredToken, ...] = field(default=(), repr=False, compare=False)


class Listener:
    def __init__(
        self,
        recogniser: "Recogniser",
        request: Request,
        updates: bool = True,
        is_quiet: bool = False,
        most_behind_s: float = MOST_BEHIND_S,
    ) -> None:
        """Without `updates`, it reads an utterance only when that may have ended."""
        self._most_behind_s = most_behind_s
        self._recogniser, self._updates, self._is_quiet = recogniser, updates, is_quiet
        self.endpointer = Endpointer(recogniser.window)
        self.use(request)
        self.ended: deque[Chunk] = deque()
        """Those that wait for their final caption."""
        self._waits = 0
        self._last: Reading | None = None  # of the open utterance, if it may be the final one
        self._shown, self._behind_s, self._next_update = "", 0.0, 0

    def use(self, request: Request) -> None:
        """For what is read from now on."""
        self._decoder, self._last = self._recogniser.live_decoder(self._recogniser.checked(request)), None
        self.request = self._decoder.request

    def warm_up(self) -> None:
        """Graphs are compiled on first use, which should not be someone's first words."""
        self._read(tone(self._recogniser.window), may_be_final=False)

    def note_wait(self, waited_s: float, for_s: float) -> None:
        """The caller was idle so long before it got so many seconds of audio."""
        self._waits += 0 < for_s < min(4 * waited_s, _LONGEST_LIVE_BLOCK_S)
        self._behind_s = max(0, self._behind_s - waited_s)

    def take(self, samples: Samples) -> Iterator[None]:
        """Yields after each small part, when steps may be due."""
        for start in range(0, len(samples), _LONGEST_PART):
            self.ended += self.endpointer.feed(part := samples[start : start + _LONGEST_PART])
            self._behind_s = max(0, self._behind_s - len(part) / RATE)
            yield

    @property
    def _is_live(self) -> bool:
        """A source that has never kept us waiting, such as a file, can wait for us, and loses no audio."""
        return self._waits >= _WAITS_OF_A_LIVE_SOURCE

    def flush(self) -> None:
        """The audio ends here, for good or for now."""
        self.ended += self.endpointer.flush()

    def discard(self) -> None:
        """What has no final caption yet gets none."""
        self.endpointer.flush()
        self.ended.clear()
        self._decoder.forget()
        self._last, self._shown = None, ""

    @property
    def has_work(self) -> bool:
        endpointer = self.endpointer
        if self.ended:
            return True
        if not (speech := endpointer.speech) or self._behind_s > _IN_A_HURRY_S:
            return False
        if endpointer.has_paused:  # reading it now, while the pause goes on, has the final caption ready in time
            return not (self._last and self._last.chunk.speech == speech)
        is_due = endpointer.received >= self._next_update and len(speech) >= _FIRST_AFTER_S * RATE
        return self._updates and is_due and endpointer.is_speaking and not self._behind_s

    def step(self) -> Caption | None:
        """Reads one utterance. The caller then tells `charge` how long that took."""
        if self.ended:
            return self._final(self.ended.popleft())
        chunk, has_paused = self.endpointer.open_chunk(), self.endpointer.has_paused
        is_word = chunk.clear_speech_s() >= _A_WORD_S
        reading = self._read(chunk, has_paused) if has_paused or is_word else Reading(chunk)
        self._last = reading if has_paused else None
        caption = self._caption(reading, is_final=False)
        if not self._updates or not caption.text or caption.text == self._shown:
            return None
        self._shown = caption.text
        return caption

    def charge(self, seconds: float) -> None:
        """What the last step took, with any wait for the model. A slow device so updates less often."""
        self._behind_s += seconds
        wait_s = max(_UPDATE_EVERY_S, seconds / _MOST_BUSY) if self._shown else max(_UNTIL_WORDS_S, seconds)
        self._next_update = self.endpointer.received + round(wait_s * RATE)

    def _final(self, chunk: Chunk) -> Caption | None:
        """Without text, there is one only to take a provisional one away, or to say that speech was dropped."""
        if self._behind_s > _IN_A_HURRY_S and self._is_live:
            self._decoder.forget()
        if self._last and self._last.chunk.kept == chunk.kept:
            reading = self._last
        elif self._behind_s > self._most_behind_s and self._is_live:
            reading = Reading(chunk).given_up("dropped")
        else:
            reading = self._read(chunk, may_be_final=True)
        if not (reading.segments or reading.notices) and chunk.clear_speech_s() >= _SOME_WORDS_S:
            reading = reading.given_up("untranscribed")
        self._decoder.settle(reading)
        notices = Notices("Live audio", self._is_quiet)  # new each time, so that a long session is still warned
        for notice in reading.notices:
            notices.add(notice)
        caption, shown = self._caption(reading, is_final=True), self._shown
        self._last, self._shown = None, ""
        return caption if caption.text or caption.flag or shown else None

    def _read(self, chunk: Chunk, may_be_final: bool) -> Reading:
        if chunk.voice.max() <= SURE_SPEECH:
            return Reading(chunk)
        with self._recogniser.lock, model_failures():
            return self._decoder.read(chunk, may_be_final)

    def _caption(self, reading: Reading, is_final: bool) -> Caption:
        segments, speech = reading.segments, reading.chunk.speech
        flags = [each.flag for each in segments] + [each.kind for each in reading.notices if each.kind == "dropped"]
        return Caption(
            joined_text(segments, self.request),
            speech.start / RATE,
            speech.stop / RATE,
            is_final,
            next((each.language for each in reversed(segments) if each.language), self.request.language),
            next(filter(None, flags), None),
            tuple(reading.tokens),
        )
