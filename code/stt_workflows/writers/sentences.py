"""Groups settled words into segments: one for each sentence, wherever the audio happened to be cut."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from stt_workflows.cutting.span import Span
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.words import HeardWord, confidence_of, span_of
from stt_workflows.transcript.chinese import CHINESE_LANGUAGES, in_script
from stt_workflows.transcript.records import Segment, Word
from stt_workflows.transcript.text import ends_clause, ends_sentence

# A segment also ends at a pause of this length.
_PAUSE_S = 1.5
_PAUSE_WITHOUT_PUNCTUATION_S = 0.6  # for a model that writes none
_PAUSE_IN_A_LONG_SENTENCE_S = 0.25

_LONG_SENTENCE_S = 20  # from here on, a comma ends it too
_LONGEST_SENTENCE_S = 30


class SentenceWriter:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._sentence: list[HeardWord] = []
        self._last_end_s = 0.0
        self._model_punctuates = False

    def feed(self, words: Sequence[HeardWord]) -> list[Segment]:
        """Returns the segments that are complete. An unfinished sentence waits for the next words."""
        if any(ends_clause(word.text) for word in words):
            self._model_punctuates = True
        segments = []
        for word in self._without_overlaps(words):
            if self._sentence and self._opens_segment(word):
                segments += self.finish()
            self._sentence.append(word)
        if self._sentence and ends_sentence(self._sentence[-1].text):
            segments += self.finish()
        return segments

    def finish(self) -> list[Segment]:
        """Ends the sentence in progress, if there is one."""
        words = self._sentence
        self._sentence = []
        return [self._segment(words)] if words else []

    def _without_overlaps(self, words: Iterable[HeardWord]) -> list[HeardWord]:
        """Words from two hearings may overlap a little, where the audio was cut between them."""
        ordered = []
        for word in words:
            if word.span.start < self._last_end_s:
                word = replace(word, span=Span(self._last_end_s, max(self._last_end_s, word.span.end)))
            self._last_end_s = word.span.end
            ordered.append(word)
        return ordered

    def _opens_segment(self, word: HeardWord) -> bool:
        last = self._sentence[-1]
        if word.language != last.language or word.speaker != last.speaker:
            return True
        if ends_sentence(last.text, word.text):
            return True
        pause_s = word.span.start - last.span.end
        length_s = word.span.end - self._sentence[0].span.start
        if length_s > _LONGEST_SENTENCE_S:
            return True
        if length_s > _LONG_SENTENCE_S:
            return ends_clause(last.text) or pause_s > _PAUSE_IN_A_LONG_SENTENCE_S
        return pause_s > (_PAUSE_S if self._model_punctuates else _PAUSE_WITHOUT_PUNCTUATION_S)

    def _segment(self, words: Sequence[HeardWord]) -> Segment:
        request = self._request
        language = words[0].language
        texts = [word.text for word in words]
        if request.chinese_script and language in CHINESE_LANGUAGES:
            texts = in_script(texts, request.chinese_script)
        timed_words = []
        if (request.word_times or request.timestamps) and all(word.is_timed for word in words):
            for word, text in zip(words, texts, strict=True):
                timed_words.append(Word(word.span.start, word.span.end, text.strip()))
        span = span_of(words)
        confidence = confidence_of(words)
        return Segment(
            span.start,
            span.end,
            "".join(texts).strip(),
            confidence=None if confidence is None else round(confidence, 4),
            words=tuple(timed_words),
            flag=next((word.flag for word in words if word.flag), None),
            language=language,
            tokens=tuple(token for word in words for token in word.tokens),
            speaker=words[0].speaker,
        )
