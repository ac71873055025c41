"""From a file's channels to one, without losing a speaker."""

from collections.abc import Sequence

import numpy as np

from stt_workflows.audio.samples import RATE, Samples

# ITU-R BS.775, from surround to mono. Any other named channel is a surround one, and gets 0.5.
_WEIGHTS = {"FC": 1.0, "FL": 0.7071, "FR": 0.7071}
_PHASE_STEP = RATE // 10
_OPPOSITE = -0.4  # the correlation below which a mix keeps less than a third of the channels' power
_BASS_ONLY = 0.02  # under 360 Hz, the differences of samples have less than this share of their power


def downmixed(channels: Samples, names: Sequence[str]) -> Samples:
    """`channels` is [length, channels], and `names` are FFmpeg's for them."""
    if len(names) == 2:
        return _of_stereo(channels)
    if len(names) == 1 or "FC" not in names:
        return np.asarray(channels.mean(axis=1))
    weights = np.array([_WEIGHTS.get(name, 0.5) for name in names], np.float32)
    if "LFE" in names:  # a recorder's six microphones are labelled 5.1 too, so this one may hold a voice
        bass = channels[:, names.index("LFE")]
        is_only_bass = np.square(np.diff(bass)).sum() <= _BASS_ONLY * np.square(bass).sum()
        if is_only_bass:
            weights[names.index("LFE")] = 0
    return np.asarray((channels * (weights / np.linalg.norm(weights))).sum(axis=1))


def _of_stereo(channels: Samples) -> Samples:
    """The mean or, while one channel is in opposite phase and would cancel the other, the left one."""
    left, right = channels.T
    starts = np.arange(0, len(left), _PHASE_STEP)
    together = np.add.reduceat(2 * left * right, starts)
    apart = np.add.reduceat(left * left + right * right, starts)
    shares = np.where(together < _OPPOSITE * apart, 0, 0.5)
    share_of_right = np.interp(np.arange(len(left)), starts + _PHASE_STEP / 2, shares).astype(np.float32)
    return np.asarray(left + share_of_right * (right - left))
