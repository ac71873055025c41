"""Makes the first pieces of a recording from its chunks: it joins hard speech, and gives each piece its language."""

from collections.abc import Iterable
from dataclasses import replace

from stt_workflows.audio.samples import RATE
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.review.piece import Piece
from stt_workflows.transcribing.difficulty import Difficulty
from stt_workflows.transcribing.language_tracker import OPENING_CHUNKS, tracker_for

_LONGEST_JOINED_PAUSE = 10 * RATE
_CHUNKS_AHEAD = 2  # of a batch, for the model to encode while that batch is decoded and the next one is cut
_RARELY_JOINED_SHARE = 2 / 3  # a chunk that fills more of the window leaves little room for another


class Planner:
    def __init__(self, model: SpeechModel, request: Request) -> None:
        self._model = model
        self._request = request
        self._languages = tracker_for(model, request)
        self.difficulty = Difficulty(model.thresholds)
        self._waiting: list[Chunk] = []
        self._unannounced: list[Chunk] = []  # those that the model has not been told to expect

    @property
    def has_chunks(self) -> bool:
        return bool(self._waiting)

    @property
    def chunk_count(self) -> int:
        return len(self._waiting)

    @property
    def wants_more(self) -> bool:
        """Whether it could plan better after more of the recording."""
        if len(self._waiting) < self._model.batch_size + _CHUNKS_AHEAD:
            return True
        if self._languages and not self._languages.has_begun and len(self._waiting) < OPENING_CHUNKS:
            return True
        return self._joins_chunks and self._joinable_count() == len(self._waiting)

    def add(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            self._waiting.append(chunk)
            self._unannounced.append(chunk)
            self.difficulty.record_chunk(chunk)

    def next_pieces(self) -> list[Piece]:
        """Those to hear next. The caller holds the model."""
        self._announce_chunks_of_long_recording()
        request = self._request
        if self.difficulty.is_hard and self._model.has_careful_search(request):
            request = replace(request, effort="careful")
        chunks = self._take_chunks(request)
        if not self._languages:
            return [Piece(chunk, request, careful_below=self.difficulty.careful_below) for chunk in chunks]
        if not self._languages.has_begun:
            self._languages.begin([*chunks, *self._waiting])
        return [
            Piece(
                part.chunk,
                replace(request, language=part.language),
                careful_below=self.difficulty.careful_below,
                language_guess=None if chunk.of_long_recording else part.guess,
            )
            for chunk in chunks
            for part in self._languages.parts(chunk)
        ]

    def announce_only_chunk(self) -> None:
        """For a recording that has been read, and whose turn comes soon. Several chunks might yet be joined."""
        if len(self._waiting) == 1 and self._unannounced:
            self._model.expect(self._waiting[0])
            self._unannounced = []

    @property
    def _joins_chunks(self) -> bool:
        """Short turns are heard better together. They are joined until the speech has proved to be easy."""
        return self.difficulty.may_be_hard

    def _take_chunks(self, request: Request) -> list[Chunk]:
        if self._joins_chunks:
            count = self._joinable_count()
            chunks = [Chunk.joining(self._waiting[:count])]
        else:
            # A model may keep only the last chunk encoded, so one whose language it has scored is heard at once.
            is_heard_alone = self._languages is not None and not self._model.shares_batches()
            count = 1 if is_heard_alone else self._model.batch_size_for(request)
            chunks = self._waiting[:count]
        del self._waiting[:count]
        return chunks

    def _joinable_count(self) -> int:
        """How many of the waiting chunks fit into one."""
        longest = self._model.window
        if self._model.thresholds.longest_joined_s:
            longest = min(longest, round(self._model.thresholds.longest_joined_s * RATE))
        length = len(self._waiting[0].samples)
        for count, chunk in enumerate(self._waiting[1:], 1):
            length += len(chunk.samples)
            pause = chunk.start - self._waiting[count - 1].kept.stop
            if length > longest or pause > _LONGEST_JOINED_PAUSE:
                return count
        return len(self._waiting)

    def _announce_chunks_of_long_recording(self) -> None:
        """Lets the model begin on the chunks of a long recording that will most likely be heard as they are."""
        for chunk in self._unannounced:
            stays_whole = not self._joins_chunks or len(chunk.samples) > _RARELY_JOINED_SHARE * self._model.window
            if chunk.of_long_recording and stays_whole:
                self._model.expect(chunk)
        self._unannounced = []
