"""Tells when a search has entered a cycle of tokens, which it would never leave."""

from collections.abc import Sequence

_LEAST_CYCLES = 4
_LEAST_TOKENS = 24


def end_of_first_cycle(tokens: Sequence[int], end_token: int) -> int | None:
    """If the tokens end in a cycle, how many of them lead up to its first repeat. Timestamps are passed over."""
    places = [index for index, token in enumerate(tokens) if token < end_token]
    text = [tokens[index] for index in places]
    for period in range(1, len(text) // _LEAST_CYCLES + 1):
        first_cycle_end = len(text)
        while first_cycle_end > period and text[first_cycle_end - 1] == text[first_cycle_end - 1 - period]:
            first_cycle_end -= 1
        tokens_in_cycle = len(text) - first_cycle_end + period
        if tokens_in_cycle >= max(_LEAST_CYCLES * period, _LEAST_TOKENS):
            return places[first_cycle_end - 1] + 1
    return None
