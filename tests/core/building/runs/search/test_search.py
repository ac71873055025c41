import contextlib
import itertools
import json

import pytest

import stt_workflows
from helpers import TINY, open_page, write_json, write_manifest
from made_up import SENTENCE, report_of, results_of
from spoiled import at_most, report_in, spoil, workflow
from stt_workflows.building.report.records import CandidateRow, Report, SearchSummary
from stt_workflows.building.report.writing import write_report
from stt_workflows.building.runs.search.samplers import sampler_for
from stt_workflows.building.runs.search.selection import ranking
from stt_workflows.building.workflow.spec import SearchStrategy


@pytest.mark.parametrize("name", ["sequential", "random", "tpe"])
def test_a_sampler_gives_every_candidate_once_and_repeats_itself(name):
    def order():
        sampler, picks = sampler_for(SearchStrategy(sampler=name), [2, 3, 2]), []
        with contextlib.suppress(StopIteration):
            while True:
                picks.append(sampler.send(sum(picks[-1]) or None if picks else None))
        return picks

    assert len(set(order())) == len(order()) == 12
    assert order() == order()


@pytest.mark.slow
def test_a_search_finds_confirms_and_writes_out_its_winner_and_resumes(cli, tmp_path, clips):
    data = write_manifest(tmp_path / "d.jsonl", clips[:8])
    path = workflow(tmp_path, data, at_most(0.2), spoil({"search": ["crash", "deafen", "not at all"]}))
    assert cli("run", path).status == 0
    report = report_in(tmp_path / "out")
    assert [row["status"] for row in report["search"]["candidates"]] == ["failed", "ok", "ok"]
    assert report["search"]["winners"] == {"cpu": "candidate 3"}
    assert report["search"]["recordings"] + len(report["results"][0]["utterances"]) == 8
    assert (
        json.loads(cli("validate", "out/best_workflow.json", "--print").out)["passes"]["spoil"]["how"] == "not at all"
    )

    assert cli("run", path, "--set", "search_strategy.max_iter=2").status == 3
    assert report_in(tmp_path / "out/rejected")["search"]["candidates"][1]["result"]["timing_reused"]


def candidate(name, ms, verdict, error_rate=0.1):
    goal = report_of(results_of([SENTENCE] * 2, [SENTENCE] * 2, [SENTENCE] * 2), max_wer_increase=0.005).goals[0]
    result = results_of(None, [SENTENCE])[0].changed(latency_ms={"avg": ms})
    goals = [goal.changed(verdict=verdict, on_track=verdict != "missed")]
    return CandidateRow(
        name=name, picks={}, device_requested="cpu", status="ok", result=result, goals=goals, error_rate=error_rate
    )


def test_the_fastest_that_seems_to_meet_the_goals_wins_and_strict_takes_the_proven_one():
    rows = [candidate("fp32", 900, "met"), candidate("int8", 300, "undecided"), candidate("int4", 200, "missed")]
    assert [[row.name for row in ranking(rows, [], strict)] for strict in (False, True)] == [["int8", "fp32"], ["fp32"]]


def test_of_two_that_are_as_fast_the_more_accurate_wins():
    assert ranking([candidate("a", 300, "met", 0.2), candidate("b", 303, "met", 0.1)], [], strict=False)[0].name == "b"


@pytest.mark.usefixtures("one_clip_is_timed")
@pytest.mark.parametrize("has_references", [True, False], ids=["with references", "without"])
def test_one_command_chooses_among_models(cli, cpu_package, random_whisper, clips, tmp_path, browser, has_references):
    rows = [
        {"audio": each.audio, "language": "en"} | ({"text": each.reference} if has_references else {})
        for each in clips[:4]
    ]
    models = ["--model", random_whisper, "--model", TINY, "--set=passes.quantize.subset_size=16"]
    outcome = cli(
        "run", "whisper_cpu.json", *models, "--data", write_json(tmp_path / "d.json", rows), "--max-memory-mib", 2000
    )
    report = Report.read(tmp_path / "out")
    loser, winner = report.search.candidates
    assert (outcome.status, report.search.winners, loser.name) == (0, {"cpu": TINY}, "random-whisper")
    assert (report.source.name, report.source.licence) == (TINY, "apache-2.0")
    assert report.source == stt_workflows.load(tmp_path / "out/model").model.manifest.source
    assert [row.source for row in report.results] == [TINY, TINY]
    assert winner.error_rate == (report.results[1].wer if has_references else report.results[1].disagreement) < 0.15
    assert loser.error_vs_winner.delta > 0.8
    assert report.search.scored_against == (None if has_references else TINY)
    assert f"The package is {TINY}, the best of 2: " in outcome.out
    for width in (1280, 360):
        page = open_page(browser, tmp_path / "out", width)
        assert page.locator("h1").inner_text().startswith(TINY)
        assert (page.locator("figure svg").count(), str(tmp_path.parent) in page.locator("body").inner_text()) == (
            1,
            False,
        )


def test_the_verdict_says_why_a_candidate_won_and_the_charts_names_do_not_overprint(browser, tmp_path):
    rows = [candidate(f"candidate {rank}", 300, "met").changed(rank=rank) for rank in range(1, 6)]
    summary = SearchSummary(
        recordings=9, baseline=None, candidates=rows, winners={"cpu": "candidate 1"}, ranked_by="avg"
    )
    write_report(report_of(results_of([SENTENCE], [SENTENCE], [SENTENCE])).changed(search=summary), tmp_path)
    page = open_page(browser, tmp_path, 1280)
    assert "the best of 5: it is the fastest, ahead of candidate 2" in page.locator("#verdict").inner_text()
    boxes = [each.bounding_box() for each in page.locator("svg text", has_text="candidate").all()]
    assert len(boxes) == 5
    for one, other in itertools.combinations(boxes, 2):
        assert abs(one["x"] - other["x"]) >= one["width"] or abs(one["y"] - other["y"]) >= one["height"]
