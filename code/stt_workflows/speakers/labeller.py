"""Follows one recording's words, and gives each a speaker once it has seen them all."""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.hearing.speech_model import failures_of_the_model
from stt_workflows.hearing.words import HeardWord, span_of
from stt_workflows.speakers.assignment import speakers_of
from stt_workflows.speakers.embedder import Embedder, Embeddings
from stt_workflows.speakers.phrases import PAUSE_S, phrases_of, speech_of
from stt_workflows.transcript.speakers import Speakers, speaker_name
from stt_workflows.transcript.text import ends_sentence

_CLIPS_AT_ONCE = 128

# What a change of speaker costs, against 1 after a pause.
_AFTER_A_SENTENCE = 0.1
_IN_UNBROKEN_SPEECH = 3.3


class SpeakerLabeller:
    """It keeps audio only until the words in it are settled, and embeddings only until the recording ends."""

    def __init__(self, embedder: Embedder, speakers: Speakers) -> None:
        self._embedder = embedder
        self._count = None if speakers == "auto" else speakers
        self._chunks: deque[Chunk] = deque()
        self._words: deque[HeardWord] = deque()  # of those chunks
        self._phrases: list[Sequence[HeardWord]] = []
        self._durations_s: list[float] = []
        self._clips: list[Samples] = []  # of the last phrases, which have no embeddings yet
        self._embeddings: list[Embeddings] = []

    def add_chunks(self, chunks: Iterable[Chunk]) -> None:
        self._chunks += chunks

    def add_words(self, words: Iterable[HeardWord]) -> None:
        self._words += words

    def settle(self, unheard_chunks: int) -> None:
        """All words have been added, but for those of so many chunks at the end."""
        while len(self._chunks) > unheard_chunks:
            chunk = self._chunks.popleft()
            is_last_heard = len(self._chunks) == unheard_chunks
            words = []
            while self._words and (is_last_heard or self._words[0].span.middle < self._chunks[0].span.start):
                words.append(self._words.popleft())
            self._add_phrases(words, chunk)

    def finish(self) -> list[HeardWord]:
        """All the words, each with its speaker. The first to speak is A."""
        self.settle(unheard_chunks=0)
        self._embed_clips()
        if not self._phrases:
            return []
        embeddings = np.concatenate(self._embeddings)
        self._embeddings = []
        change_costs = [0.0, *itertools.starmap(_change_cost, itertools.pairwise(self._phrases))]
        numbers = speakers_of(
            embeddings, np.array(self._durations_s), np.array(change_costs), self._embedder.thresholds, self._count
        ).tolist()
        names = {number: speaker_name(place) for place, number in enumerate(dict.fromkeys(numbers))}
        phrases = self._phrases
        self._phrases = []
        return [
            replace(word, speaker=names[number])
            for phrase, number in zip(phrases, numbers, strict=True)
            for word in phrase
        ]

    def _add_phrases(self, words: Sequence[HeardWord], chunk: Chunk) -> None:
        for phrase in phrases_of(words):
            clip = speech_of(span_of(phrase), chunk)
            self._phrases.append(phrase)
            self._durations_s.append(len(clip) / RATE)
            self._clips.append(clip)
            if len(self._clips) == _CLIPS_AT_ONCE:
                self._embed_clips()

    def _embed_clips(self) -> None:
        if self._clips:
            with self._embedder.lock, failures_of_the_model():
                self._embeddings.append(self._embedder.embed(self._clips))
            self._clips = []


def _change_cost(before: Sequence[HeardWord], after: Sequence[HeardWord]) -> float:
    if ends_sentence(before[-1].text, after[0].text):
        return _AFTER_A_SENTENCE
    pause_s = after[0].span.start - before[-1].span.end
    return 1.0 if pause_s >= PAUSE_S else _IN_UNBROKEN_SPEECH
