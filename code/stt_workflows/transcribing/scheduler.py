"""Decides which pieces of speech the model hears next, and keeps what comes of them in the order of time."""

from collections.abc import Iterable

from stt_workflows.hearing.hearing import hear
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.hearing.words import HeardWord
from stt_workflows.review.piece import Outcome, Piece
from stt_workflows.review.review import Review
from stt_workflows.transcript.notices import Notice

Settled = HeardWord | Notice


class Scheduler:
    """Holds a queue in the order of time. Each piece that is heard is replaced by what the review makes of it.

    So a sentence that is heard again ends up between its neighbours, and words leave the queue only once all the
    speech before them has been settled.
    """

    def __init__(self, model: SpeechModel) -> None:
        self._model = model
        self._review = Review(model)
        self._queue: list[Outcome] = []

    @property
    def has_work(self) -> bool:
        return bool(self._queue)

    def add(self, pieces: Iterable[Piece]) -> None:
        self._queue += pieces

    def step(self) -> list[Settled]:
        """Hears one batch. The caller holds the model, and may let others have it between steps."""
        batch = self._next_batch()
        if batch:
            hearings = hear(self._model, [piece.audio for piece in batch], batch[0].request)
            for piece, hearing in zip(batch, hearings, strict=True):
                self._put_in_place_of(piece, self._review.outcomes(piece, hearing))
        return self._take_settled()

    def _next_batch(self) -> list[Piece]:
        """The first piece in the queue, and later ones with the same request."""
        pieces = [item for item in self._queue if isinstance(item, Piece)]
        if not pieces:
            return []
        request = pieces[0].request
        alike = [piece for piece in pieces if piece.request == request]
        return alike[: self._model.batch_size_for(request)]

    def _put_in_place_of(self, piece: Piece, outcomes: list[Outcome]) -> None:
        place = next(place for place, item in enumerate(self._queue) if item is piece)
        self._queue[place : place + 1] = outcomes

    def _take_settled(self) -> list[Settled]:
        settled: list[Settled] = []
        for item in self._queue:
            if isinstance(item, Piece):
                break
            settled.append(item)
        del self._queue[: len(settled)]
        return settled
