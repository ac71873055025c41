"""Sounds that are not speech, and the sample's speech at a known level."""

import numpy as np

from helpers import RATE, silence
from stt_workflows.audio.reading import read_audio

LEVEL = 0.05


def at_level(samples, rms=LEVEL):
    return (samples * rms / np.sqrt(np.mean(np.square(samples)))).astype(np.float32)


def spoken(clips, pause_s=0.4):
    return np.concatenate([part for each in clips for part in (at_level(read_audio(each.audio)), silence(pause_s))])


def said(clips):
    return " ".join(each.reference for each in clips)


def seconds(length_s):
    return np.arange(round(length_s * RATE)) / RATE


def tune(length_s, rms=LEVEL):
    """Struck chords on a pentatonic scale, three a second."""
    time, random = seconds(1 / 3), np.random.default_rng(1)
    chords = 196 * 2 ** (random.choice([0, 2, 4, 7, 9, 12, 14, 16], (3 * length_s + 1, 3)) / 12)
    waves = np.sin(2 * np.pi * chords[:, :, None, None] * np.arange(1, 6)[:, None] * time) / np.arange(1, 6)[:, None]
    return at_level((waves.sum(axis=(1, 2)) * np.exp(-7 * time)).ravel()[: length_s * RATE], rms)


def knocks(length_s, rms=LEVEL):
    """A wooden board, hit about twice a second."""
    time, random = seconds(0.15), np.random.default_rng(2)
    board = sum(np.sin(2 * np.pi * hertz * time) for hertz in (170, 430, 910)) + random.normal(size=len(time))
    hits = np.zeros(length_s * RATE)
    hits[random.integers(len(hits), size=2 * length_s)] = random.uniform(0.4, 1, 2 * length_s)
    return at_level(np.convolve(hits, board * np.exp(-45 * time))[: len(hits)], rms)


def hum(length, hertz=50):
    time = np.arange(length) / RATE
    return (0.25 * np.sin(2 * np.pi * hertz * time) + 0.1 * np.sin(6 * np.pi * hertz * time)).astype(np.float32)
