"""Takes one recording's chunks, makes passages of them, and gives each its language and its kind of search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stt_families.whisper.decoding import Found, PassageDecoding
from stt_families.whisper.difficulty import Difficulty
from stt_families.whisper.languages import LanguageTracker
from stt_families.whisper.passage import Passage
from stt_workflows.plugin import RATE, Chunk, Decoder, Request

if TYPE_CHECKING:
    from stt_families.whisper.recogniser import WhisperRecogniser

_CHUNKS_FOR_LANGUAGE = 3
_LONGEST_JOINED_PAUSE = 10 * RATE
_RARELY_JOINED = 2 / 3  # of the window


class RecordingDecoder(Decoder):
    def __init__(self, whisper: "WhisperRecogniser", request: Request) -> None:
        self._whisper, self._request, self._hard = whisper, request, whisper.settings.hard_speech
        self._options_in = whisper.decoding_options(request)
        self._languages = None if request.language else LanguageTracker(whisper, request.languages)
        self._waiting: list[Chunk] = []
        self._difficulty = Difficulty(self._hard) if self._hard else None
        self._has_run = False

    def feed(self, chunks: Sequence[Chunk]) -> Iterator[Found]:
        self._waiting += chunks
        for chunk in filter(self._stays_whole, chunks):
            self._whisper.expect(chunk)
        if self._difficulty:
            self._difficulty.hear(chunks)
        if not self._languages or self._languages.has_begun or len(self._waiting) >= _CHUNKS_FOR_LANGUAGE:
            yield from self._decode_waiting(is_last=False)

    def finish(self) -> Iterator[Found]:
        return self._decode_waiting(is_last=True)

    def _stays_whole(self, chunk: Chunk) -> bool:
        """Whether it is part of a long recording, and unlikely to be joined with another."""
        is_easy = not self._difficulty or self._difficulty.is_hard is False
        return chunk.of_long_recording and (is_easy or len(chunk.samples) > _RARELY_JOINED * self._whisper.window)

    def _decode_waiting(self, is_last: bool) -> Iterator[Found]:
        while groups := self._ready(is_last):
            if self._has_run:
                yield None
            self._has_run, self._waiting = True, self._waiting[sum(map(len, groups)) :]
            passages = [Passage.of(group) for group in groups]
            if not self._languages:
                yield from self._decode(passages, self._request.language)
                continue
            if not self._languages.has_begun:
                self._languages.begin([*passages, *(Passage.of([each]) for each in self._waiting[:2])])
            for index, (part, language) in enumerate(self._languages.parts(passages[0])):
                yield from [None] * bool(index)
                yield from self._decode([part], language)

    def _ready(self, is_last: bool) -> list[list[Chunk]]:
        """The chunks of the passages to decode now. Hard speech waits until it fills a passage."""
        whisper, waiting = self._whisper, self._waiting
        if not self._hard or not self._difficulty or self._difficulty.is_hard is False:
            count = 1 if self._languages else whisper.batch_size
            return [[chunk] for chunk in waiting[:count]] if is_last or len(waiting) >= count else []
        longest = min(whisper.window, (self._hard.max_segment_s or whisper.window) * RATE)
        lengths = np.cumsum([len(chunk.samples) for chunk in waiting])
        for count in range(1, len(waiting)):
            if lengths[count] > longest or waiting[count].start - waiting[count - 1].kept.stop > _LONGEST_JOINED_PAUSE:
                return [waiting[:count]]
        return [waiting] if is_last and waiting else []

    def _decode(self, passages: Sequence[Passage], language: str | None) -> Iterator[Found]:
        request, difficulty = replace(self._request, language=language), self._difficulty
        unsure_below = difficulty.unsure_below if difficulty else 0
        decoding = PassageDecoding(self._whisper, request, self._options_in(language), unsure_below)
        is_careful = bool(difficulty and difficulty.is_hard)
        options = decoding.careful if is_careful else decoding.options
        hypotheses = self._whisper.generate([passage.audio for passage in passages], options)
        for index, passage in enumerate(passages):
            yield from [None] * bool(index)
            hypothesis = next(hypotheses)
            if difficulty:
                difficulty.note(hypothesis)
            yield from decoding.judged(passage, hypothesis, is_careful)
