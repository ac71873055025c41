"""The same words, written another way, are no error. Other words still are."""

import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st
from whisper_normalizer.english import EnglishTextNormalizer

from stt_workflows.building.evaluation.scoring import edits_between

THE_SAME = [
    ("en", "five five five one two three four five six seven", "555-123-4567"),
    ("en", "five five five oh one two three four five six", "(555) 012-3456"),
    ("en", "plus one five five five one two three four five six seven", "+1 555.123.4567"),
    ("en", "at nine thirty a m", "at 9.30 am"),
    ("en", "nine oh five pm", "9:05 P.M."),
    ("en", "nine o'clock", "9:00"),
    ("en", "minus five degrees", "-5 degrees"),
    ("en", "ten to twelve people", "10-12 people"),
    ("en", "okay all right", "OK, alright"),
    ("en", "he said and I quote no", "he said (and I quote) no (laughs)"),
    ("en", "we won three two", "we won 3-2"),
    ("zh", "幺三八零零一三八零零零", "13800138000"),
    ("de", "zwölf", "12"),
    ("de", "1250 Euro", "1.250 Euro"),
    ("de", "minus zwei Komma fünf Prozent", "-2,5 %"),
    ("de", "null eins sieben sechs eins zwei", "0176 12"),
    ("de", "Straße", "STRASSE"),
    ("fr", "mille deux cent cinquante", "1\u202f250"),
    ("es", "dos mil veinticuatro", "2024"),
    ("ru", "ещё двенадцать", "еще 12"),
    ("ro", "și țară", "şi ţară"),
    ("tr", "ışık istanbul", "IŞIK İSTANBUL"),
    ("sr", "Љубав", "ljubav"),
    ("ar", "أَنا", "انا"),
    ("zh", "这是繁体字", "這是繁體字"),
    (None, "这是繁体字", "這是繁體字"),
    ("zh", "二〇二四年有百分之五十", "2024年有50%"),
    ("ja", "十二個", "12個"),
]
DIFFERENT = [
    ("en", "-5", "5"),
    ("en", "2.5", "25"),
    ("en", "555-123-4567", "555-123-4568"),
    ("en", "9.30 am", "9.30 pm"),
    ("en", "007", "7"),
    ("de", "-5", "5"),
    ("de", "2,5", "25"),
    ("de", "ein Hund", "eine Hund"),
    ("ru", "-5", "5"),
    ("pl", "20,5", "25"),
    ("und", "-5", "5"),
    ("ru", "мой", "мои"),
    ("tr", "sık", "sik"),
]


@pytest.mark.parametrize(("language", "one", "other"), THE_SAME)
def test_another_spelling_is_no_error(language, one, other):
    assert edits_between(one, other, language).errors == edits_between(other, one, language).errors == 0


@pytest.mark.parametrize(("language", "one", "other"), DIFFERENT)
def test_another_word_is_one_error(language, one, other):
    assert edits_between(one, other, language).errors == 1


@pytest.mark.parametrize(("one", "other"), [pair[1:] for pair in THE_SAME + DIFFERENT if pair[0] == "en"])
def test_the_leaderboards_scoring_is_whispers_normaliser_and_jiwer(one, other):
    expected = jiwer.process_words(*map(EnglishTextNormalizer(), (one, other)))
    edits = edits_between(one, other, "en", "leaderboard")
    assert edits.errors / edits.words == pytest.approx(expected.wer)


@given(st.text("0123456789 .,:-+%()٣a"), st.sampled_from(["en", "de", "fr", "ru", "zh", "km", "ar", "xx", None]))
def test_any_string_of_digits_and_signs_is_scored(text, language):
    assert edits_between(text, f"{text} word", language).errors > 0


@pytest.mark.parametrize("language", ["en", "de", "ru"])
def test_a_loop_of_digits_is_scored(language):
    assert edits_between("word", "9" * 5000, language).errors > 0
