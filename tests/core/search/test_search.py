import contextlib
import json

import pytest

from helpers import write_manifest
from spoiled import at_most, report_in, spoil, workflow
from stt_workflows.evaluation.messages import Measurement
from stt_workflows.search.samplers import sampler_for
from stt_workflows.workflow.spec import SearchStrategy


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
    assert report_in(tmp_path / "out")["search"]["candidates"][1]["result"]["timing_reused"]


def test_a_measurement_that_the_first_release_cached_is_still_read():
    stats = {"device": "cpu", "runtime": "OpenVINO", "fallback_reason": None, "load_s": 1, "peak_rss_mib": 9}
    timed = {"hypothesis": "yes", "language": "en", "duration_s": 1, "latency_ms": 2}
    read = Measurement.model_validate_json(json.dumps({"trials": [timed], "footprint": stats}))
    assert (read.transcripts[0].hypothesis, read.stats.peak_rss_mib) == ("yes", 9)
    assert Measurement.model_validate_json(read.model_dump_json()) == read
