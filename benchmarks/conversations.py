"""Conversations that are joined from audiobook clips, so that who spoke when is known exactly."""

from collections import defaultdict

import numpy as np

from material import HALVES, recordings_of
from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import RATE
from stt_workflows.building.datasets.turns import Turn

_LEVEL = 0.04
_MOST_GAIN_DB = 4


def clips_by_reader(bench_dir, half):
    """Of half of the readers. The thresholds were chosen on the half "tuning"."""
    found = defaultdict(list)
    for recording in recordings_of(bench_dir, "short"):
        found[recording.speaker].append(read_audio(recording.audio))
    return {reader: found[reader] for reader in sorted(found)[HALVES[half]]}


def conversation(generator, clips, speakers, duration_s):
    """The samples and the turns. Each turn is one clip, and no clip comes twice until its reader has run out."""
    readers = generator.choice(sorted(clips), speakers, replace=False).tolist()
    gains = {reader: 10 ** (generator.uniform(-_MOST_GAIN_DB, _MOST_GAIN_DB) / 20) for reader in readers}
    unused = {reader: [] for reader in readers}
    parts = []
    turns = []
    start_s = 0.0
    while len(turns) < speakers or start_s < duration_s:
        others = [reader for reader in readers if not turns or reader != turns[-1].speaker]
        reader = readers[len(turns)] if len(turns) < speakers else str(generator.choice(others))
        unused[reader] = unused[reader] or generator.permutation(len(clips[reader])).tolist()
        clip = clips[reader][unused[reader].pop()]
        pause = np.zeros(round(generator.uniform(0.1, 0.8) * RATE), np.float32)
        parts += [clip * np.float32(_LEVEL * gains[reader] / clip.std()), pause]
        turns.append(Turn(start_s, start_s + len(clip) / RATE, reader))
        start_s += (len(clip) + len(pause)) / RATE
    return np.concatenate(parts), turns
