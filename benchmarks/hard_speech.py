"""Recordings that are harder than read speech: real ones, speech over beds of noise and music, and the beds alone."""

import functools
import json
from dataclasses import dataclass

import numpy as np

from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import RATE

BEDS = {"music": ("jazz", "song"), "noise": ("rain", "train", "birds"), "babble": ("restaurant", "talkers")}
_LEVELS_DB = (20, 10, 0)
_LEAD = 3 * RATE // 2  # of the bed alone, before and after the speech


@dataclass(frozen=True)
class Case:
    name: str
    condition: str
    reference: str
    samples: np.ndarray
    language: str | None = "en"


@functools.cache
def rows_of(folder):
    rows = map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines())
    return [row | {"path": folder / row["audio_filepath"]} for row in rows]


def at_level(samples, rms):
    return (samples * (rms / np.sqrt(np.mean(np.square(samples))))).astype(np.float32)


def bed(speech, name):
    return read_audio(speech / "wild/beds" / f"{name}.opus")


def as_cases(rows, condition=None):
    return [
        Case(row["path"].name, condition or row["condition"], row["text"], read_audio(row["path"]), row["language"])
        for row in rows
    ]


def wild(speech):
    return as_cases(rows_of(speech / "wild"))


def beds(speech):
    return [Case(name, name, "", bed(speech, name)) for names in BEDS.values() for name in names]


def mixed(speech):
    """Each kind of bed, so many decibels under the speech. Music at 10 dB, as in videos, has the most clips."""
    clips = [row for row in rows_of(speech / "librispeech-dev") if 5 < row["duration"] < 20]
    random, cases = np.random.default_rng(0), []
    for kind, names in BEDS.items():
        sounds = [bed(speech, name) for name in names]
        for level_db in _LEVELS_DB:
            for index, chosen in enumerate(
                random.permutation(len(clips))[: 60 if (kind, level_db) == ("music", 10) else 16]
            ):
                clip, sound = at_level(read_audio(clips[chosen]["path"]), 0.05), sounds[index % len(sounds)]
                under = np.resize(np.roll(sound, random.integers(len(sound))), len(clip) + 2 * _LEAD)
                samples = np.pad(clip, _LEAD) + at_level(under, 0.05 / 10 ** (level_db / 20))
                condition = f"{kind} at -{level_db} dB"
                cases.append(Case(f"{condition} {index}", condition, clips[chosen]["text"], samples))
    return cases


def two_languages(speech):
    """Twenty sentences that alternate between English and German, with no language given, and the same ones apart."""
    german = [row for row in rows_of(speech / "multilingual") if row["language"] == "de"][:10]
    english = [row for row in rows_of(speech / "librispeech-dev") if 3 < row["duration"] < 12][:10]
    rows = [row for pair in zip(english, german, strict=True) for row in pair]
    apart = [
        Case(row["path"].name, "apart", row["text"], at_level(read_audio(row["path"]), 0.05), None) for row in rows
    ]
    cases, text = [], " ".join(case.reference for case in apart)
    for pause_s in (0.5, 1, 3):
        samples = np.concatenate([np.pad(case.samples, (0, round(pause_s * RATE))) for case in apart])
        cases.append(Case(f"pauses of {pause_s} s", f"pauses of {pause_s} s", text, samples, None))
    return [*apart, *cases]
