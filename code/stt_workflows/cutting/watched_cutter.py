"""Gives a notice for the sound that a family's own cutter leaves out, as the `Segmenter` does for its own."""

import numpy as np

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.cutter import Cutter
from stt_workflows.transcript.notices import Notice, Notices

_SHORTEST_NOTICED = RATE


class WatchedCutter(Cutter):
    """Any sound counts, however faint, since another detector may be deaf to quiet speech."""

    def __init__(self, cutter: Cutter, notices: Notices) -> None:
        self._cutter = cutter
        self._notices = notices
        self._received = 0
        self._covered = 0  # the end of the last chunk
        self._sounds: list[range] = []  # in each block since then, from its first sound to its last

    def feed(self, samples: Samples) -> list[Chunk]:
        sounding = np.flatnonzero(samples)
        if len(sounding):
            self._sounds.append(range(self._received + int(sounding[0]), self._received + int(sounding[-1]) + 1))
        self._received += len(samples)
        return self._watch(self._cutter.feed(samples))

    def finish(self) -> list[Chunk]:
        chunks = self._watch(self._cutter.finish())
        self._report_sound_before(self._received)
        return chunks

    def _watch(self, chunks: list[Chunk]) -> list[Chunk]:
        for chunk in chunks:
            self._report_sound_before(chunk.kept.start)
            self._covered = chunk.kept.stop
            self._sounds = [sound for sound in self._sounds if sound.stop > self._covered]
        return chunks

    def _report_sound_before(self, end: int) -> None:
        left_out = [range(max(sound.start, self._covered), min(sound.stop, end)) for sound in self._sounds]
        if sum(map(len, left_out)) >= _SHORTEST_NOTICED:
            self._notices.add(Notice(self._covered / RATE, end / RATE, "not_speech"))
