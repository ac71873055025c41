"""Audio without a container, as it comes from a socket or a sound card, to 16 kHz mono samples."""

from typing import Any

import numpy as np

from stt_workflows.audio.limits import MOST_CHANNELS, SAMPLE_RATES
from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.errors import InputError

BYTES_IN_A_SAMPLE = {"pcm_u8": 1, "pcm_s16le": 2, "pcm_s24le": 3, "pcm_s32le": 4, "pcm_mulaw": 1, "pcm_alaw": 1}


class RawAudio:
    """Follows one stream, whose pieces may end in the middle of a sample. The codecs have FFmpeg's names."""

    def __init__(self, codec: str = "pcm_s16le", rate: int = RATE, channels: int = 1) -> None:
        if rate not in SAMPLE_RATES or not 1 <= channels <= MOST_CHANNELS:
            raise InputError(
                f"The audio is said to have {rate:,} Hz and {channels:,} channels. Send {SAMPLE_RATES[0]:,} to "
                f"{SAMPLE_RATES[-1]:,} Hz, in 1 to {MOST_CHANNELS} channels."
            )
        self.form = (codec, rate, channels)
        self._step = BYTES_IN_A_SAMPLE[codec] * channels
        self._rest = b""
        self._decoder: Any = None
        if self.form != ("pcm_s16le", RATE, 1):  # that one needs no FFmpeg
            import av

            self._decoder = av.CodecContext.create(codec, "r")
            self._decoder.sample_rate = rate
            self._decoder.layout = f"{channels} channels"
            self._resampler = av.AudioResampler("flt", self._decoder.layout, RATE, threads=1)

    def decode(self, piece: bytes) -> Samples:
        content = self._rest + piece
        whole = len(content) - len(content) % self._step
        self._rest = content[whole:]
        content = content[:whole]
        if self._decoder is None or not content:
            return np.frombuffer(content, "<i2").astype(np.float32) / np.float32(32768)
        import av

        frames = (out for frame in self._decoder.decode(av.Packet(content)) for out in self._resampler.resample(frame))
        blocks = [frame.to_ndarray().reshape(-1, self.form[2]).mean(axis=1) for frame in frames]
        return np.concatenate([np.zeros(0, np.float32), *blocks])
