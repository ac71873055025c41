"""The first sentence says whether accuracy was measured, on what speech, and whether it held."""

import pytest

from helpers import open_page
from made_up import SENTENCE, WRONG, report_of, results_of
from stt_workflows.report.records import Compilation
from stt_workflows.report.verdict import sentences, status
from stt_workflows.report.writing import write_report

SAME, SPOILT = [SENTENCE] * 250, [WRONG] * 250
GOAL = {"max_wer_increase": 0.005}
REFUSAL = Compilation(graph="encoder.xml", platform="4000", ok=False, message="no")
CASES = {
    "held": (
        lambda: report_of(results_of(SAME, SAME, SAME), **GOAL),
        "good",
        "Accuracy held: on 250 recordings (250 min) of speech from d.csv, the word error rate is 0.0%",
    ),
    "unproven": (
        lambda: report_of(results_of(SAME[:4], SAME[:4], SAME), **GOAL),
        "unsure",
        "Accuracy was measured, but is not proven",
    ),
    "no references": (
        lambda: report_of(results_of(SAME, SPOILT), max_disagreement=0.06),
        "bad",
        "which has no references, 25.0% of the words differ",
    ),
    "nothing to compare": (
        lambda: report_of(results_of(None, SAME[:4]), **GOAL),
        "unsure",
        "Accuracy was not measured",
    ),
    "refused": (
        lambda: report_of(results_of(SAME, SAME, SAME), **GOAL).changed(npu_compilation=[REFUSAL]),
        "bad",
        "The package has failed, since the NPU's compiler refused 1 graph",
    ),
    "a second data set": (
        lambda: report_of(results_of(SAME, SAME, SAME), results_of(SAME, SPOILT, SAME, "calls"), **GOAL),
        "bad",
        "did not hold: on 250 recordings (250 min) of speech from calls.csv, the word error rate is 25.0%",
    ),
    "no goal": (lambda: report_of(results_of(SAME[:9], SAME[:9], SAME)), "unsure", "no goal was set"),
    "useless": (lambda: report_of(results_of(["no"] * 9, ["no"] * 9, SAME)), "bad", "the word error rate is 100.0%"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_first_sentence_is_about_accuracy_and_the_second_about_speed(case):
    make, colour, expected = CASES[case]
    report = make()
    first, second, *_ = sentences(report)
    assert expected in first
    assert second.startswith("On the CPU the package runs")
    assert status(report) == colour


def test_a_package_that_crashed_on_one_data_set_has_not_passed():
    good, (original, package) = results_of(SAME, SAME, SAME), results_of(SAME[:3], SAME[:3], SAME, "calls")
    report = report_of(good, **GOAL).changed(results=[*good, original, package.changed(status="failed", utterances=())])
    assert "it was not measured on calls with the CPU" in sentences(report)[0]
    assert (status(report), report.exit_status) == ("bad", 1)


@pytest.mark.parametrize("width", [1280, 1000, 360])
@pytest.mark.parametrize(
    ("case", "colour"), [("refused", "198, 47, 47"), ("a second data set", "198, 47, 47"), ("no goal", "165, 106, 0")]
)
def test_the_page_shows_that_verdict_and_cuts_no_table(browser, tmp_path, width, case, colour):
    page = opened(browser, CASES[case][0](), tmp_path, width)
    assert CASES[case][2] in page.locator("#verdict strong").inner_text()
    assert page.locator("#verdict").evaluate("each => getComputedStyle(each).borderLeftColor") == f"rgb({colour})"


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_marks_only_what_the_package_changed_and_says_what_it_leaves_out(browser, tmp_path, width):
    original = " ".join([SENTENCE.replace("rain", "train")] * 12)
    results = results_of([original], [original.replace("roof", "hoof")], [" ".join([SENTENCE] * 12)])
    on_npu = results[1].changed(device_requested="npu", device="npu")
    page = opened(browser, report_of([*results, on_npu]), tmp_path, width)
    assert page.locator("#worse mark").all_inner_texts() == ["roof", "hoof", "roof"] * 8
    assert "4 more are not" in " ".join(page.locator("#worse").inner_text().split())
    text = page.locator("body").inner_text()
    assert all(each in text for each in ("Package for the CPU", "Package for the NPU", "From 8% to 9% is one point"))
    assert not [each for each in ("(delivered)", "left in float", "difference from input", "RTFx") if each in text]


def opened(browser, report, folder, width):
    write_report(report, folder)
    return open_page(browser, folder, width)
