"""Finds speech that no word accounts for. Models pass over whole sentences at times, and say nothing of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.hearing.words import HeardWord

_CUT_SEARCH_S = 0.2  # a word's edge is only roughly known, so the cut may move this far into it


@dataclass(frozen=True)
class Gap:
    words_before: int
    """How many of the hearing's words stand before it."""
    speech: Span
    """From its first speech to its last."""
    speech_s: float
    """How much of that is speech."""
    is_worth_hearing: bool
    """False for a moment that is more likely a cough or a breath than a word."""


def find_gaps(words: Sequence[HeardWord], chunk: Chunk, thresholds: Thresholds) -> Iterator[Gap]:
    """Looks before the first word, between each two, and after the last."""
    stretches = chunk.stretches(shortest_pause_s=thresholds.stretch_pause_s)
    stretches = [stretch for stretch in stretches if stretch.duration_s >= thresholds.shortest_stretch_s]
    for index in range(len(words) + 1):
        before = words[index - 1] if index > 0 else None
        after = words[index] if index < len(words) else None
        wordless = Span(before.span.end if before else chunk.span.start, after.span.start if after else chunk.span.end)
        if wordless.duration_s <= 0:
            continue
        unreached = Span(wordless.start + _reach_s(before, thresholds), wordless.end - _reach_s(after, thresholds))
        speech_s = chunk.speech_s(unreached)
        if speech_s >= thresholds.gap_speech_s:
            speech = chunk.stretches(unreached)
            yield Gap(index, Span(speech[0].start, speech[-1].end), speech_s, is_worth_hearing=True)
            continue
        # Less speech than that may be the ends of the two words. Only a whole stretch without a word counts.
        for stretch in stretches:
            if wordless.start <= stretch.start and stretch.end <= wordless.end:
                is_word = _may_be_a_lone_word(stretch, before, after, chunk, thresholds)
                yield Gap(index, stretch, chunk.speech_s(stretch), is_worth_hearing=is_word)


def audio_of_gap(gap: Gap, words: Sequence[HeardWord], chunk: Chunk, thresholds: Thresholds) -> Chunk:
    """The gap's speech with a little silence round it, cut from its neighbours at the quietest moments."""
    start = chunk.span.start
    if gap.words_before > 0:
        start = chunk.best_cut(words[gap.words_before - 1].span.end - _CUT_SEARCH_S, gap.speech.start)
    end = chunk.span.end
    if gap.words_before < len(words):
        end = chunk.best_cut(gap.speech.end, words[gap.words_before].span.start + _CUT_SEARCH_S)
    padded = gap.speech.widened(thresholds.gap_pad_s)
    if not words:  # a transducer that hears speech break off into silence may write nothing at all
        padded = Span(gap.speech.start - thresholds.gap_pad_s / 2, gap.speech.end)
    return chunk.part(padded.clipped_to(Span(start, end)).clipped_to(chunk.span))


def seems_sparse(hearing: Hearing, chunk: Chunk, thresholds: Thresholds) -> bool:
    """Without word times, the only sign of a gap is too little text for the speech."""
    if hearing.follows_the_audio or chunk.duration_s < thresholds.shortest_sparse_s:
        return False
    return len(hearing.text.encode()) < thresholds.sparse_bytes_per_s * chunk.speech_s()


def _reach_s(word: HeardWord | None, thresholds: Thresholds) -> float:
    has_digits = word is not None and any(character.isdigit() for character in word.text)
    return thresholds.number_reach_s if has_digits else 0


def _may_be_a_lone_word(
    stretch: Span, before: HeardWord | None, after: HeardWord | None, chunk: Chunk, thresholds: Thresholds
) -> bool:
    neighbours = [word for word in (before, after) if word]
    for word in neighbours:
        if stretch.distance_to(word.span) < thresholds.stretch_pause_s + _reach_s(word, thresholds):
            return False
    clear_speech_s = chunk.speech_s(stretch, above=thresholds.clear_speech_probability)
    return clear_speech_s >= (thresholds.lone_gap_speech_s if neighbours else thresholds.word_speech_s)
