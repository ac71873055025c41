"""Groups segments into speakers' turns."""

from collections.abc import Iterable
from dataclasses import dataclass

from stt_workflows.transcript.records import Segment

_LONGEST_PAUSE_S = 0.5  # scorers count a pause inside a turn as speech that was not there


@dataclass
class Turn:
    start: float
    end: float
    speaker: str | None


def turns_of(segments: Iterable[Segment]) -> list[Turn]:
    """Those of two channels may overlap."""
    turns: list[Turn] = []
    latest: dict[int | None, Turn] = {}  # by channel
    for segment in segments:
        turn = latest.get(segment.channel)
        if turn and turn.speaker == segment.speaker and segment.start - turn.end <= _LONGEST_PAUSE_S:
            turn.end = segment.end
        else:
            latest[segment.channel] = Turn(segment.start, segment.end, segment.speaker)
            turns.append(latest[segment.channel])
    return [turn for turn in turns if turn.end > turn.start]
