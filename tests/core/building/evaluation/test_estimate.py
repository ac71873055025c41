"""The change in error rate without references: by a referee, and by a listener's answers."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import SENTENCE, WRONG, report_of, results_of
from stt_workflows.building.evaluation.answers import answer_of
from stt_workflows.building.evaluation.estimate import estimated_change
from stt_workflows.building.evaluation.records import Answer
from stt_workflows.building.evaluation.sampling import in_order_of_asking

GOAL = {"max_wer_increase": 0.005}
WORDS = [f"{one}{two}{three}x" for one in "bcdfghklmn" for two in "aeiou" for three in "bdgklmnprt"]


def misheard(words, share, generator):
    kinds = ([], ["zzz"], ["zzz"], ["yyy", "www"])
    return [new for word in words for new in (generator.choice(kinds) if generator.random() < share else [word])]


def speech(seed, recordings, words, harm):
    """What was said, and what an original, a package that is worse by about `harm`, and a fair referee wrote."""
    generator = random.Random(seed)
    said = [generator.choices(WORDS, k=words) for _ in range(recordings)]
    shared = [misheard(each, 0.05, generator) for each in said]
    sides = [(shared, 0.02), (shared, 0.02 + harm / 1.25), (said, 0.06)]
    texts = [said, *([misheard(each, share, generator) for each in source] for source, share in sides)]
    return [[" ".join(each) for each in side] for side in texts]


@pytest.mark.parametrize(("harm", "verdict"), [(0.03, "missed"), (-0.015, "met"), (0.003, "undecided")])
def test_the_estimate_is_near_the_true_change_and_is_judged_like_it(harm, verdict):
    said, original, package, referee = speech(0, 6, 600, harm)
    truth = results_of(original, package, said)[1].wer_vs_input.delta
    report = report_of(results_of(original, package, referee=referee), **GOAL)
    estimate, (goal,) = report.results[1].estimated_wer_vs_input, report.goals
    assert (estimate.referee, estimate.delta) == ("judge", pytest.approx(truth, abs=0.005, rel=0.3))
    assert estimate.ci95[0] < truth < estimate.ci95[1]
    assert (goal.verdict, report.results[1].wer, "an estimated" in goal.explanation) == (verdict, None, True)


def test_more_speech_does_not_narrow_what_the_referee_may_have_misjudged():
    original, package = [WRONG, SENTENCE] * 400, [SENTENCE, WRONG] * 400
    report = report_of(results_of(original, package, referee=[SENTENCE] * 800), max_wer_increase=0.02)
    assert report.results[1].estimated_wer_vs_input.ci95[1] > 0.08 * 0.25
    assert (report.goals[0].verdict, "review" in report.goals[0].next_step) == ("undecided", True)


def test_references_and_a_referee_give_one_verdict():
    references = [SENTENCE] * 10 + [None] * 30
    referee = [WRONG] * 10 + [SENTENCE] * 30  # where there is a reference, it has no say
    report = report_of(results_of([SENTENCE] * 40, [SENTENCE] * 10 + [WRONG] * 30, references, referee=referee), **GOAL)
    package = report.results[1]
    assert (package.wer, package.score.recordings, package.wer_vs_input.delta) == (0, 10, 0)
    assert package.estimated_wer_vs_input.delta == pytest.approx(30 * 5 / 800)
    assert [goal.verdict for goal in report.goals] == ["missed"]


@pytest.mark.parametrize(("package", "verdict"), [(SENTENCE.replace("cat", "hat"), "undecided"), ("", "missed")])
def test_without_a_referee_nothing_is_estimated_and_only_a_broken_package_fails(package, verdict):
    report = report_of(results_of([SENTENCE] * 30, [package] * 30), **GOAL)
    assert (report.results[1].estimated_wer_vs_input, report.goals[0].verdict) == (None, verdict)


def test_a_place_has_its_words_as_written_its_time_and_its_effect():
    original = "Well, um, I'm at 001. Main Street now. We met on Monday, and she paid twenty-one dollars for it."
    package = "Well I'm at 001 Maine Street now. We met on Monday and she paid $21 for it, for it."
    segments = ((0, 10, 33), (40, 50, 49))
    said = original.replace("Main", "Maine")
    first, second = results_of([original], [package], [said], segments=segments)[1].utterances[0].places
    assert (first.before[-11:], first.original, first.package, first.effect) == ("I'm at 001.", "Main", "Maine", -1)
    assert (second.original, second.size, second.effect) == ("", 2, 2)
    assert 4 < first.start_s < first.end_s < 8 < 45 < second.start_s


@given(*[st.lists(st.sampled_from(["cat", "Dog,", "I'm", "um", "twenty", "5", "a", "-"]), max_size=25)] * 3)
def test_places_hold_every_difference_and_their_effects_add_up_to_about_the_change(said, original, package):
    before, after = (
        each.utterances[0] for each in results_of(*([" ".join(each)] for each in (original, package, said)))
    )
    assert sum(place.size for place in after.places) >= after.vs_input.errors
    assert bool(after.places) == bool(after.vs_input.errors)
    assert all(abs(place.effect) <= place.size and place.start_s <= place.end_s for place in after.places)
    assert sum(place.effect for place in after.places) == pytest.approx(after.errors - before.errors, abs=1)


def test_typed_words_are_scored_against_both_versions():
    utterance = results_of(["so the big cat sat down"], ["so the pig hat sat down"])[1].utterances[0]
    typed = ["So the big hat sat down.", "so the big cap sat down", "so the pig, hat sat town"]
    assert [answer_of(utterance, utterance.places[0], "neither", each).effect for each in typed] == [0, 1, -2]


def reviewed(seed, leaning, answers):
    """The true change, and its estimates before and after a listener who hears what was said."""
    said, original, package, referee = speech(seed, 3, 500, 0.005)
    referee = {"fair": referee, "to the package": package, "to the original": original}[leaning]
    true_row = results_of(original, package, said, data=f"d{seed}")[1]
    heard = {place.id: place.effect for each in true_row.utterances for place in each.places}
    before, after = results_of(original, package, referee=referee, data=f"d{seed}")
    asked = {each.id for each in in_order_of_asking([p for each in after.utterances for p in each.places])[:answers]}

    def with_answer(place):
        return place.changed(answer=Answer(choice="neither", effect=heard[place.id])) if place.id in asked else place

    answered = [each.changed(places=list(map(with_answer, each.places))) for each in after.utterances]
    corrected = estimated_change(before.utterances, answered, after.referee)
    return true_row.wer_vs_input.delta, after.estimated_wer_vs_input, corrected


@pytest.mark.slow
@pytest.mark.parametrize("leaning", ["fair", "to the package", "to the original"])
def test_answers_correct_a_referee_without_bias(leaning):
    truths, _, estimates = zip(*(reviewed(seed, leaning, 50) for seed in range(30)), strict=True)
    misses = np.array([each.delta for each in estimates]) - truths
    assert abs(misses.mean()) < 0.0015
    assert np.abs(misses).mean() < 0.004
    assert all(each.ci95[0] < truth < each.ci95[1] for truth, each in zip(truths, estimates, strict=True))


def test_with_every_answer_the_estimate_is_the_measured_change_and_its_interval_is_narrower():
    truth, unaided, estimate = reviewed(0, "fair", 1000)
    assert (estimate.delta, estimate.unanswered) == (pytest.approx(truth, abs=0.001), 0)
    assert np.ptp(estimate.ci95) < np.ptp(unaided.ci95)


def test_a_listener_who_cannot_tell_narrows_nothing():
    _, original, package, referee = speech(0, 3, 500, 0)
    before, after = results_of(original, package, referee=referee)
    unsure = Answer(choice="unsure", effect=None)
    for count in (20, 1000):
        shrugged = [
            each.changed(
                places=[place.changed(answer=unsure) for place in each.places[:count]] + [*each.places[count:]]
            )
            for each in after.utterances
        ]
        assert (
            np.ptp(estimated_change(before.utterances, shrugged, after.referee).ci95)
            >= np.ptp(after.estimated_wer_vs_input.ci95) - 1e-9
        )


def test_references_do_not_vouch_for_other_recordings_that_nothing_judges():
    references, original = [SENTENCE] * 300 + [None] * 30, [SENTENCE] * 330
    for rest, verdict in ((SENTENCE, "met"), (WRONG, "undecided"), ("", "missed")):
        report = report_of(results_of(original, original[:300] + [rest] * 30, references), **GOAL)
        assert report.goals[0].verdict == verdict


def test_speech_that_both_the_package_and_the_referee_lose_is_no_gain_but_a_loop_is():
    lost = [""] * 8 + [SENTENCE] * 152
    goal = report_of(results_of([SENTENCE] * 160, lost, referee=lost), **GOAL).goals[0]
    assert (goal.verdict, "review" in goal.next_step) == ("undecided", True)
    looping = ["thank you " * 10] * 8 + lost[8:]
    assert report_of(results_of(looping, lost, referee=lost), **GOAL).goals[0].verdict == "met"


def test_large_places_that_a_listener_cannot_tell_stay_in_doubt_however_sure_the_other_answers_are():
    garbled = " ".join(WORDS[:20])
    before, after = results_of([SENTENCE.replace("cat", "hat")] * 160, [garbled] * 8 + [SENTENCE] * 152)
    last = in_order_of_asking([place for each in after.utterances for place in each.places])[-1]

    def answered(place):
        answer = Answer(choice="unsure", effect=None) if place.size > 1 else Answer(choice="package", effect=-1)
        return place if place == last else place.changed(answer=answer)

    utterances = [each.changed(places=list(map(answered, each.places))) for each in after.utterances]
    assert estimated_change(before.utterances, utterances, None).ci95[1] > (8 * 19 - 152) / 3200
