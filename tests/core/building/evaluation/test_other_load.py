"""Other programs cannot inflate a timing. Their load is made up here, since a test must not depend on the clock."""

import itertools
import subprocess
import sys

import pytest

from helpers import SPOKEN, build, unzipped, write_json
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.evaluation import other_load
from stt_workflows.building.evaluation.measuring import ModelProcess, measure
from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.building.report.records import Report
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU


@pytest.fixture
def disturbed(monkeypatch):
    """Call it with the answers to each look at the machine, in turn."""
    monkeypatch.setattr(other_load, "_GLANCE_S", 0.001)
    monkeypatch.setattr(other_load, "_PATIENCE_S", 0.003)
    return lambda answers: monkeypatch.setattr(other_load.OtherLoad, "disturbs", lambda *_: next(answers))


def test_a_disturbed_round_is_timed_again_for_every_model(tmp_path, disturbed, monkeypatch):
    def transcribe(process, recording, real=ModelProcess.transcribe):
        asked.append(recording.name)
        return [each.changed(latency_ms=len(asked)) for each in real(process, recording)]

    asked, model = [], ModelOnDevice("package", Model.open(unzipped("ctc-onnx", tmp_path)), CPU)
    monkeypatch.setattr(ModelProcess, "transcribe", transcribe)
    disturbed(itertools.chain([False, False, False, True], itertools.repeat(False)))
    first, second = measure([model, model], [Recording(name, "", SPOKEN) for name in "abc"], None)
    assert "".join(asked) == "aabbccbb"
    assert [[each.latency_ms for each in one.transcripts] for one in (first, second)] == [[1, 8, 5], [2, 7, 6]]


def test_on_a_machine_that_stays_busy_there_is_no_timing_and_a_goal_on_it_is_undecided(cli, tmp_path, disturbed):
    disturbed(itertools.repeat(True))
    package = unzipped("ctc-onnx", tmp_path / "package")
    data = write_json(tmp_path / "d.json", [{"audio": SPOKEN, "text": "stored"}] * 2)
    goals = ["--min-rtfx", 0.001, "--max-latency-ms", 0.001]
    outcome = cli("evaluate", package, "--data", data, "--live", *goals, "--output-dir", "out")
    report = Report.read(tmp_path / "out")
    (row,) = report.results
    assert (row.rtfx, row.latency_ms, row.load_s, row.live, row.wer is None) == (None, None, None, None, False)
    assert (outcome.status, [goal.verdict for goal in report.goals]) == (0, ["undecided"] * 2)
    assert "other programs kept the processor busy" in outcome.out
    assert cli("compare", "out", "out", "--max-slowdown", 2).status == 3


@pytest.mark.slow
def test_a_search_without_timings_says_that_speed_did_not_choose(tmp_path, random_whisper, disturbed):
    disturbed(itertools.repeat(True))
    speed = {"name": "rtfx", "goal": {"type": "threshold", "value": 1}}
    report, _ = build(
        tmp_path,
        random_whisper,
        "OnnxConversion",
        {"type": "FoldPadding", "optional": True},
        data_configs=[{"name": "d", "load_dataset_config": {"max_samples": 4}}],
        evaluators={"e": {"metrics": [{"name": "speed", "type": "throughput", "sub_types": [speed]}]}},
    )
    assert (report.exit_status, list(report.search.winners)) == (0, ["cpu"])
    assert any("speed played no part" in warning for warning in report.warnings)
    assert [row.speed_vs_input for row in report.results] == [None, None]


@pytest.mark.parametrize(
    ("threads", "cores_taken", "disturbs"), [(8, 1, True), (8, 0.5, False), (2, 5, False), (2, 7, True)]
)
def test_only_load_beyond_the_spare_processors_disturbs(monkeypatch, threads, cores_taken, disturbs):
    monkeypatch.setattr(other_load, "_MOST_CORES_TAKEN", 0.25)
    monkeypatch.setattr(other_load, "allowed_processors", lambda: range(8))
    monkeypatch.setattr(other_load, "_others_cpu_s", iter([0, 100 * cores_taken]).__next__)
    load = other_load.OtherLoad()
    load._started_s -= 100
    assert load.disturbs(threads) == disturbs


@pytest.mark.slow
def test_the_work_of_a_program_that_is_not_ours_is_counted():
    """Its parent has ended, so it is no child of this process."""
    busy = "import time\nwhile time.process_time() < 1: pass"
    parent = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {busy!r}])"
    before_s = other_load._others_cpu_s()
    subprocess.run([sys.executable, "-c", parent], stdout=subprocess.PIPE, check=True)  # until the pipe is closed
    assert other_load._others_cpu_s() - before_s > 0.8
