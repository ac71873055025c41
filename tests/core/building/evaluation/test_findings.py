"""What an average hides: stretches of lost or invented speech, and groups that got worse."""

import pytest

from made_up import SENTENCE, WRONG, results_of

FIRST, LOST, LAST = "we met at noon to plan it", "then the budget was cut by the board", "so the trip is off for now"
WHOLE = f"{FIRST} {LOST} {LAST}"


@pytest.mark.parametrize("references", [None, [WHOLE]])
def test_a_dropped_sentence_is_named_with_its_time(references):
    segments = ((2, 10, len(FIRST)), (40, 50, len(LAST)))
    (stretch,) = results_of([WHOLE], [f"{FIRST} {LAST}"], references, segments=segments)[1].stretches
    assert (stretch.audio, stretch.kind, stretch.words, stretch.text) == ("d0.wav", "dropped", 8, LOST)
    assert (stretch.start_s, stretch.end_s) == pytest.approx((10, 40), abs=1)


def test_invented_words_are_named_from_five_in_a_row():
    package = [f"{FIRST} thank you for watching", f"{FIRST} thank you all for watching"]
    result = results_of([FIRST] * 2, package)[1]
    assert [(each.audio, each.kind, each.words) for each in result.stretches] == [("d1.wav", "added", 5)]
    score = result.disagreement_score
    assert (score.substitutions, score.deletions, score.insertions, result.disagreement) == (0, 0, 9, 9 / 14)


def test_a_loop_of_the_original_is_not_lost_speech():
    assert results_of([FIRST + " you know" * 20], [FIRST])[1].stretches == ()


def test_what_the_original_loses_too_or_alone_is_not_held_against_the_package():
    short = f"{FIRST} {LAST}"
    assert results_of([short, short], [short, WHOLE], [WHOLE] * 2)[1].stretches == ()
    assert [each.kind for each in results_of(None, [short], [WHOLE])[0].stretches] == ["dropped"]


@pytest.mark.parametrize("references", [None, [SENTENCE] * 60])
def test_a_group_that_got_clearly_worse_is_flagged(references):
    conditions = ["call", "meeting", "studio"] * 20
    package = [WRONG if each == "call" or index == 1 else SENTENCE for index, each in enumerate(conditions)]
    groups = results_of([SENTENCE] * 60, package, references, columns={"condition": conditions})[1].groups
    assert [(each.column, each.value, each.got_worse) for each in groups] == [
        ("language", "en", False),
        ("condition", "call", True),
        ("condition", "meeting", False),
        ("condition", "studio", False),
    ]
    assert [each.disagreement for each in groups[1:]] == [0.25, 0.0125, 0]
    assert all(each.disagreement_ci95[0] <= each.disagreement < each.disagreement_ci95[1] for each in groups)


def test_a_label_in_another_letter_case_is_the_same_group():
    groups = results_of([SENTENCE] * 3, [SENTENCE] * 3, columns={"condition": ["call", "studio", "CALL"]})[1].groups
    assert [(each.value, each.recordings) for each in groups[1:]] == [("call", 2), ("studio", 1)]
