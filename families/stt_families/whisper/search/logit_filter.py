"""Which tokens may come next: Whisper's suppression lists, and the grammar of its timestamps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.settings import WhisperSettings

MAX_FIRST_TIMESTAMP = 50  # positions: Whisper is trained to open a window within its first second


class LogitFilter:
    def __init__(self, settings: WhisperSettings, timestamps: bool, goes_on: bool = False) -> None:
        self._settings = settings
        self._timestamps = timestamps
        self._suppressed = np.array(settings.suppressed, np.intp)
        self._suppressed_at_start = np.array(() if goes_on else settings.suppressed_at_start, np.intp)
        self._stamps = settings.timestamps
        self.summed = np.array(self._stamps, np.intp)[: None if timestamps else 0]
        """The tokens whose logits `prefer_timestamp` adds up."""

    def apply(self, logits: NDArray[np.float32], tokens: Sequence[int]) -> None:
        """Set the logits of what may not follow `tokens` to minus infinity, in place."""
        logits[self._suppressed] = -np.inf
        if not tokens:
            logits[self._suppressed_at_start] = -np.inf
        if self._timestamps:
            self._apply_timestamp_grammar(logits, tokens)

    def prefer_timestamp(self, logits: NDArray[np.float32]) -> None:
        """The belief that a timestamp comes next is spread over many neighbouring ones."""
        if not self._timestamps:
            return
        zero = self._stamps.start
        stop = self._stamps.stop
        all_timestamps = np.logaddexp.reduce(logits[zero:stop])
        best_other = logits[stop:].max(initial=logits[:zero].max())
        if all_timestamps > best_other:
            logits[:zero] = -np.inf
            logits[stop:] = -np.inf

    def _apply_timestamp_grammar(self, logits: NDArray[np.float32], tokens: Sequence[int]) -> None:
        """Text stands between a pair of timestamps, and time never runs backwards."""
        stamps = self._stamps
        zero = self._stamps.start
        stop = self._stamps.stop
        logits[self._settings.tokens.no_timestamps] = -np.inf
        if not tokens:
            logits[:zero] = -np.inf
            logits[zero + MAX_FIRST_TIMESTAMP + 1 :] = -np.inf
            return
        after_timestamp = tokens[-1] in stamps
        if after_timestamp and (len(tokens) == 1 or tokens[-2] in stamps):
            logits[zero:stop] = -np.inf
            return
        latest = next(token for token in reversed(tokens) if token in stamps)
        if after_timestamp:
            logits[: self._settings.tokens.end] = -np.inf
            logits[stop:] = -np.inf
        earliest_allowed = latest if after_timestamp else latest + 1  # time never runs backwards
        logits[zero:earliest_allowed] = -np.inf
