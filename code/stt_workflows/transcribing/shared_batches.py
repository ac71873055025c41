"""Chooses the waiting recordings that fill the room in another recording's batch."""

from collections.abc import Sequence
from typing import Protocol

from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.transcribing.scheduler import Scheduler


class Waiting(Protocol):
    """A recording whose turn has not come. If it fails meanwhile, it keeps that for its own turn."""

    def read_if_short(self) -> bool:
        """Whether all of it has been read, within the model's window. The model may then begin on it."""

    def offer_pieces(self) -> Scheduler | None:
        """The caller holds the model."""


def may_share(model: SpeechModel) -> bool:
    if not model.recordings_ahead:
        return False
    with model.in_use():
        return model.shares_batches()


def short_ones(model: SpeechModel, waiting: Sequence[Waiting]) -> list[Waiting]:
    return [each for each in waiting[: model.recordings_ahead] if each.read_if_short()]


def companions_for(scheduler: Scheduler, model: SpeechModel, short: Sequence[Waiting]) -> list[Scheduler]:
    """The schedulers of as many as may fill the next batch."""
    if not scheduler.pieces:
        return []
    request = scheduler.pieces[0].request
    room = model.batch_size_for(request) - len(scheduler.pieces)
    companions = []
    for each in short:
        if room <= 0:
            break
        offered = each.offer_pieces()
        if offered:
            companions.append(offered)
            room -= sum(piece.request == request for piece in offered.pieces)
    return companions
