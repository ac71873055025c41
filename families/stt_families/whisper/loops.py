"""Tells when Whisper goes round in circles."""

import zlib
from collections.abc import Sequence

_COMPRESSION_THRESHOLD = 2.4  # the Whisper paper, section 4.5
_FASTEST_WORDS_PER_S = 8  # beyond any speaker; a loop of a few turns does not show in the compression
_LEAST_TURNS, _LEAST_TOKENS = 4, 24


def is_loop(text: str, duration_s: float) -> bool:
    """Each character is compressed as one byte. In UTF-8, any Tamil or Thai would seem to repeat itself."""
    numbers = {character: number % 256 for number, character in enumerate(dict.fromkeys(text))}
    compressed = zlib.compress(bytes(numbers[character] for character in text))
    is_too_much = len(text.split()) > _FASTEST_WORDS_PER_S * max(1, duration_s)
    return is_too_much or len(text) > _COMPRESSION_THRESHOLD * len(compressed)


def end_of_first_turn(tokens: Sequence[int], end_token: int) -> int | None:
    """If the tokens end in a cycle, how many of them lead up to its second turn. Timestamps are passed over."""
    places = [index for index, token in enumerate(tokens) if token < end_token]
    text = [tokens[index] for index in places]
    for period in range(1, len(text) // _LEAST_TURNS + 1):
        end = len(text)
        while end > period and text[end - 1] == text[end - 1 - period]:
            end -= 1
        if len(text) - end + period >= max(_LEAST_TURNS * period, _LEAST_TOKENS):
            return places[end - 1] + 1
    return None
