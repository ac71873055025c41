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
            pieces = list(batch.values())
            hearings = hear(self._model, [piece.audio for piece in pieces], pieces[0].request)
            # From the back, so that the places of the others stay right.
            for place, hearing in reversed(list(zip(batch, hearings, strict=True))):
                self._queue[place : place + 1] = self._review.outcomes(batch[place], hearing)
        return self._take_settled()

    def _next_batch(self) -> dict[int, Piece]:
        """The first piece and later ones with the same request, each by its place in the queue."""
        batch: dict[int, Piece] = {}
        request = None
        for place, item in enumerate(self._queue):
            if not isinstance(item, Piece):
                continue
            request = request or item.request
            if item.request == request and len(batch) < self._model.batch_size_for(request):
                batch[place] = item
        return batch

    def _take_settled(self) -> list[Settled]:
        settled: list[Settled] = []
        for item in self._queue:
            if isinstance(item, Piece):
                break
            settled.append(item)
        del self._queue[: len(settled)]
        return settled
