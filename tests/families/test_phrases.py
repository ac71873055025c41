import math

import pytest

from stt_families.phrases import Token, segments_of, words_of


def segments(text, logprob=0):
    tokens = [Token(f" {word}", 1000 * index, 1000 * index + 900, logprob) for index, word in enumerate(text.split())]
    return segments_of(words_of(tokens), with_words=False)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Yes.", "No.", "Ask Tom?", '"So he said."', "In 1984.", "¿Qué?"],
        ["Mr. Li, Prof. Day and J. R. Hall of the U.S. Navy, etc. and so on."],
        ["Am 3. Mai.", "Нет.", "Τι είναι;", "Un été; Paris."],
    ],
)
def test_a_segment_ends_with_its_sentence(sentences):
    assert [each.text for each in segments(" ".join(sentences))] == sentences


def test_a_segment_that_the_model_doubts_is_flagged():
    assert [segments("oh", math.log(chance))[0].flag for chance in (0.2, 0.3)] == ["low_confidence", None]
