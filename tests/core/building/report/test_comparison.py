import json

import pytest

from helpers import STORED, write_manifest
from made_up import SENTENCE, WRONG, report_of, results_of
from spoiled import at_most, spoil, workflow
from stt_workflows.building.evaluation.scoring import scored
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.writing import write_report


def test_compare_fails_when_a_device_has_begun_to_crash(cli, npu_run, tmp_path):
    report = Report.read(npu_run)
    crashed = report.results[-1].model_copy(update={"status": "failed", "utterances": ()})
    (tmp_path / "b.json").write_text(
        report.model_copy(update={"results": [*report.results, crashed]}).model_dump_json(), "utf-8"
    )
    assert cli("compare", npu_run, "b.json").status == 3


@pytest.mark.slow
def test_a_spoiled_model_fails_its_gate_and_compare_says_so(cli, tmp_path, clips):
    data = write_manifest(tmp_path / "d.jsonl", clips[:10])
    goal = {"type": "max-degradation", "value": 0.005}
    assert (
        cli(
            "run", workflow(tmp_path, data, goal, spoil("deafen"), evaluate_input_model=True), "--output-dir", "bad"
        ).status
        == 3
    )
    assert cli("run", workflow(tmp_path, data, at_most(1), {}), "--output-dir", "good").status == 0
    assert [cli("compare", *pair).status for pair in (("good", "bad"), ("bad", "good"), ("good", "good"))] == [3, 0, 0]


@pytest.fixture
def saved(tmp_path):
    def save(name, texts, references=None):
        (tmp_path / name).write_text(report_of(results_of(None, texts, references)).model_dump_json(), "utf-8")
        return name

    return save


def test_without_references_a_gate_on_the_error_rate_does_not_pass_and_the_texts_are_compared(cli, saved):
    first, same, other = saved("a", [SENTENCE] * 40), saved("b", [SENTENCE] * 40), saved("c", [WRONG] * 40)
    unchecked = cli("compare", first, other, "--max-wer-increase", 0.005)
    assert (unchecked.status, "could not be checked" in unchecked.out) == (3, True)
    assert [cli("compare", first, each, "--strict").status for each in (same, other)] == [0, 3]
    assert cli("compare", first, other, "--max-disagreement", 0.3, "--strict").status == 0


def test_unpaired_recordings_are_named_and_fail_a_strict_gate(cli, saved):
    whole, half = (saved(f"{count}", [SENTENCE] * count, [SENTENCE] * count) for count in (500, 250))
    outcome = cli("compare", whole, half, "--max-wer-increase", 0.005)
    assert (outcome.status, "has 250 recordings, which went unchecked: d250.wav" in outcome.out) == (0, True)
    assert [cli("compare", whole, each, "--max-wer-increase", 0.005, "--strict").status for each in (whole, half)] == [
        0,
        3,
    ]


def test_a_device_that_went_unchecked_fails_a_strict_gate_and_a_crash_fails_any(cli, saved, tmp_path):
    report = Report.read(tmp_path / saved("cpu", [SENTENCE] * 250, [SENTENCE] * 250))
    (row,) = report.results
    for name, rows in (
        ("both", [row, row.changed(device="npu", device_requested="npu")]),
        ("crashed", [row.changed(status="failed", utterances=())]),
    ):
        (tmp_path / name).write_text(report.changed(results=rows).model_dump_json(), "utf-8")
    assert [cli("compare", first, "cpu", "--strict").status for first in ("cpu", "both")] == [0, 3]
    assert cli("compare", "cpu", "crashed").status == 3


def test_any_number_of_reports_are_compared_and_written_as_json(cli, saved, tmp_path):
    names = [
        saved(name, [text] * 30, [SENTENCE] * 30) for name, text in zip("abc", (SENTENCE, SENTENCE, WRONG), strict=True)
    ]
    outcome = cli("compare", *names, "--max-wer-increase", 0.1, "--json", "found.json")
    found = json.loads((tmp_path / "found.json").read_text("utf-8"))
    assert (outcome.status, found["exit_status"], "Memory, MiB" in outcome.out) == (3, 3, True)
    assert [(row["report"], row["wer"], row["peak_rss_mib"]) for row in found["rows"]] == [
        ("A", 0, 100),
        ("B", 0, 100),
        ("C", 0.25, 100),
    ]
    assert [each["verdict"] for each in found["findings"]] == ["met", "missed"]


def test_a_report_of_the_first_release_is_said_to_have_another_input_row(cli):
    assert "measured in another way" in cli("compare", STORED / "format-1", STORED / "format-1").out


@pytest.mark.parametrize("redact", [False, True])
def test_reports_without_references_are_compared_by_their_referee(cli, tmp_path, redact):
    said = [SENTENCE] * 40
    for name, texts in (("good", [WRONG] * 4 + said[4:]), ("bad", [WRONG] * 20 + said[20:])):
        (tmp_path / name).mkdir()
        write_report(report_of(results_of(said, texts, referee=said)), tmp_path / name, redact)
    worse, better = cli("compare", "good", "bad"), cli("compare", "bad", "good", "--strict")
    assert (worse.status, better.status) == (3, 0)
    assert "estimated change in error rate, +10.00" in worse.out
    assert "where +0.5 is allowed" in worse.out


@pytest.mark.parametrize("release", ["format-1", "0.1.0/run"])
def test_an_earlier_releases_report_is_scored_again_and_compare_says_so(cli, tmp_path, release):
    old = Report.read(STORED / release)

    def as_today(result):
        return result.changed(utterances=[scored(each.changed(scoring="standard")) for each in result.utterances])

    write_report(old.changed(results=list(map(as_today, old.results))), tmp_path)
    outcome = cli("compare", STORED / release, tmp_path)
    assert (outcome.status, "+0.00" in outcome.out) == (0, True)
    assert 'A used the normaliser "leaderboard", and B "standard"' in outcome.out


def test_a_model_is_not_its_own_referee_and_later_references_serve_both_reports(cli, tmp_path):
    def save(name, results):
        (tmp_path / name).write_text(report_of(results).model_dump_json(), "utf-8")

    said, wrong = [SENTENCE] * 40, [WRONG] * 40
    save("a.json", results_of(said, said, referee=wrong))
    save("judge.json", [each.changed(source="judge") for each in results_of(None, wrong)])
    outcome = cli("compare", "a.json", "judge.json", "--max-wer-increase", 0.005)
    assert (outcome.status, "Evaluate both with a third model" in outcome.out) == (3, True)
    save("corrected.json", results_of(None, wrong, said))
    assert "B's change in error rate, +25.00" in cli("compare", "a.json", "corrected.json").out
