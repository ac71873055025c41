"""Decides which pieces of speech the model hears next, and keeps what comes of them in the order of time."""

from collections.abc import Iterable, Sequence

from stt_workflows.hearing.hearing import Hearing, hear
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

    @property
    def pieces(self) -> list[Piece]:
        """Those that are still to be heard."""
        return [item for item in self._queue if isinstance(item, Piece)]

    def add(self, pieces: Iterable[Piece]) -> None:
        self._queue += pieces

    def step(self, others: Sequence["Scheduler"] = ()) -> list[Settled]:
        """Hears one batch. The caller holds the model, and may let others have it between steps.

        Where the batch has room, pieces of the `others` fill it. What comes of those waits for their own steps.
        """
        batch = self._next_batch(others)
        if batch:
            pieces = [piece for _, piece in batch]
            hearings = hear(self._model, [piece.audio for piece in pieces], pieces[0].request)
            for (scheduler, piece), hearing in zip(batch, hearings, strict=True):
                scheduler._review_hearing(piece, hearing)
        return self._take_settled()

    def _next_batch(self, others: Sequence["Scheduler"]) -> list[tuple["Scheduler", Piece]]:
        """The first piece in the queue, and later ones with the same request."""
        if not self.pieces:
            return []
        request = self.pieces[0].request
        alike = [(each, piece) for each in (self, *others) for piece in each.pieces if piece.request == request]
        return alike[: self._model.batch_size_for(request)]

    def _review_hearing(self, piece: Piece, hearing: Hearing) -> None:
        place = next(place for place, item in enumerate(self._queue) if item is piece)
        self._queue[place : place + 1] = self._review.outcomes(piece, hearing)

    def _take_settled(self) -> list[Settled]:
        settled: list[Settled] = []
        for item in self._queue:
            if isinstance(item, Piece):
                break
            settled.append(item)
        del self._queue[: len(settled)]
        return settled
