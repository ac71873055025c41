"""Live audio to captions. The listener waits for nothing: its caller feeds it samples, and runs the steps that are due.

So `listen`, the server and the evaluator can each drive it in their own way, and with their own clock.
"""

import functools
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from numpy.typing import NDArray

from stt_workflows.audio.reading import checked_samples
from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.cutting.chunk import Chunk, tone
from stt_workflows.cutting.endpointer import Endpointer
from stt_workflows.errors import InputError
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.live.live_decoder import LiveDecoder, Reading
from stt_workflows.live.pacing import Pacing
from stt_workflows.transcript.notices import Notice
from stt_workflows.transcript.records import Caption
from stt_workflows.writers.spacing import joined_text

NO_LIVE_SPEAKERS = (
    "Live captions have no speakers, since those are found from a whole recording. Record it, and use `transcribe`."
)
MOST_BEHIND_S = 20
_PART = RATE // 10  # samples: audio is taken in parts of this length, so that no step is late
_FIRST_UPDATE_AFTER = RATE // 2  # samples of speech
_SPEECH_FOR_AN_UPDATE_S = 0.12
_LIKELY_SPEECH = 0.8  # the detector's probability for that much

Step = Callable[[], Caption | None]

log = logging.getLogger("stt_workflows.runtime")


def log_notice(notice: Notice) -> None:
    log.warning("Live audio, %s", notice)


class Listener:
    def __init__(
        self,
        model: SpeechModel,
        request: Request,
        gives_updates: bool = True,
        on_warning: Callable[[Notice], None] = log_notice,
        most_behind_s: float = MOST_BEHIND_S,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        """Unless it `gives_updates`, it reads an utterance only when that may have ended."""
        self._model = model
        self._gives_updates = gives_updates
        self._on_warning = on_warning
        self._clock = clock
        self._pacing = Pacing(most_behind_s)
        self._idle_since = clock()
        self.endpointer = Endpointer(model.window)
        self._ended: deque[Chunk] = deque()  # utterances that have ended, and still need a final caption
        self._early_final: Reading | None = None  # made in a pause, and final unless the speaker goes on
        self._shown_text = ""
        self.use(request)

    def use(self, request: Request) -> None:
        """Sets the options for what is read from now on."""
        if request.speakers:
            raise InputError(NO_LIVE_SPEAKERS)
        self.request = self._model.checked(request)
        self._decoder = LiveDecoder(self._model, self.request)
        self._early_final = None

    def captions(self, blocks: Iterable[NDArray[Any]]) -> Iterator[Caption]:
        """Drives the listener from a source of blocks, to its end."""
        # Graphs are compiled on first use, which should not be someone's first words.
        self._read(tone(self._model.window), may_be_final=False)
        self._idle_since = self._clock()
        for block in blocks:
            for _ in self.take(checked_samples(block, self.endpointer.received)):
                yield from self._run_due_steps()
        self.flush()
        yield from self._run_due_steps()

    def take(self, samples: Samples) -> Iterator[None]:
        """Takes a block that has just arrived, a tenth of a second at a time. After each, it pauses with a `yield`.

        The caller then runs `due_steps`, so that a long block gives the same captions as short ones would.
        """
        self._pacing.record_wait(self._clock() - self._idle_since, len(samples) / RATE)
        for start in range(0, len(samples), _PART):
            part = samples[start : start + _PART]
            self._ended += self.endpointer.feed(part)
            self._pacing.record_audio(len(part) / RATE)
            yield
        self._idle_since = self._clock()

    def flush(self) -> None:
        """The audio ends here, for good or for now. Steps may then be due."""
        self._ended += self.endpointer.flush()

    def discard(self) -> None:
        """What has no final caption yet gets none."""
        self.endpointer.flush()
        self._ended.clear()
        self._decoder.forget_context()
        self._early_final = None
        self._shown_text = ""

    def due_steps(self) -> Iterator[Step]:
        """Each reads one utterance, and must be run before the next is asked for. It may run in another thread."""
        while self._ended or self._is_open_utterance_due():
            yield functools.partial(self._timed_step, due_since=self._clock())

    def _run_due_steps(self) -> Iterator[Caption]:
        for step in self.due_steps():
            caption = step()
            if caption:
                yield caption

    def _is_open_utterance_due(self) -> bool:
        endpointer = self.endpointer
        speech = endpointer.speech
        if speech is None or self._pacing.is_in_a_hurry:
            return False
        if endpointer.has_paused:  # reading it now, while the pause goes on, has the final caption ready in time
            return self._early_final is None or self._early_final.chunk.speech != speech
        if not self._gives_updates or not endpointer.is_speaking or len(speech) < _FIRST_UPDATE_AFTER:
            return False
        return self._pacing.is_update_due(endpointer.received / RATE)

    def _timed_step(self, due_since: float) -> Caption | None:
        caption = self._final_caption(self._ended.popleft()) if self._ended else self._provisional_caption()
        self._idle_since = self._clock()
        received_s = self.endpointer.received / RATE
        self._pacing.record_compute_time(self._idle_since - due_since, received_s, bool(self._shown_text))
        return caption

    def _provisional_caption(self) -> Caption | None:
        chunk = self.endpointer.open_chunk()
        self._early_final = None
        if self.endpointer.has_paused:
            reading = self._read(chunk, may_be_final=True)
            self._early_final = reading
        elif chunk.speech_s(above=_LIKELY_SPEECH) >= _SPEECH_FOR_AN_UPDATE_S:
            reading = self._read(chunk, may_be_final=False)
        else:
            return None
        caption = self._caption(reading, is_final=False)
        if not self._gives_updates or not caption.text or caption.text == self._shown_text:
            return None
        self._shown_text = caption.text
        return caption

    def _final_caption(self, chunk: Chunk) -> Caption | None:
        """Without text, there is one only to take a provisional caption away, or to say that speech was dropped."""
        reading = self._final_reading(chunk)
        self._decoder.settle(reading)
        caption = self._caption(reading, is_final=True)
        flagged = [Notice(each.start, each.end, each.flag) for each in reading.segments if each.flag]
        for notice in [*reading.notices, *flagged]:
            if notice.is_warning:
                self._on_warning(notice)
        was_shown = bool(self._shown_text)
        self._early_final = None
        self._shown_text = ""
        return caption if caption.text or caption.flag or was_shown else None

    def _final_reading(self, chunk: Chunk) -> Reading:
        if self._pacing.must_skip_context:
            self._decoder.forget_context()
        if self._early_final and self._early_final.chunk.kept == chunk.kept:
            return self._early_final
        if self._pacing.must_drop_speech:
            dropped = Notice(chunk.speech.start / RATE, chunk.speech.stop / RATE, "dropped")
            return Reading(chunk, notices=[dropped])
        return self._read(chunk, may_be_final=True)

    def _read(self, chunk: Chunk, may_be_final: bool) -> Reading:
        if not chunk.speech_s():  # the detector opened the utterance on a hunch, and never grew sure
            return Reading(chunk)
        with self._model.in_use():
            return self._decoder.read(chunk, may_be_final)

    def _caption(self, reading: Reading, is_final: bool) -> Caption:
        segments = reading.segments
        flags = [segment.flag for segment in segments if segment.flag]
        flags += [notice.kind for notice in reading.notices if notice.kind == "dropped"]
        return Caption(
            joined_text(segments, self.request),
            reading.chunk.speech.start / RATE,
            reading.chunk.speech.stop / RATE,
            is_final,
            language=segments[-1].language if segments else self.request.language,
            flag=flags[0] if flags else None,
            tokens=tuple(reading.tokens),
        )
