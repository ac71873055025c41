"""Counts one transcript's errors, after the normaliser that fits its language."""

import functools
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import jiwer
import regex

from stt_workflows.evaluation.records import Score, Utterance
from stt_workflows.runtime.transcript import UNSPACED_LANGUAGES

_UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.VERSION1)


@dataclass(frozen=True)
class Normaliser:
    name: str
    unit: Literal["word", "character"]
    split: Callable[[str], list[str]]


def normaliser_for(language: str | None, reference: str) -> Normaliser:
    """The reference's script outranks the language, which may be missing or wrongly detected."""
    letters = sum(map(str.isalpha, reference))
    if language in UNSPACED_LANGUAGES or 2 * len(_UNSPACED_SCRIPT.findall(reference)) > letters:
        return Normaliser("basic, by character", "character", lambda text: list("".join(_basic(text))))
    if language in ("en", None) and 2 * len(_NOT_LATIN.findall(reference)) <= letters:
        return Normaliser("Whisper English", "word", _english)
    return Normaliser("basic", "word", _basic)


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> jiwer.WordOutput:
    return jiwer.process_words(" ".join(reference), " ".join(hypothesis))


def scored(utterance: Utterance) -> Utterance:
    if utterance.reference is None:
        return utterance
    split = normaliser_for(utterance.language, utterance.reference).split
    reference = split(utterance.reference)
    found = align(reference, split(utterance.hypothesis))
    counts = {kind: getattr(found, kind) for kind in ("substitutions", "deletions", "insertions")}
    return utterance.model_copy(update={"words": len(reference), **counts})


def word_errors(reference: str, hypothesis: str, language: str | None) -> tuple[int, int]:
    """The errors, and the words in the reference, as a report counts them."""
    split = normaliser_for(language, reference).split
    found = align(words := split(reference), split(hypothesis))
    return found.substitutions + found.deletions + found.insertions, len(words)


def pooled(utterances: Sequence[Utterance]) -> Score:
    words = sum(each.words for each in utterances)
    return Score(
        recordings=len(utterances),
        words=words,
        substitutions=sum(each.substitutions for each in utterances),
        deletions=sum(each.deletions for each in utterances),
        insertions=sum(each.insertions for each in utterances),
        wer=sum(each.errors for each in utterances) / words if words else None,
    )


def _english(text: str) -> list[str]:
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
