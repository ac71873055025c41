"""Decodes one passage until its text holds: again with beams, without the prompt, in halves, or in its gaps."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from stt_families.whisper.doubts import GUESSED, echoes_prompt, fault_of, is_invented, is_the_same_speech
from stt_families.whisper.gaps import Gap, gaps_between, without_echoes
from stt_families.whisper.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.loops import end_of_first_turn
from stt_families.whisper.passage import Passage
from stt_families.whisper.segments import SegmentBuilder
from stt_families.whisper.words import DecodedWord, words_of
from stt_workflows.plugin import Notice, Request, Segment

if TYPE_CHECKING:
    from stt_families.whisper.recogniser import WhisperRecogniser

Found = Segment | Notice | None

_MOST_RETRIES = 2  # deep, so that no audio is decoded more than three times
_SHORTEST_TO_SPLIT_S = 3.0
_LONG_GAP_S = 2.0
_SURE_OF_A_SHORT_GAP = 0.45
# Without attention to tell where the words were heard:
_LONG_ENOUGH_TO_SKIP_S = 8.0
_SPARSE_TOKENS_PER_S = 1.8  # for each second of detected speech; ordinary speech has 3 or more


class PassageDecoding:
    """For one request, in one language. Its generators yield None before each further run of the model."""

    def __init__(
        self, whisper: "WhisperRecogniser", request: Request, options: DecodingOptions, unsure_below: float
    ) -> None:
        self.whisper, self.request, self.options, self._unsure_below = whisper, request, options, unsure_below
        self.careful = options
        """The options for hard speech."""
        if (hard := whisper.settings.hard_speech) and hard.beams > 1 and options.beams == 1 and not request.beams:
            self.careful = replace(options, beams=hard.beams, is_pruned=True)

    def judged(self, passage: Passage, hypothesis: Hypothesis, is_careful: bool, depth: int = 0) -> Iterator[Found]:
        fault = fault_of(self.whisper, passage, hypothesis)
        if is_invented(self.whisper, passage, hypothesis, fault):
            yield self._notice(passage, "invented", self._text(self._without_loop(hypothesis)))
            return
        is_unsure = (hypothesis.confidence or 1) < self._unsure_below and self.careful != self.options
        if is_unsure and not is_careful and not fault:
            hypothesis = yield from self._generated(passage, self.careful)
            fault = fault_of(self.whisper, passage, hypothesis)
        if self.request.prompt and (fault or echoes_prompt(self._text(hypothesis), self.request.prompt)):
            plain = self._without_prompt()
            unprompted = yield from plain._generated(passage, plain.options)
            if not is_the_same_speech(self._text(hypothesis), self._text(unprompted)):
                yield self._notice(passage, "prompt_leak", self._text(self._without_loop(hypothesis)))
                yield from plain.judged(passage, unprompted, False, depth)
                return
        can_split = depth < _MOST_RETRIES and passage.audio.duration_s >= _SHORTEST_TO_SPLIT_S
        if can_split and (fault or self._seems_sparse(passage, hypothesis)):
            for half in passage.halves():
                yield from self._decoded(half, depth + 1)
        else:
            flag = fault or ("low_confidence" if (hypothesis.confidence or 1) < GUESSED else None)
            yield from self._with_gaps_filled(passage, self._words(self._without_loop(hypothesis)), flag, depth)

    def _decoded(self, passage: Passage, depth: int) -> Iterator[Found]:
        hypothesis = yield from self._generated(passage, self.options)
        yield from self.judged(passage, hypothesis, False, depth)

    def _generated(self, passage: Passage, options: DecodingOptions) -> Generator[None, None, Hypothesis]:
        yield None
        return next(self.whisper.generate([passage.audio], options))

    def _with_gaps_filled(
        self, passage: Passage, words: Sequence[DecodedWord], flag: str | None, depth: int
    ) -> Iterator[Found]:
        builder, done, start = SegmentBuilder(passage, self.request, flag, self.whisper.vocabulary), 0, 0
        for gap in self._gaps(passage, words) if not flag else ():
            found = yield from self._filling(passage, gap, words, depth)
            if found:
                yield from builder.build(words[done : gap.after], range(start, gap.span.start))
                yield from found
                done, start = gap.after, gap.span.stop
        yield from builder.build(words[done:], range(start, len(passage)))

    def _gaps(self, passage: Passage, words: Sequence[DecodedWord]) -> Iterator[Gap]:
        if self._follows_the_audio:
            yield from gaps_between(words, passage)
        elif self.request.timestamps and words and (end := words[-1].phrase.end):
            # Whisper may stop before the last sentence, and expect another window from there.
            rest = range(end, len(passage))
            if (speech_s := sum(map(len, passage.speech_runs(rest))) / 50) > 0.5:
                yield Gap(len(words), rest, speech_s)

    def _filling(
        self, passage: Passage, gap: Gap, words: Sequence[DecodedWord], depth: int
    ) -> Generator[Found, None, list[Segment]]:
        """A long gap is a passage like any other. A short one may be a cough or a laugh, and needs a sure reading."""
        part, plain = passage.part(gap.span), self._without_prompt()
        if depth >= _MOST_RETRIES or not words:
            if gap.speech_s >= _LONG_GAP_S:
                yield self._notice(part, "untranscribed")
            return []
        hypothesis = yield from plain._generated(part, plain.options)
        if gap.speech_s < _LONG_GAP_S:
            if fault_of(self.whisper, part, hypothesis) or (hypothesis.confidence or 1) < _SURE_OF_A_SHORT_GAP:
                return []
            found = without_echoes(self._words(hypothesis), gap, words, passage)
            return list(
                SegmentBuilder(part, self.request, None, self.whisper.vocabulary).build(found, range(len(part)))
            )
        segments = []
        for each in plain.judged(part, hypothesis, False, depth + 1):
            if isinstance(each, Segment):
                segments.append(each)
            else:
                yield each
        return segments

    @property
    def _follows_the_audio(self) -> bool:
        """A translation has another order of words."""
        return self.whisper.gives_attention and self.request.task != "translate"

    def _seems_sparse(self, passage: Passage, hypothesis: Hypothesis) -> bool:
        """Whisper sometimes passes over whole sentences, and says nothing of it."""
        if passage.audio.duration_s < _LONG_ENOUGH_TO_SKIP_S or (self._follows_the_audio and self._text(hypothesis)):
            return False
        return len(hypothesis.tokens) < _SPARSE_TOKENS_PER_S * passage.audio.speech_s()

    def _without_prompt(self) -> "PassageDecoding":
        request = replace(self.request, prompt=None)
        options = replace(self.options, prompt=self.whisper.vocabulary.prompt(request))
        return PassageDecoding(self.whisper, request, options, self._unsure_below)

    def _without_loop(self, hypothesis: Hypothesis) -> Hypothesis:
        """Keep one turn of a cycle that had to be stopped."""
        end = None if hypothesis.ended else end_of_first_turn(hypothesis.tokens, self.whisper.settings.tokens.end)
        return replace(hypothesis, tokens=hypothesis.tokens[:end])

    def _words(self, hypothesis: Hypothesis) -> list[DecodedWord]:
        spaced = bool(self.request.separator(self.request.language))
        return words_of(hypothesis, self.whisper.settings, self.whisper.vocabulary.text, spaced)

    def _text(self, hypothesis: Hypothesis) -> str:
        return self.whisper.vocabulary.text(hypothesis.tokens).strip()

    def _notice(self, passage: Passage, kind: str, detail: str = "") -> Notice:
        return Notice(*passage.seconds(range(len(passage))), kind, detail)
