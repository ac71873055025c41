"""Finds speech that no word accounts for. Models pass over whole sentences at times, and say nothing of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.cutting.speech_detector import FRAME_S
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.hearing.words import HeardWord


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
    word_spans = [_time_accounted_for(word, chunk, thresholds) for word in words]
    for index in range(len(words) + 1):
        wordless = Span(
            word_spans[index - 1].end if index > 0 else chunk.span.start,
            word_spans[index].start if index < len(words) else chunk.span.end,
        )
        if wordless.duration_s <= 0:
            continue
        speech_s = chunk.speech_s(wordless)
        if speech_s >= thresholds.gap_speech_s:
            yield Gap(index, _without_ends_of_words(wordless, chunk, thresholds), speech_s, is_worth_hearing=True)
            continue
        # Less speech than that may be the ends of the two words. Only a whole stretch without a word counts.
        neighbours = word_spans[max(0, index - 1) : index + 1]
        for stretch in stretches:
            if wordless.start <= stretch.start and stretch.end <= wordless.end:
                is_word = _may_be_a_lone_word(stretch, neighbours, chunk, thresholds)
                yield Gap(index, stretch, chunk.speech_s(stretch), is_worth_hearing=is_word)


def span_to_hear(
    speech: Span, before: Sequence[HeardWord], after: Sequence[HeardWord], chunk: Chunk, thresholds: Thresholds
) -> Span:
    """That speech with a little silence round it, cut from the words before and after it at the quietest moments."""
    start = chunk.span.start
    if before:
        start = chunk.best_cut(before[-1].span.end - thresholds.word_edge_error_s, speech.start)
    end = chunk.span.end
    if after:
        end = chunk.best_cut(speech.end, after[0].span.start + thresholds.word_edge_error_s)
    if before or after:
        padded = speech.widened(thresholds.gap_pad_s)
    else:  # no silence at the end: a transducer that hears speech break off into silence may write nothing at all
        padded = Span(speech.start - thresholds.wordless_lead_s, speech.end)
    return padded.clipped_to(Span(start, end)).clipped_to(chunk.span)


def seems_sparse(hearing: Hearing, chunk: Chunk, thresholds: Thresholds) -> bool:
    """Without word times, the only sign of a gap is too little text for the speech."""
    if hearing.has_usable_word_times or chunk.duration_s < thresholds.shortest_sparse_s:
        return False
    return len(hearing.text.encode()) < thresholds.sparse_bytes_per_s * chunk.speech_s()


def _time_accounted_for(word: HeardWord, chunk: Chunk, thresholds: Thresholds) -> Span:
    """The word's own span. A number is timed too short, so it also gets the speech that runs on from it."""
    if not any(character.isdigit() for character in word.text):
        return word.span
    reach = word.span.widened(thresholds.number_reach_s).clipped_to(chunk.span)
    stretches = chunk.stretches(reach, shortest_pause_s=thresholds.number_pause_s)
    spans = [word.span, *(stretch for stretch in stretches if stretch.distance_to(word.span) <= 0)]
    return Span(min(span.start for span in spans), max(span.end for span in spans))


def _without_ends_of_words(wordless: Span, chunk: Chunk, thresholds: Thresholds) -> Span:
    """From the first speech to the last. A model would make a word of a neighbour's last or first sound."""
    stretches = chunk.stretches(wordless, shortest_pause_s=thresholds.stretch_pause_s)
    word_before_runs_on = wordless.start > chunk.span.start and stretches[0].start <= wordless.start + FRAME_S
    if word_before_runs_on and len(stretches) > 1 and stretches[0].duration_s < thresholds.lone_gap_speech_s:
        stretches = stretches[1:]
    word_after_has_begun = wordless.end < chunk.span.end and stretches[-1].end >= wordless.end - FRAME_S
    if word_after_has_begun and len(stretches) > 1 and stretches[-1].duration_s < thresholds.lone_gap_speech_s:
        stretches = stretches[:-1]
    return Span(stretches[0].start, stretches[-1].end)


def _may_be_a_lone_word(stretch: Span, neighbours: Sequence[Span], chunk: Chunk, thresholds: Thresholds) -> bool:
    if any(stretch.distance_to(word) < thresholds.stretch_pause_s for word in neighbours):
        return False
    clear_speech_s = chunk.speech_s(stretch, above=thresholds.clear_speech_probability)
    return clear_speech_s >= (thresholds.lone_gap_speech_s if neighbours else thresholds.word_speech_s)
