"""Counts one transcript's errors, after the normaliser that fits its language."""

import functools
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import jiwer
import regex
from rapidfuzz.distance import Levenshtein

from stt_workflows.evaluation.records import Edits, Score, Utterance
from stt_workflows.runtime.transcript import UNSPACED_LANGUAGES

_UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.VERSION1)
_ENGLISH_WORDS = frozenset("the and of to that it you with for this have are not but they he she what be".split())
UNKNOWN_LANGUAGE = "und"


@dataclass(frozen=True)
class Normaliser:
    name: str
    unit: Literal["word", "character"]
    split: Callable[[str], list[str]]

    @property
    def space(self) -> str:
        return " " if self.unit == "word" else ""


def normaliser_for(language: str | None, reference: str) -> Normaliser:
    """The reference's script outranks the language, which may be missing or wrongly detected."""
    letters = sum(map(str.isalpha, reference))
    if language in UNSPACED_LANGUAGES or 2 * len(_UNSPACED_SCRIPT.findall(reference)) > letters:
        return Normaliser("basic, by character", "character", lambda text: list("".join(_basic(text))))
    if language in ("en", None) and 2 * len(_NOT_LATIN.findall(reference)) <= letters:
        return Normaliser("Whisper English", "word", _english)
    return Normaliser("basic", "word", _basic)


def language_of_unlabelled(texts: Iterable[str]) -> str | None:
    """For a model that detects none. None is scored as English, so it is ruled out where the words speak against it."""
    words = [word for text in texts for word in _basic(text)]
    has_accents = sum(not word.isascii() for word in words) > 0.02 * len(words)
    lacks_english = len(words) >= 50 and sum(word in _ENGLISH_WORDS for word in words) < 0.03 * len(words)
    return UNKNOWN_LANGUAGE if has_accents or lacks_english else None


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> jiwer.WordOutput:
    return jiwer.process_words(" ".join(reference), " ".join(hypothesis))


def edits_between(expected: str, found: str, language: str | None) -> Edits:
    split = normaliser_for(language, expected).split
    return _edits(split(expected), split(found))


def scored(utterance: Utterance) -> Utterance:
    if utterance.reference is None:
        return utterance
    normaliser = normaliser_for(utterance.language, utterance.reference)
    expected, found = normaliser.split(utterance.reference), normaliser.split(utterance.hypothesis)
    spelt = [normaliser.space.join(words) for words in (expected, found)]
    characters = {"characters": len(spelt[0]), "character_errors": Levenshtein.distance(*spelt)}
    return utterance.model_copy(update=dict(_edits(expected, found)) | characters)


def word_errors(reference: str, hypothesis: str, language: str | None) -> tuple[int, int]:
    """The errors, and the words in the reference, as a report counts them."""
    edits = edits_between(reference, hypothesis, language)
    return edits.errors, edits.words


def pooled(edits: Sequence[Edits]) -> Score:
    sums = {name: sum(getattr(each, name) for each in edits) for name in Edits.model_fields}
    wer = sum(each.errors for each in edits) / sums["words"] if sums["words"] else None
    return Score(recordings=len(edits), wer=wer, **sums)


def _edits(expected: Sequence[str], found: Sequence[str]) -> Edits:
    if expected == found:
        return Edits(words=len(expected))
    aligned = align(expected, found)
    return Edits(
        words=len(expected), **{kind: getattr(aligned, kind) for kind in Edits.model_fields if kind != "words"}
    )


def _english(text: str) -> list[str]:
    return list(_english_words(text))


@functools.lru_cache(maxsize=4096)  # it is slow, and each text is compared several times
def _english_words(text: str) -> list[str]:
    return _english_normaliser()(text.replace("\u2019", "'")).split()


@functools.cache
def _english_normaliser() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer()
    return normaliser


def _basic(text: str) -> list[str]:
    """Lower case without punctuation. Unlike Whisper's own it keeps combining marks, which are often vowels."""
    without_tags = regex.sub(r"[<\[][^<>\[\]]*[>\]]|\p{Cf}", "", unicodedata.normalize("NFKC", text).lower())
    return regex.sub(r"[\p{P}\p{S}]", " ", without_tags).split()
