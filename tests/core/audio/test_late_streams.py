"""A transport stream may gain a stream after its start, as broadcasts and damaged files do."""

import av
import numpy as np

from stt_workflows.audio.reading import read_audio


class FlushesAnUnknownStream:
    """PyAV does so only when the memory past one of its arrays is not zero."""

    def __init__(self, container):
        self._container = container

    def __getattr__(self, name):
        return getattr(self._container, name)

    def demux(self, stream):
        yield from self._container.demux(stream)
        raise IndexError("list index out of range")


def test_all_the_audio_is_read_though_pyav_fails_at_the_end(clips, monkeypatch):
    expected, real_open = read_audio(clips[0].audio), av.open
    monkeypatch.setattr(av, "open", lambda *given, **options: FlushesAnUnknownStream(real_open(*given, **options)))
    assert np.array_equal(read_audio(clips[0].audio), expected)
