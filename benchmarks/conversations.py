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


def sentences_by_reader(bench_dir, model):
    """Of the long audiobook chapters, whose readers have enough speech for a long conversation with no repeats."""
    found = {}
    for file in sorted((bench_dir / "speech" / "longform" / "audio").glob("[0-9]*")):
        samples = read_audio(file)
        segments = model.transcribe(samples, language="en").segments
        found[file.stem] = np.split(samples, [round(segment.start * RATE) for segment in segments[1:]])
    return found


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


def whole_conversation(generator, clips):
    """The samples and the turns, with every clip once, and each reader's in their order."""
    order = generator.permutation([reader for reader in clips for _ in clips[reader]]).tolist()
    unused = {reader: iter(own) for reader, own in clips.items()}
    parts = [next(unused[reader]) for reader in order]
    edges_s = np.cumsum([0, *map(len, parts)]) / RATE
    return np.concatenate(parts), [Turn(*turn) for turn in zip(edges_s[:-1], edges_s[1:], order, strict=True)]
