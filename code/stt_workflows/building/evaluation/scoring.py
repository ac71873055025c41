"""Counts one transcript's errors, after the normaliser that fits its language."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from stt_workflows.building.datasets.source import Scoring
from stt_workflows.building.evaluation.records import CountedEdits, Edits, Score, Unit, Utterance
from stt_workflows.building.evaluation.spelling.normalisers import Normaliser, normaliser_for

CHARACTERS_IN_A_WORD = 2  # of a language that is written without spaces
_WORDS_IN_A_BLOCK = 60  # about as many as a model hears at once


def edits_between(expected: str, found: str, language: str | None, scoring: Scoring = "standard") -> CountedEdits:
    normaliser = normaliser_for(language, expected, scoring)
    return _edits(normaliser.split(expected), normaliser.split(found), normaliser.unit)


def normaliser_of(utterance: Utterance) -> Normaliser:
    return normaliser_for(utterance.language, utterance.yardstick or utterance.hypothesis, utterance.scoring)


def scored(utterance: Utterance) -> Utterance:
    """Against its reference or, without one, against the referee's text."""
    counts: dict[str, object] = dict(CountedEdits()) | {"characters": 0, "character_errors": 0, "vs_referee": None}
    text = utterance.hypothesis
    language = utterance.language
    scoring = utterance.scoring
    if utterance.reference is not None:
        normaliser = normaliser_for(language, utterance.reference, scoring)
        expected = normaliser.split(utterance.reference)
        found = normaliser.split(text)
        spelt = [normaliser.space.join(words) for words in (expected, found)]
        counts |= dict(_edits(expected, found, normaliser.unit))
        counts |= {"characters": len(spelt[0]), "character_errors": Levenshtein.distance(*spelt)}
    elif utterance.referee_text is not None:
        counts["vs_referee"] = edits_between(utterance.referee_text, text, language, scoring)
    return utterance.model_copy(update=counts)


def scored_like(utterance: Utterance, other: Utterance) -> Utterance:
    """Against the texts that another row's was, and in the same way, so that the two can be paired."""
    shared = ("reference", "referee_text", "language", "scoring")
    return scored(utterance.model_copy(update={name: getattr(other, name) for name in shared}))


def word_errors(reference: str, hypothesis: str, language: str | None) -> tuple[int, int]:
    """The errors, and the words in the reference, as a report counts them."""
    edits = edits_between(reference, hypothesis, language)
    return edits.errors, edits.words


def weights(edits: Sequence[CountedEdits]) -> list[float]:
    """Where words and characters are pooled, a character counts as part of a word."""
    is_mixed = len({each.unit for each in edits}) > 1
    return [1 / CHARACTERS_IN_A_WORD if is_mixed and each.unit == "character" else 1 for each in edits]


def pooled(edits: Sequence[CountedEdits]) -> Score:
    sums = {name: sum(getattr(each, name) for each in edits) for name in Edits.model_fields}
    weighted = list(zip(weights(edits), edits, strict=True))
    words = sum(weight * each.words for weight, each in weighted)
    errors = sum(weight * each.errors for weight, each in weighted)
    return Score(recordings=len(edits), wer=errors / words if words else None, **sums)


def length_in(unit: Unit, words: int) -> int:
    return words if unit == "word" else words * CHARACTERS_IN_A_WORD


def block_at(position: int, words: int, blocks: int) -> int:
    return min(blocks - 1, position * blocks // max(1, words))


def _edits(expected: Sequence[str], found: Sequence[str], unit: Unit) -> CountedEdits:
    block_length = length_in(unit, _WORDS_IN_A_BLOCK)
    by_block = [0] * max(1, round(len(expected) / block_length))
    kinds = {"replace": 0, "delete": 0, "insert": 0}
    for edit in Levenshtein.editops(expected, found):
        kinds[edit.tag] += 1
        by_block[block_at(edit.src_pos, len(expected), len(by_block))] += 1
    return CountedEdits(
        words=len(expected),
        substitutions=kinds["replace"],
        deletions=kinds["delete"],
        insertions=kinds["insert"],
        unit=unit,
        errors_by_block=tuple(by_block) if len(by_block) > 1 else (),
    )
