"""Gives each word its time, from the alignment of its tokens and the speech that the detector has found.

The alignment shares out all of the audio: the pauses, and any speech that the text has left out. Here each word keeps
only what it was heard in, so that the review can see what is missing.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.alignment import align
from stt_families.whisper.search.hypothesis import Attention
from stt_families.whisper.words import DecodedWord
from stt_workflows.plugin import Chunk, Span

# A word reaches no further than this from where its tokens attended most.
_REACH_BEFORE_S = 0.3
_REACH_AFTER_S = 0.4
_REACH_OF_A_NUMBER_S = 1.0
_LONGEST_TOKEN_S = 0.6

_FAINT_SPEECH = 0.3  # the detector's probability
_SHORTEST_PAUSE_S = 0.2
_ONSET_S = 0.1  # a word may begin this much before the detector finds it

_STRAY_PAUSE_S = 0.7
_STRAY_ATTENTION_SHARE = 0.3
_LETTER_S = 0.07


def word_spans(words: Sequence[DecodedWord], attention: Attention, chunk: Chunk, position_s: float) -> list[Span]:
    indices = [index for word in words for index in word.indices]
    rows = {index: row for row, index in enumerate(indices)}  # each token's row in the alignment
    alignment = align(attention, indices)
    position_times = chunk.span.start + position_s * np.arange(attention.keys.shape[1] + 1)
    stretches = chunk.stretches(above=_FAINT_SPEECH, shortest_pause_s=_SHORTEST_PAUSE_S)

    def between(first_position: int, stop_position: int) -> Span:
        return Span(float(position_times[first_position]), float(position_times[stop_position]))

    spans = []
    for word in words:
        first = rows[word.sounded_indices[0]]  # punctuation attends to the pause after it, or to the next word
        last = rows[word.sounded_indices[-1]]
        aligned = between(alignment.starts[first], alignment.starts[last + 1])
        attended = _likely_part(word, between(alignment.peaks[first], alignment.peaks[last] + 1))
        spans.append(_within_speech(aligned.clipped_to(_reach(word, attended)), attended, stretches))

    # A sentence's first word may be timed long before the rest. It is then moved up to the second word.
    for index in _first_words_before_a_pause(words, spans, chunk):
        word = words[index]
        next_span = spans[index + 1]
        later = _just_before(next_span, word, stretches)
        weights = alignment.weights[rows[word.sounded_indices[0]]]
        if _is_stray(word, spans[index], later, weights, position_times):
            spans[index] = later
            spans[index + 1] = Span(later.end, next_span.end)

    # A sentence's last words may get no time at all, and be put at the far end of the pause after it.
    for index in range(1, len(words)):
        pause = Span(spans[index - 1].end, spans[index].start)
        is_beyond_a_pause = chunk.in_recording(pause).duration_s > _STRAY_PAUSE_S
        if is_beyond_a_pause and not spans[index].duration_s and not _closes_sentence(words[index - 1]):
            spans[index] = Span(pause.start, pause.start)
    return _with_time_for_each(spans)


def _first_words_before_a_pause(words: Sequence[DecodedWord], spans: Sequence[Span], chunk: Chunk) -> list[int]:
    indices = []
    for index in range(len(words) - 1):
        opens_sentence = index == 0 or _closes_sentence(words[index - 1])
        pause = Span(spans[index].end, spans[index + 1].start)
        if opens_sentence and chunk.in_recording(pause).duration_s > _STRAY_PAUSE_S:
            indices.append(index)
    return indices


def _has_digits(word: DecodedWord) -> bool:
    return any(character.isdigit() for character in word.text)


def _closes_sentence(word: DecodedWord) -> bool:
    return any(mark in word.text[-2:] for mark in ".?!\u3002\uff1f\uff01")


def _likely_part(word: DecodedWord, attended: Span) -> Span:
    """Where a word's tokens lie too far apart for one word, the first has strayed, and the last is right."""
    longest_s = _LONGEST_TOKEN_S * len(word.sounded_indices)
    if _has_digits(word) or attended.duration_s <= longest_s:
        return attended
    return Span(attended.end - _LETTER_S * len(word.text), attended.end)


def _reach(word: DecodedWord, attended: Span) -> Span:
    if _has_digits(word):
        return attended.widened(_REACH_OF_A_NUMBER_S)
    return Span(attended.start - _REACH_BEFORE_S, attended.end + _REACH_AFTER_S)


def _within_speech(span: Span, attended: Span, stretches: Sequence[Span]) -> Span:
    """The part of the span in the stretch of speech that the word attended to."""
    touched = [stretch for stretch in stretches if stretch.distance_to(span) < 0]
    if not touched:
        return span
    nearest = min(touched, key=attended.distance_to)
    return span.clipped_to(Span(nearest.start - _ONSET_S, nearest.end))


def _is_stray(
    word: DecodedWord, span: Span, later: Span, weights: NDArray[np.float32], position_times: NDArray[np.float64]
) -> bool:
    """Whether a sentence's first word, which a long pause follows, was really said after that pause.

    To begin a sentence, Whisper attends to the next speech that it finds. That may be a breath, or a whole sentence
    that it then skips. Only the second word shows where it has gone on.
    """
    if _closes_sentence(word):
        return False
    if word.text[-1].isalnum():
        return True

    def attention_to(part: Span) -> float:
        first, stop = np.searchsorted(position_times, [part.start - _ONSET_S, part.end + _ONSET_S])
        return float(weights[first:stop].sum())

    # After a comma, as in "Well, ...", the speaker may really have paused.
    return attention_to(later) > _STRAY_ATTENTION_SHARE * attention_to(span)


def _just_before(next_word: Span, word: DecodedWord, stretches: Sequence[Span]) -> Span:
    """Where the word lies if it leads straight into the next. If that one opens the speech, they share its time."""
    onsets = [stretch.start - _ONSET_S for stretch in stretches]
    last_onset = max((onset for onset in onsets if onset <= next_word.start), default=0)
    start = max(next_word.start - _LETTER_S * len(word.text), last_onset)
    has_room = next_word.start - start >= _LETTER_S
    return Span(start, next_word.start if has_room else next_word.middle)


def _with_time_for_each(spans: Sequence[Span]) -> list[Span]:
    """The alignment may give all of a word's time to the one before it. The two then share it."""
    shared: list[Span] = []
    for span in spans:
        if not span.duration_s and shared and shared[-1].end == span.start:
            span = Span(shared[-1].middle, span.start)
            shared[-1] = Span(shared[-1].start, span.start)
        shared.append(span)
    return shared
