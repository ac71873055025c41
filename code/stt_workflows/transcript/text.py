"""How written text falls into words and sentences, in any script."""

import re

import regex

LONGEST_UNIT = 42
"""In characters. A longer run without a space, such as an address on the web, is split so that it fits a line."""

_UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_VOWEL_BEFORE_ITS_CONSONANT = r"[\u0e40-\u0e44\u0ec0-\u0ec4]"  # Thai and Lao
_VOWEL_OR_MARK_AFTER = r"[\u0e2f\u0e30\u0e32\u0e45\u0e46\u0eb0\u0eb2\u30fc\p{M}]"
_STACKED_CONSONANT = r"(?<=[\u0e31\u1039\u17d2]\p{M}?)\p{L}"  # Thai, Burmese and Khmer
_SILENCED_CONSONANT = r"\p{L}\p{M}?[\u0e4c\u103a]"
_SYLLABLE = rf"{_VOWEL_BEFORE_ITS_CONSONANT}?\X(?:{_VOWEL_OR_MARK_AFTER}|{_STACKED_CONSONANT}|{_SILENCED_CONSONANT})*"
_UNSPACED_UNIT = rf"(?={_UNSPACED_SCRIPT}){_SYLLABLE}\p{{P}}*"
_SPACED_UNIT = rf"(?:(?! |{_UNSPACED_SCRIPT})\X){{1,{LONGEST_UNIT}}}"
_UNIT = regex.compile(rf" ?(?:{_UNSPACED_UNIT}|{_SPACED_UNIT}|\X)")

_GREEK_QUESTION_MARK = r"(?<=\p{Greek});"
_CLOSING_MARKS = r"[\"'\p{Pe}\p{Pi}\p{Pf}]*"
_SENTENCE_END = regex.compile(rf"(?:\p{{Sentence_Terminal}}|\u2026|{_GREEK_QUESTION_MARK}){_CLOSING_MARKS}$")
_CLAUSE_END = regex.compile(rf"[\p{{Terminal_Punctuation}}\u2026\u2014]{_CLOSING_MARKS}$")
_ABBREVIATIONS = (
    "Mr Mrs Ms Messrs Dr Prof St Mt Jr Rev Hon Gen Col Capt Lt Sgt Sen Gov vs cf approx "
    "Hr Fr Nr bzw ca vgl Mme Mlle Sr Sra Srta Sig Dott \u0443\u043b \u0438\u043c"
).split()
_ORDINAL = r"\d\d?"  # as in the German "3. Mai"
_INITIALS = r"(?!I\.$)(?:\w\.)*\w"  # "So do I." ends with a word
_ABBREVIATION = re.compile(rf"\W*(?:{'|'.join(_ABBREVIATIONS)}|{_ORDINAL}|{_INITIALS})\.")


def text_units(text: str) -> list[str]:
    """The parts that no line may break, each with the space before it: words, or syllables in unspaced text."""
    units: list[str] = _UNIT.findall(text)
    return units


def is_unspaced(character: str) -> bool:
    """Whether it belongs to a script that puts no space between words."""
    return regex.match(_UNSPACED_SCRIPT, character) is not None


def is_abbreviation(word: str) -> bool:
    return _ABBREVIATION.fullmatch(word.strip()) is not None


def ends_sentence(word: str, next_word: str = "") -> bool:
    """A word in lower case after the mark, as in `"Why?" he asked`, shows that the sentence goes on."""
    if not _SENTENCE_END.search(word.strip()) or is_abbreviation(word):
        return False
    return not next_word.strip()[:1].islower()


def ends_clause(word: str) -> bool:
    """Whether it closes with a comma, a full stop or the like. An apostrophe or an abbreviation's dot is none."""
    return _CLAUSE_END.search(word.strip()) is not None and not is_abbreviation(word)


def letters_of(text: str) -> str:
    """For comparing words: in lower case, and without spaces or punctuation."""
    return "".join(character for character in text.casefold() if character.isalnum())
