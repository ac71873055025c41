"""Which normaliser splits a text into the words that are counted."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import regex

from stt_workflows.building.datasets.source import Scoring
from stt_workflows.building.evaluation.records import Unit
from stt_workflows.building.evaluation.spelling import english, letters, numbers
from stt_workflows.transcript.languages import UNSPACED_LANGUAGES

UNKNOWN_LANGUAGE = "und"
_UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.VERSION1)
_ENGLISH_WORDS = frozenset("the and of to that it you with for this have are not but they he she what be".split())


@dataclass(frozen=True)
class Normaliser:
    scoring: Scoring
    language: str | None
    unit: Unit

    @property
    def name(self) -> str:
        if self.scoring == "standard":
            return "standard, by character" if self.unit == "character" else "standard"
        if self.language == "en":
            return "Whisper English"
        return "basic, by character" if self.unit == "character" else "basic"

    @property
    def space(self) -> str:
        return " " if self.unit == "word" else ""

    def split(self, text: str) -> list[str]:
        """It is slow, and each text is compared several times, so the result is remembered."""
        return list(_remembered(self, text))

    def split_once(self, text: str) -> list[str]:
        language = self.language
        is_standard = self.scoring == "standard"
        if language == "en":
            return english.standard_words(text) if is_standard else english.leaderboard_words(text)
        text = letters.without_tags(text)
        if is_standard:
            text = numbers.in_one_form(letters.lower_case(text, language), language)
            text = letters.in_one_spelling(text, language)
        words = letters.words_in(text.lower())
        return words if self.unit == "word" else list("".join(words))


def normaliser_for(language: str | None, reference: str, scoring: Scoring = "standard") -> Normaliser:
    """The reference's script outranks the language, which may be missing or wrongly detected."""
    letter_count = sum(map(str.isalpha, reference))
    if language in UNSPACED_LANGUAGES:
        return Normaliser(scoring, language, "character")
    if 2 * len(_UNSPACED_SCRIPT.findall(reference)) > letter_count:
        by_script = "zh" if _HAN.search(reference) else None
        if _KANA.search(reference):
            by_script = "ja"
        return Normaliser(scoring, by_script, "character")
    if language in ("en", None):
        is_english = 2 * len(_NOT_LATIN.findall(reference)) <= letter_count
        return Normaliser(scoring, "en" if is_english else None, "word")
    return Normaliser(scoring, language, "word")


def language_of_unlabelled(texts: Iterable[str]) -> str | None:
    """For a model that detects none. None is scored as English, so it is ruled out where the words speak against it."""
    words = [word for text in texts for word in letters.words_in(letters.without_tags(text).lower())]
    has_accents = sum(not word.isascii() for word in words) > 0.02 * len(words)
    english_words = [word for word in words if word in _ENGLISH_WORDS]
    lacks_english = len(words) >= 50 and len(english_words) < 0.03 * len(words)
    return UNKNOWN_LANGUAGE if has_accents or lacks_english else None


@functools.lru_cache(maxsize=4096)
def _remembered(normaliser: Normaliser, text: str) -> list[str]:
    return normaliser.split_once(text)
