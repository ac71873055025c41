"""The speech that an encoder is pruned for, and its languages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import TypeVar

import numpy as np

from stt_passes.pruning.variations import varied
from stt_workflows.plugin import RATE, Chunk, Dataset, Feeds, InputError, Recogniser, Recording, track

Item = TypeVar("Item")

_MOST_MINUTES = 120  # are read, of all languages together
_VARIED_SHARE = 0.5
_MOST_ROUNDS = 4  # through the speech, where there is less of it than the pass could use


@dataclass(frozen=True)
class CalibrationSpeech:
    chunks_by_language: dict[str, list[Chunk]]
    minutes_fed: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Of each language, as far as `feeds` has been taken."""

    @classmethod
    def read(cls, recogniser: Recogniser, recordings: Sequence[Recording], least_minutes: float) -> "CalibrationSpeech":
        """Every recording has its language. They give their chunks in turn, so that a long one crowds no other out."""
        by_language = defaultdict(list)
        for recording in recordings:
            by_language[str(recording.language)].append(recording)
        minutes_each = max(_MOST_MINUTES / len(by_language), 2 * least_minutes)
        return cls({language: _chunks_of(recogniser, own, minutes_each) for language, own in by_language.items()})

    def minutes(self, language: str) -> float:
        return _minutes_of(self.chunks_by_language[language])

    def only(self, languages: Iterable[str]) -> "CalibrationSpeech":
        return CalibrationSpeech({language: self.chunks_by_language[language] for language in languages})

    def feeds(self, recogniser: Recogniser) -> Iterator[Feeds]:
        """The languages take turns. The first round has half of the chunks as they are, and the second the rest."""
        labelled = _in_turn([(language, chunk) for chunk in own] for language, own in self.chunks_by_language.items())
        random = np.random.default_rng(0)
        plain_rounds = (random.random(len(labelled)) < _VARIED_SHARE).astype(int)
        for round_number in range(_MOST_ROUNDS):
            for (language, chunk), plain_round in zip(labelled, plain_rounds, strict=True):
                if round_number != plain_round:
                    _, other = labelled[random.integers(len(labelled))]
                    chunk = replace(chunk, samples=varied(chunk.samples, other.samples, random)[: recogniser.window])
                self.minutes_fed[language] += _minutes_of([chunk])
                yield recogniser.audio_feeds(chunk)


def refuse_unfit(data: Dataset, least_minutes: float) -> None:
    """What can be told without a model."""
    remedy = "Give recordings of people to --calibration. They need no transcripts, and an hour does best."
    if data.synthetic:
        raise InputError(f"a model that is pruned on the synthetic sample would fail on real speech. {remedy}")
    minutes = 0.0
    for recording in data.distinct_recordings:
        for block in recording.blocks():
            minutes += len(block) / RATE / 60
            if minutes >= least_minutes:
                return
    raise InputError(f"pruning needs {least_minutes:g} minutes of speech, and there are only {minutes:.1f}. {remedy}")


def languages_with_enough(speech: CalibrationSpeech, least_minutes: float) -> list[str]:
    found = sorted(speech.chunks_by_language)
    enough = [language for language in found if speech.minutes(language) >= least_minutes]
    if not enough:
        amounts = " and ".join(f'{speech.minutes(language):.1f} minutes of "{language}"' for language in found)
        raise InputError(
            f"the calibration speech has {amounts}, without its long pauses. Pruning needs {least_minutes:g} minutes "
            "of a language, and does best on an hour. Give more recordings to --calibration."
        )
    return enough


def _chunks_of(recogniser: Recogniser, recordings: Sequence[Recording], most_minutes: float) -> list[Chunk]:
    """Each recording may use an equal share of the minutes that are left."""
    by_recording = []
    minutes_left = most_minutes
    for index, recording in enumerate(track(recordings, "Cutting the speech", "file")):
        if minutes_left <= 0:
            break
        own: list[Chunk] = []
        for chunk in recogniser.chunks(recording.blocks()):
            own.append(chunk)
            if _minutes_of(own) >= minutes_left / (len(recordings) - index):
                break
        minutes_left -= _minutes_of(own)
        by_recording.append(own)
    return _in_turn(by_recording)


def _minutes_of(chunks: Iterable[Chunk]) -> float:
    return sum(len(chunk.samples) for chunk in chunks) / RATE / 60


def _in_turn(lists: Iterable[Sequence[Item]]) -> list[Item]:
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]
