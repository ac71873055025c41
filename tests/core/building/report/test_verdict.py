"""The first sentence is an answer: ship, do not ship, or the one next step. The figures and their limits follow."""

import pytest

from helpers import open_page, silence, write_wav
from made_up import SENTENCE, WRONG, report_of, results_of
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.report.answer import answer
from stt_workflows.building.report.records import Compilation
from stt_workflows.building.report.redaction import redacted
from stt_workflows.building.report.verdict import sentences, verdict
from stt_workflows.building.report.writing import write_report

SAME, SPOILT = [SENTENCE] * 250, [WRONG] * 250
GOAL = {"max_wer_increase": 0.005}
REFUSAL = Compilation(graph="encoder.xml", platform="4000", ok=False, message="no")
LOST = SENTENCE.replace("while rain fell over every quiet roof", "oh")


def with_package(results, **fields):
    return [results[0], results[1].changed(**fields)]


def held():
    return results_of(SAME, SAME, SAME)


def slower(results):
    return with_package(results, speed_vs_input=results[1].speed_vs_input.changed(ratio=0.6))


def on_the_sample(package):
    return report_of([each.changed(synthetic=True) for each in results_of(SAME[:20], package, SAME)], **GOAL)


CASES = {
    "held": (lambda: report_of(held(), **GOAL), "good", "Ship: accuracy held.", "against a limit of +0.50 points"),
    "held, by a referee": (
        lambda: report_of(results_of(SPOILT[:30], SAME[:30], referee=SAME[:30]), **GOAL),
        "good",
        "Ship: accuracy held.",
        "The estimate rests on what a referee, judge, heard.",
    ),
    "unproven": (
        lambda: report_of(results_of(SAME[:4], SAME[:4], SAME), **GOAL),
        "unsure",
        "Next step: add about 196 more recordings",
        "No word differs here",
    ),
    "too unlike": (
        lambda: report_of(results_of(SAME, SPOILT), max_disagreement=0.06),
        "bad",
        "Do not ship: accuracy did not hold.",
        "against a limit of 6.00%",
    ),
    "no referee": (
        lambda: report_of(results_of(SAME[:9], [WRONG, *SAME[:8]]), **GOAL),
        "unsure",
        "Next step: name a model with --referee",
        "There are no references, and no referee.",
    ),
    "nothing to compare": (
        lambda: report_of(results_of(None, SAME[:4]), **GOAL),
        "unsure",
        "Next step: write down what is said",
        "Accuracy was not measured",
    ),
    "refused": (
        lambda: report_of(held(), **GOAL).changed(npu_compilation=[REFUSAL]),
        "bad",
        "Do not ship: the NPU's compiler refused 1 graph.",
        "the word error rate is 0.0%",
    ),
    "a second data set": (
        lambda: report_of(held(), results_of(SAME, SPOILT, SAME, "calls"), **GOAL),
        "bad",
        "Do not ship: accuracy did not hold.",
        "of speech from calls.csv, the word error rate is 25.0%",
    ),
    "no goal": (lambda: report_of(results_of(SAME[:9], SAME[:9], SAME)), "unsure", "Next step: set a goal", "0.0%"),
    "only another goal": (
        lambda: report_of(results_of(None, SAME[:9], SAME), max_wrong_speaker=0.05),
        "unsure",
        "Next step: give each recording an RTTM file",
        "It needs speakers' turns",
    ),
    "useless": (lambda: report_of(results_of(["no"] * 9, ["no"] * 9, SAME)), "bad", "Do not ship: an error", "100.0%"),
    "slower": (lambda: report_of(slower(held()), **GOAL), "unsure", "Next step: try another", "at 60% of its speed"),
    "too large": (
        lambda: report_of(with_package(held(), size_mib=9), max_size_mib=5, **GOAL),
        "bad",
        "Do not ship: the goal for size is missed.",
        "is 9.00, against a limit of 5.00",
    ),
    "not on its device": (
        lambda: report_of(with_package(held(), device_requested="npu"), **GOAL),
        "unsure",
        "Next step: measure the package on a machine with the NPU",
        "not the NPU, which was asked for",
    ),
    "lost speech": (
        lambda: report_of(results_of(SAME * 3, [LOST, *(SAME * 3)[1:]], SAME * 3), **GOAL),
        "unsure",
        "Next step: listen to the 1 place",
        "the most, 6, are dropped",
    ),
    "worse, within another goal": (
        lambda: report_of(results_of(SAME, SPOILT[:25] + SAME[25:], referee=SAME), max_disagreement=0.04),
        "unsure",
        "Next step: decide whether you accept 2.5 points more errors",
        "changed by an estimated +2.50",
    ),
    "both are deaf": (
        lambda: report_of(results_of(["no"] * 250, ["no"] * 250, referee=SAME), **GOAL),
        "unsure",
        "Next step: check the model and the language",
        "0.0% of the words differ",
    ),
    "one short reference": (
        lambda: report_of(results_of(*[["yeah", *SAME]] * 2, ["yes"] + [None] * 250, referee=["", *SAME]), **GOAL),
        "good",
        "Ship",
        "100.0% on the 1 recording with references",
    ),
    "restores more than it loses": (
        lambda: report_of(results_of([SENTENCE] + [LOST] * 20, [LOST, *SAME[:20]], SAME), **GOAL),
        "good",
        "Ship",
        "In 1 place it drops",
    ),
    "the sample": (lambda: on_the_sample(SAME[:20]), "good", "The package works on the CPU. To learn", "synthetic"),
    "broken on the sample": (lambda: on_the_sample(SPOILT[:3] + SAME[:17]), "bad", "Do not ship: even on", "3.8%"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_first_sentence_is_the_answer_and_its_reasons_follow(case):
    make, status, opening, reason = CASES[case]
    report = make()
    assert (sentences(report)[0][: len(opening)], answer(report).status) == (opening, status)
    assert reason in verdict(report)
    assert answer(redacted(report)).status == status


def test_a_package_that_crashed_on_one_data_set_has_not_passed():
    good, (original, package) = held(), results_of(SAME[:3], SAME[:3], SAME, "calls")
    report = report_of(good, **GOAL).changed(results=[*good, original, package.changed(status="failed", utterances=())])
    assert "It was not measured on calls with the CPU" in verdict(report)
    assert (answer(report).status, report.exit_status) == ("bad", 1)


def test_the_verdict_says_whom_its_range_speaks_for():
    long = [" ".join(SAME[:30])] * 3
    assert "these same speakers, and not for new ones" in verdict(report_of(results_of(long, long, long), **GOAL))


@pytest.mark.parametrize("width", [1280, 1000, 360])
@pytest.mark.parametrize(
    ("case", "colour"), [("refused", "198, 47, 47"), ("held, by a referee", "26, 127, 75"), ("no goal", "165, 106, 0")]
)
def test_the_page_shows_that_verdict_and_cuts_no_table(browser, tmp_path, width, case, colour):
    page = opened(browser, CASES[case][0](), tmp_path, width)
    assert page.locator("#verdict strong").inner_text().startswith(CASES[case][2])
    assert page.locator("#verdict").evaluate("each => getComputedStyle(each).borderLeftColor") == f"rgb({colour})"


@pytest.mark.parametrize("width", [1280, 360])
def test_corrections_do_not_hide_new_errors_and_each_has_its_time_and_a_link(browser, tmp_path, width):
    said = " ".join([SENTENCE.replace("roof", "Roof,")] * 12)
    original = said.replace("the cat sat on", "a bat spat in")
    results = results_of([original], [said.replace("Roof", "Hoof", 2)], [said])
    on_npu = results[1].changed(device_requested="npu", device="npu")
    report = report_of([*results, on_npu])
    source = DataSource(data_name=str(write_wav(tmp_path / "my calls/d0.wav", silence(1)).parent))
    (tmp_path / "out").mkdir()
    page = opened(browser, report.changed(data=[report.data[0].changed(source=source)]), tmp_path / "out", width)
    worse = page.locator("#worse tr", has=page.locator(".worse"))
    assert worse.locator("mark").all_inner_texts() == ["Roof,", "Hoof,"] * 2
    assert worse.locator("a").all_inner_texts() == ["0:02", "0:07"]
    assert worse.locator("a").first.evaluate("a => a.href").startswith((tmp_path / "my calls/d0.wav").as_uri() + "#t=1")
    assert "worse in 2 and better in 12" in page.locator("#worse").inner_text()
    text = page.locator("body").inner_text()
    assert all(each in text for each in ("Package for the CPU", "Package for the NPU", "From 8% to 9% is one point"))
    assert not [each for each in ("(delivered)", "left in float", "difference from input", "RTFx") if each in text]
    assert page.locator("nav a").evaluate_all("all => all.every(a => document.getElementById(a.hash.slice(1)))")


def test_lost_speech_is_shown_with_what_stands_in_its_place(tmp_path):
    write_report(report_of(results_of([SENTENCE], [LOST], [SENTENCE])), tmp_path)
    assert "| 6 fewer | while rain fell over every quiet roof | oh |" in (tmp_path / "report.md").read_text("utf-8")


def opened(browser, report, folder, width):
    write_report(report, folder)
    return open_page(browser, folder, width)
