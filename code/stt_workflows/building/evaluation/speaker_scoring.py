"""Counts the errors in one recording's speaker labels."""

import importlib.util
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from stt_workflows.building.datasets.turns import Turn
from stt_workflows.building.evaluation.messages import LabelledWord
from stt_workflows.building.evaluation.records import SpeakerErrors
from stt_workflows.transcript.records import Segment, Transcript
from stt_workflows.transcript.text import text_units

if TYPE_CHECKING:  # the process that is measured imports this module, and its memory should not count the normalisers
    from stt_workflows.building.evaluation.spelling.normalisers import Normaliser

_MOST_FOR_MEETEVAL = 20  # speakers: it refuses more


def can_count_cpwer() -> bool:
    return importlib.util.find_spec("meeteval") is not None


def have_texts(turns: Sequence[Turn]) -> bool:
    return all(turn.text is not None for turn in turns)


def labelled_words(transcript: Transcript) -> tuple[LabelledWord, ...]:
    return tuple(word for segment in transcript.segments for word in _words_in(segment))


def speaker_errors(turns: Sequence[Turn], words: Sequence[LabelledWord], normaliser: "Normaliser") -> SpeakerErrors:
    errors = SpeakerErrors(
        words=len(words),
        wrong_words=_wrong_words(turns, words),
        speakers=len({turn.speaker for turn in turns}),
        speakers_found=len({word.speaker for word in words}),
    )
    if not have_texts(turns) or not can_count_cpwer():
        return errors
    from meeteval.wer.wer.cp import cp_word_error_rate

    said = _by_speaker(((turn.speaker, f" {turn.text}") for turn in turns), normaliser)
    heard = _by_speaker(((word.speaker, word.text) for word in words), normaliser)
    if max(len(said), len(heard)) > _MOST_FOR_MEETEVAL:
        return errors
    rate = cp_word_error_rate(said, heard or {"": ""}, reference_sort=False, hypothesis_sort=False)
    return errors.changed(cp_words=rate.length, cp_errors=rate.errors)


def _words_in(segment: Segment) -> list[LabelledWord]:
    """Where the model times no words, they share the segment's time evenly."""
    if segment.speaker is None:
        return []
    texts = text_units(segment.text)
    if len(segment.words) == len(texts):
        middles_s = [(word.start + word.end) / 2 for word in segment.words]
    else:
        word_s = (segment.end - segment.start) / len(texts)
        middles_s = [segment.start + (index + 0.5) * word_s for index in range(len(texts))]
    texts[0] = f" {texts[0]}"
    return [LabelledWord(text, middle_s, segment.speaker) for text, middle_s in zip(texts, middles_s, strict=True)]


def _wrong_words(turns: Sequence[Turn], words: Sequence[LabelledWord]) -> int:
    """Labels are paired one to one with speakers, so that most words are right.

    A word is right if its speaker is talking at its middle. A word outside all turns belongs to the nearest.
    """
    from scipy.optimize import linear_sum_assignment

    if not words:
        return 0
    starts_s = np.array([turn.start_s for turn in turns])
    ends_s = np.array([turn.end_s for turn in turns])
    speakers, speaker_of_turn = np.unique([turn.speaker for turn in turns], return_inverse=True)
    labels, label_of_word = np.unique([word.speaker for word in words], return_inverse=True)
    right = np.zeros((len(labels), len(speakers)), int)
    for word, label in zip(words, label_of_word, strict=True):
        distances_s = np.maximum(0, np.maximum(starts_s - word.middle_s, word.middle_s - ends_s))
        right[label, np.unique(speaker_of_turn[distances_s == distances_s.min()])] += 1
    return len(words) - int(right[linear_sum_assignment(right, maximize=True)].sum())


def _by_speaker(parts: Iterable[tuple[str, str]], normaliser: "Normaliser") -> dict[str, str]:
    texts = defaultdict(list)
    for speaker, text in parts:
        texts[speaker].append(text)
    return {speaker: " ".join(normaliser.split("".join(own))) for speaker, own in texts.items()}
