"""One recording on its way from samples to segments. Evaluation, `transcribe` and `serve` all take this path."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from stt_workflows.audio.samples import RATE, STILL_READING, Samples
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.cutter import Cutter
from stt_workflows.errors import InputError
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.speech_model import SpeechModel, failures_of_the_model
from stt_workflows.hearing.words import HeardWord
from stt_workflows.speakers.labeller import SpeakerLabeller
from stt_workflows.transcribing.planner import Planner
from stt_workflows.transcribing.scheduler import Scheduler
from stt_workflows.transcribing.shared_batches import Waiting, companions_for, may_share, short_ones
from stt_workflows.transcript.notices import Notice, Notices
from stt_workflows.transcript.records import Segment, Transcript
from stt_workflows.transcript.speakers import speaker_name
from stt_workflows.writers.sentences import SentenceWriter
from stt_workflows.writers.spacing import joined_text

_MOST_READ_IN_A_STEP = 60 * RATE  # silence gives no chunk, and a step through it must end all the same


class Transcription:
    """Iterating over it yields the segments as they are recognised."""

    def __init__(
        self,
        model: SpeechModel,
        cutter: Cutter,
        blocks: Iterable[Samples],
        request: Request,
        notices: Notices,
        labeller: SpeakerLabeller | None = None,
    ) -> None:
        """With a `labeller`, all segments come at the end, since the last words may change who said the first."""
        self.request = model.checked(request)
        self._model = model
        self._notices = notices
        self._blocks = iter(blocks)
        self._samples_read = 0
        self._has_read_all = False
        self._cutter = cutter
        self._planner = Planner(model, self.request)
        self._scheduler = Scheduler(model)
        self._labeller = labeller
        self._writer = SentenceWriter(self.request)
        self._segments: list[Segment] = []
        self._segments_yielded = 0
        self._failure: Exception | None = None
        self.is_finished = False
        self.seconds_heard = 0.0
        """Where the last settled word ends."""

    def __iter__(self) -> Iterator[Segment]:
        while True:
            if self._segments_yielded < len(self._segments):
                self._segments_yielded += 1
                yield self._segments[self._segments_yielded - 1]
            elif self.is_finished:
                return
            else:
                self.step()

    @property
    def seconds_read(self) -> float:
        return self._samples_read / RATE

    def step(self, others: Sequence[Waiting] = ()) -> list[Segment]:
        """A short part of the work, for callers that take turns. Returns the new segments, if there are any.

        `others` are waiting for the same model, and no other thread works on them meanwhile. Those that are short are
        read and heard along with this one, which is faster and changes none of their words.
        """
        if self._failure:
            raise self._failure
        try:
            if not self._scheduler.has_work:
                self._read_up_to(self._samples_read + _MOST_READ_IN_A_STEP)
            words = self._hear_one_batch(others)
        except Exception as error:
            self._failure = error  # so that no other recording takes its pieces along
            raise
        self.is_finished = self._has_read_all and not self._planner.has_chunks and not self._scheduler.has_work
        self._planner.difficulty.record_words(words)
        if words:
            self.seconds_heard = words[-1].span.end
        segments = self._writer.feed(self._labelled(words, self._labeller) if self._labeller else words)
        if self.is_finished:
            segments += self._writer.finish()
        for segment in segments:
            if segment.flag:
                self._notices.add(Notice(segment.start, segment.end, segment.flag))
        self._segments += segments
        return segments

    def finish(self) -> Transcript:
        """Does what is left, and returns the whole."""
        while not self.is_finished:
            self.step()
        return _transcript(self._segments, self.request, self.seconds_read, self._notices.in_order())

    def read_if_short(self) -> bool:
        if self._failure or self._samples_read > self._model.window:
            return False
        with self._keeping_failure():
            self._read_up_to(self._model.window)
            self._announce_if_read()
        return self._has_read_all and not self._failure

    def offer_pieces(self) -> Scheduler | None:
        with self._keeping_failure(), failures_of_the_model():
            self._plan()
        return None if self._failure else self._scheduler

    def _read_up_to(self, limit: int) -> None:
        """The model is not held here, so a slow source of audio stalls nobody else."""
        while self._needs_audio and self._samples_read <= limit:
            block = next(self._blocks, None)
            if block is None:
                self._add_chunks(self._cutter.finish())
                self._has_read_all = True
            elif block is STILL_READING:
                return
            else:
                self._samples_read += len(block)
                self._add_chunks(self._cutter.feed(block))

    def _add_chunks(self, chunks: Sequence[Chunk]) -> None:
        self._planner.add(chunks)
        if self._labeller:
            self._labeller.add_chunks(chunks)

    def _labelled(self, words: Sequence[HeardWord], labeller: SpeakerLabeller) -> list[HeardWord]:
        """No words until the recording has ended, and then all."""
        labeller.add_words(words)
        if self.is_finished:
            return labeller.finish()
        if not self._scheduler.has_work:
            labeller.settle(unheard_chunks=self._planner.chunk_count)
        return []

    @property
    def _needs_audio(self) -> bool:
        return self._planner.wants_more and not self._has_read_all

    @property
    def _can_plan(self) -> bool:
        return self._planner.has_chunks and not self._scheduler.has_work and not self._needs_audio

    def _announce_if_read(self) -> None:
        if self._has_read_all:
            with self._model.in_use():
                self._planner.announce_only_chunk()

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        """A damaged file must fail in its own turn, and not take another recording with it."""
        try:
            yield
        except Exception as error:  # its own step raises it again
            self._failure = error

    def _plan(self) -> None:
        """The caller holds the model."""
        if self._can_plan:
            self._scheduler.add(self._planner.next_pieces())

    def _hear_one_batch(self, others: Sequence[Waiting]) -> list[HeardWord]:
        """Returns the words that it has settled."""
        short = []
        if others and may_share(self._model):
            self._announce_if_read()
            short = short_ones(self._model, others)
        if not self._scheduler.has_work and not self._can_plan:
            return []
        with self._model.in_use():
            self._plan()
            companions = companions_for(self._scheduler, self._model, short)
            try:
                settled = self._scheduler.step(companions)
            except Exception:
                if not companions:
                    raise
                settled = self._scheduler.step()  # the fault may be another's, and comes again in its own step
        for item in settled:
            if isinstance(item, Notice):
                self._notices.add(item)
        return [item for item in settled if isinstance(item, HeardWord)]


def merged_channels(channels: Sequence[Transcription], are_speakers: bool = False) -> Transcript:
    """Channels that are transcribed apart, as one transcript in the order of time. They share their notices."""
    transcripts = [channel.finish() for channel in channels]
    if are_speakers and _are_copies(transcripts):
        raise InputError(
            "Every channel holds the same speech, so a channel is not a speaker. Leave the channels together, and the "
            "speakers are told apart by their voices."
        )
    segments_by_channel = []
    for number, transcript in enumerate(transcripts):
        speaker = speaker_name(number) if are_speakers else None
        segments_by_channel.append([replace(each, channel=number, speaker=speaker) for each in transcript.segments])
    segments = list(heapq.merge(*segments_by_channel, key=lambda segment: segment.start))
    return _transcript(segments, channels[0].request, transcripts[0].duration, transcripts[-1].notices)


def _are_copies(transcripts: Sequence[Transcript]) -> bool:
    """Many recorders write one microphone to both channels."""
    first, *others = ([(round(each.start), each.text) for each in own.segments] for own in transcripts)
    return bool(first and others) and all(other == first for other in others)


def _transcript(
    segments: Sequence[Segment], request: Request, duration_s: float, notices: tuple[Notice, ...]
) -> Transcript:
    spoken_s: dict[str | None, float] = defaultdict(float)
    for segment in segments:
        spoken_s[segment.language] += segment.end - segment.start
    language = max(spoken_s, key=spoken_s.__getitem__, default=request.language)
    return Transcript(joined_text(segments, request), language, tuple(segments), duration_s, notices)
