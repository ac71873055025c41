"""From the words of one passage to timed segments."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stt_families.whisper.passage import Passage
from stt_families.whisper.vocabulary import Vocabulary
from stt_families.whisper.words import DecodedWord, Phrase
from stt_workflows.plugin import Request, Segment, Word

# In positions of 20 ms.
_ONSET = 5  # a word may begin this much before the detector finds it
_SHORTEST_PAUSE = 10
_FAINT_SPEECH = 0.3


@dataclass(frozen=True)
class SegmentBuilder:
    passage: Passage
    request: Request
    """With the passage's language."""
    flag: str | None
    vocabulary: Vocabulary

    def build(self, words: Sequence[DecodedWord], within: range) -> Iterator[Segment]:
        """A segment ends at a timestamp, and where a pause was left out. None overlaps another."""
        earliest = within.start
        for (phrase, run), group in itertools.groupby(words, self._place):
            own = list(group)
            bounds = _overlap(run, range(earliest, within.stop))
            spans = self._word_spans(own, bounds) if self.request.word_times else []
            span = range(spans[0].start, spans[-1].stop) if spans else self._span(phrase, own, bounds)
            earliest = span.stop
            timed = (
                Word(*self.passage.seconds(each), word.text.strip()) for word, each in zip(own, spans, strict=False)
            )
            logprobs = [logprob for word in own for logprob in word.logprobs]
            confidence = round(float(np.exp(np.mean(logprobs))), 4) if logprobs else None
            text = "".join(word.text for word in own).strip()
            tokens = tuple(map(self.vocabulary.scored, (token for word in own for token in word.tokens), logprobs))
            start, end = self.passage.seconds(span)
            yield Segment(start, end, text, confidence, tuple(timed), self.flag, None, self.request.language, tokens)

    def _place(self, word: DecodedWord) -> tuple[Phrase, range]:
        return word.phrase if self.request.timestamps else Phrase(), self.passage.run_of(word.heard.start)

    def _span(self, phrase: Phrase, words: Sequence[DecodedWord], bounds: range) -> range:
        """Kept within the detected speech, since Whisper's timestamps take in the silence around it."""
        span = _overlap(range(phrase.start, bounds.stop if phrase.end is None else phrase.end), bounds)
        if words[0].heard and not _overlap(span, range(words[0].heard.start, words[-1].heard.stop)):
            span = _overlap(range(words[0].span.start, words[-1].span.stop), bounds)  # the timestamps went astray
        if not (speech := self.passage.speech_runs(span, _FAINT_SPEECH)):
            return span
        return _overlap(range(speech[0].start - _ONSET, speech[-1].stop + _ONSET), span)

    def _word_spans(self, words: Sequence[DecodedWord], bounds: range) -> list[range]:
        """The alignment gives each pause to a word, and it is taken away again here."""
        spans: list[range] = []
        for word in words:
            span = _overlap(word.span, range(spans[-1].stop if spans else bounds.start, bounds.stop))
            if speech := self.passage.speech_runs(span, _FAINT_SPEECH, _SHORTEST_PAUSE):
                nearest = min(speech, key=lambda run: max(run.start - word.heard.stop, word.heard.start - run.stop))
                span = _overlap(range(nearest.start - _ONSET, nearest.stop), span)
            if not span and spans and spans[-1].stop == span.start:  # the alignment gave its time to the last word
                middle = span.start - len(spans[-1]) // 2
                spans[-1], span = range(spans[-1].start, middle), range(middle, span.start)
            spans.append(span)
        return spans


def _overlap(span: range, bounds: range) -> range:
    """If there is none, an empty range at the nearest edge of `bounds`."""
    start = min(max(span.start, bounds.start), bounds.stop)
    return range(start, max(start, min(span.stop, bounds.stop)))
