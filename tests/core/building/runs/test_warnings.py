import pytest

from helpers import build
from made_up import SENTENCE, report_of, results_of, toy_model
from stt_workflows import WorkError
from stt_workflows.building.evaluation.records import Speedup
from stt_workflows.building.report.records import Report
from stt_workflows.building.runs.delivery import assemble_report, slowdown_warning
from stt_workflows.building.runs.preparation import Job
from stt_workflows.building.workflow.loading import load_workflow
from stt_workflows.building.workflow.overrides import Overrides
from stt_workflows.loading.known_answer import KnownAnswer


def test_calibrating_on_the_evaluation_data_gives_a_warning(manifest):
    for name, warning in (("npu", "4 of the 4 recordings"), ("cpu", "--calibration has no effect")):
        job = Job.prepare(load_workflow(f"whisper_{name}.json", Overrides(data=manifest, calibration=manifest)))
        assert warning in job.warnings[0]


def test_an_int8_model_that_is_slower_than_its_input_is_flagged(npu_run):
    delivered = Report.read(npu_run).results[-1]
    slow, fast = (
        delivered.model_copy(update={"speed_vs_input": Speedup(ratio=ratio, lowest=ratio, highest=ratio, rounds=2)})
        for ratio in (0.8, 1.2)
    )
    assert "quantised model" in slowdown_warning(slow, is_quantised=True)
    assert slowdown_warning(fast, is_quantised=True) is None


def test_accuracy_on_the_recordings_that_calibrated_the_model_proves_nothing(manifest):
    report = report_of(results_of(*[[SENTENCE] * 300] * 3, data="evaluation"), max_wer_increase=0.005)
    verdicts = {}
    for calibration in (manifest, None):
        job = Job.prepare(load_workflow("whisper_npu.json", Overrides(data=manifest, calibration=calibration)))
        judged = assemble_report(job, toy_model(), (), report.results, report.goals)
        verdicts[calibration] = [goal.verdict for goal in judged.goals]
    assert verdicts == {manifest: ["undecided"], None: ["met"]}


def test_a_model_that_fails_on_its_sample_is_not_packaged(tmp_path, random_whisper, monkeypatch):
    monkeypatch.setattr(KnownAnswer, "of", lambda *_: 1 / 0)
    with pytest.raises(WorkError, match="not packaged: division by zero"):
        build(tmp_path, random_whisper, "OnnxConversion")
    assert not (tmp_path / "out").exists()
