"""Keeps live captions in step with the speaker: it tells how far behind they are, and when an update is due."""

_UPDATE_EVERY_S = 0.6
_UPDATE_UNTIL_WORDS_S = 0.2  # while an utterance has shown no text yet
_MOST_BUSY_SHARE = 0.4  # of the time, for updates
_ROUNDING_S = 1e-6
_HURRY_FROM_S = 3
_WAITS_OF_A_LIVE_SOURCE = 2
_LONGEST_LIVE_BLOCK_S = 1.5
_LEAST_WAIT_SHARE = 0.25  # a live source keeps us waiting for at least this share of a block's length


class Pacing:
    def __init__(self, most_behind_s: float) -> None:
        self._most_behind_s = most_behind_s
        self._behind_s = 0.0  # compute time adds to it; audio that is taken, and waiting, pay it back
        self._waits = 0  # how often the source has kept us waiting for a block, as a microphone does
        self._next_update_s = 0.0

    def record_wait(self, waited_s: float, block_s: float) -> None:
        """The caller was idle so long, and then got a block of that length."""
        kept_us_waiting = 0 < block_s < _LONGEST_LIVE_BLOCK_S and waited_s > _LEAST_WAIT_SHARE * block_s
        if kept_us_waiting:
            self._waits += 1
        self._behind_s = max(0, self._behind_s - waited_s)

    def record_audio(self, audio_s: float) -> None:
        self._behind_s = max(0, self._behind_s - audio_s)

    def record_compute_time(self, compute_s: float, received_s: float, has_shown_text: bool) -> None:
        """What a step took, with any wait for the model. So a slow device updates less often."""
        self._behind_s += compute_s
        if has_shown_text:
            self._next_update_s = received_s + max(_UPDATE_EVERY_S, compute_s / _MOST_BUSY_SHARE)
        else:
            self._next_update_s = received_s + max(_UPDATE_UNTIL_WORDS_S, compute_s)

    def is_update_due(self, received_s: float) -> bool:
        has_caught_up = self._behind_s == 0
        return has_caught_up and received_s >= self._next_update_s - _ROUNDING_S

    @property
    def is_in_a_hurry(self) -> bool:
        """If so, only utterances that have ended are read."""
        return self._behind_s > _HURRY_FROM_S

    @property
    def must_skip_context(self) -> bool:
        return self._is_live and self.is_in_a_hurry

    @property
    def must_drop_speech(self) -> bool:
        return self._is_live and self._behind_s > self._most_behind_s

    @property
    def _is_live(self) -> bool:
        """A source that has never kept us waiting, such as a file, can wait for us, and loses no audio."""
        return self._waits >= _WAITS_OF_A_LIVE_SOURCE
