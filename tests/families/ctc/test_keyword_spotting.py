import itertools

import numpy as np
import pytest

from stt_families.ctc_keywords import Alphabet, KeywordSpotter
from stt_families.keywords import check_spellings
from stt_workflows import InputError

LABELS = ["", " ", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]


def frames(heard, runners_up):
    """Each letter for one frame, with a blank after it. Where they differ, the runner-up is close behind."""
    logits = np.full((2 * len(heard), len(LABELS)), -20, np.float32)
    logits[1::2, 0] = 0
    for index, (best, second) in enumerate(zip(heard, runners_up, strict=True)):
        logits[2 * index, LABELS.index(second)] = -2
        logits[2 * index, LABELS.index(best)] = 0
    return logits


def text_of(logits, *keywords):
    labels = KeywordSpotter(keywords, LABELS).labels(logits)
    return "".join(LABELS[label] for label, _ in itertools.groupby(labels))


def test_keywords_that_nearly_fit_are_taken_also_side_by_side():
    logits = frames("SEE NOB NASTER GRINNARD", "SEE NOB NOSTER GRIGNARD")
    assert text_of(logits, "Nob Noster", "Grignard", "Castelli") == "SEE NOB NOSTER GRIGNARD"
    assert text_of(logits, "Castelli", "Nob Mister") == "SEE NOB NASTER GRINNARD"


def test_a_keyword_is_not_found_inside_a_longer_word():
    assert text_of(frames("NEWCASTLE CASTLES", "NEWCASTLA CASTLAS"), "Castla") == "NEWCASTLE CASTLES"


def test_accents_and_hyphens_are_spelt_as_the_model_can():
    assert text_of(frames("ZOA SMITH", "ZOE SMITH"), "Zoë-Smith") == "ZOE SMITH"


def test_what_cannot_be_spelt_is_named(caplog):
    check_spellings(["B12", "Grignard"], Alphabet(LABELS).can_write)
    assert 'cannot spell "B12"' in caplog.text
    with pytest.raises(InputError, match="numbers in words"):
        check_spellings(["B12"], Alphabet(LABELS).can_write)
