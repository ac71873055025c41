"""Times the phrases of a text by the timestamp tokens of another reading of the same speech."""

import difflib
from collections.abc import Sequence

from stt_families.whisper.words import DecodedWord


def phrase_starts(words: Sequence[DecodedWord], stamped: Sequence[DecodedWord]) -> dict[int, float]:
    """By the index of each word that opens a phrase: its time in the chunk, in seconds. The first is at 0."""
    matcher = difflib.SequenceMatcher(None, _spellings(words), _spellings(stamped), autojunk=False)
    starts = {0: 0.0}
    latest_s = 0.0
    for match in matcher.get_matching_blocks():
        for offset in range(match.size):
            index = match.a + offset
            timestamp_s = stamped[match.b + offset].timestamp_s
            if index > 0 and timestamp_s is not None and timestamp_s > latest_s:
                starts[index] = timestamp_s
                latest_s = timestamp_s
    return starts


def _spellings(words: Sequence[DecodedWord]) -> list[str]:
    return [word.text.casefold().strip(" .,!?") for word in words]
