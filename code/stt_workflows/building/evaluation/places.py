"""The places where a model's text differs from the input model's: when, in which words, and to what effect."""

import itertools
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from stt_workflows.building.evaluation.differences import Alignment, Clock, Difference, WrittenText, differences
from stt_workflows.building.evaluation.messages import TimedTranscript
from stt_workflows.building.evaluation.records import Place, Unit, Utterance
from stt_workflows.building.evaluation.scoring import block_at, length_in, normaliser_of
from stt_workflows.building.evaluation.stretches import SHORTEST, is_a_loop
from stt_workflows.files import hash_json

_CONTEXT = {"word": 4, "character": 8}
_ANCHOR_WORDS = 3  # in a row, on which all three texts agree
_ID_LENGTH = 16


def places_between(
    old: Utterance, new: Utterance, timed: TimedTranscript, by_referee: TimedTranscript | None
) -> tuple[Place, ...]:
    """`timed` is the new text's. A referee times each word, so its times are taken where there are any."""
    normaliser = normaliser_of(old)
    if normaliser.split(old.hypothesis) == normaliser.split(new.hypothesis):
        return ()
    original = WrittenText(old.hypothesis, normaliser)
    package = WrittenText(new.hypothesis, normaliser)
    yardstick = WrittenText(old.yardstick or "", normaliser)
    to_yardstick = Alignment(original.words, yardstick.words)
    found = _of_whole_words(differences(original.words, package.words), original, package)
    effects = _effects(found, original.words, package.words, yardstick.words, to_yardstick)
    counted = old.vs_yardstick or new.vs_input
    context = _CONTEXT[normaliser.unit]
    blocks = len(counted.errors_by_block) if counted else 0
    own_clock = Clock(timed)
    referees_clock = by_referee and Clock(by_referee)

    def place(difference: Difference, effect: int) -> Place:
        span = difference.expected
        said = to_yardstick.counterpart(difference.expected)
        versions = _words(original.words, span), _words(package.words, difference.found)
        if referees_clock and (said or not difference.found):
            start_s, end_s = referees_clock.span_s(yardstick.characters(said))
        else:
            start_s, end_s = own_clock.span_s(package.characters(difference.found))
        around = original.characters(range(span.start - context, span.stop + context))
        marked = original.characters(span)
        words_before = original.words[max(0, span.start - 2) : span.start]
        return Place(
            id=hash_json([old.audio_id, span.start, words_before, versions])[:_ID_LENGTH],
            start_s=start_s,
            end_s=end_s,
            block=block_at(span.start, len(original.words), max(1, blocks)),
            before=original.text[around.start : marked.start].strip(),
            original=original.quote(span),
            package=package.quote(difference.found),
            after=original.text[marked.stop : around.stop].strip(),
            size=Levenshtein.distance(*versions),
            said=None if old.yardstick is None else yardstick.quote(said),
            effect=None if old.yardstick is None else effect,
            may_be_lost_speech=old.vs_referee is not None and _may_be_lost(*versions, effect, normaliser.unit),
        )

    return tuple(itertools.starmap(place, zip(found, effects, strict=True)))


def _may_be_lost(original: Sequence[str], package: Sequence[str], effect: int, unit: Unit) -> bool:
    """The referee runs in the package's runtime, so it is no witness that words which both lack were not said."""
    shortest = length_in(unit, SHORTEST)
    words_fewer = len(original) - len(package)
    return words_fewer >= shortest and effect <= -shortest and not is_a_loop(original)


def _words(words: Sequence[str], span: range) -> list[str]:
    return list(words[span.start : span.stop])


def _of_whole_words(found: Sequence[Difference], original: WrittenText, package: WrittenText) -> list[Difference]:
    """Widened over the words that both share, until each end lies between two written words of both texts."""

    def is_gap(old: int, new: int) -> bool:
        return original.has_gap_at(old) and package.has_gap_at(new)

    widened: list[Difference] = []
    for each, following in itertools.zip_longest(found, found[1:]):
        old = each.expected.start
        new = each.found.start
        earliest = widened[-1].expected.stop if widened else 0
        while old > earliest and not is_gap(old, new):
            old = old - 1
            new = new - 1
        if widened and old == earliest:
            old = widened[-1].expected.start
            new = widened.pop().found.start
        old_stop = each.expected.stop
        new_stop = each.found.stop
        latest = following.expected.start if following else len(original.words)
        while old_stop < latest and not is_gap(old_stop, new_stop):
            old_stop = old_stop + 1
            new_stop = new_stop + 1
        widened.append(Difference(range(old, old_stop), range(new, new_stop)))
    return widened


def _effects(
    found: Sequence[Difference],
    original: Sequence[str],
    package: Sequence[str],
    said: Sequence[str],
    to_said: Alignment,
) -> Iterator[int]:
    """The errors that each place adds, as one after the other is put into the original's text.

    Only the words between the nearest anchors are aligned again, so the work grows with the length of the text.
    """
    index = 0
    while index < len(found):
        first = index
        start = _anchor_before(found[index].expected.start, found[index - 1] if index else None, to_said)
        while True:
            index += 1
            limit = found[index].expected.start if index < len(found) else len(original)
            stop = _anchor_after(found[index - 1].expected.stop, limit, to_said)
            if stop is not None or index == len(found):
                break
        window = range(start, len(original) if stop is None else stop)
        truth = _words(said, to_said.counterpart(window))
        text = _words(original, window)
        errors = Levenshtein.distance(truth, text)
        shift = -start
        for each in found[first:index]:
            text[each.expected.start + shift : each.expected.stop + shift] = _words(package, each.found)
            shift += each.growth
            before = errors
            errors = Levenshtein.distance(truth, text)
            yield errors - before


def _is_anchor(start: int, to_said: Alignment) -> bool:
    return all(map(to_said.is_matched, range(start, start + _ANCHOR_WORDS)))


def _anchor_before(position: int, earlier: Difference | None, to_said: Alignment) -> int:
    earliest = earlier.expected.stop if earlier else 0
    starts = range(position - _ANCHOR_WORDS, earliest - 1, -1)
    return next((start for start in starts if _is_anchor(start, to_said)), earliest)


def _anchor_after(position: int, limit: int, to_said: Alignment) -> int | None:
    """Where it ends."""
    starts = range(position, limit - _ANCHOR_WORDS + 1)
    return next((start + _ANCHOR_WORDS for start in starts if _is_anchor(start, to_said)), None)
