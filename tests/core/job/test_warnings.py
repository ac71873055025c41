from stt_workflows.evaluation.records import Speedup
from stt_workflows.job.delivery import slowdown_warning
from stt_workflows.report.records import Report


def test_calibrating_on_the_evaluation_data_gives_a_warning(manifest):
    from stt_workflows.job.preparation import Job
    from stt_workflows.workflow.loading import load_workflow
    from stt_workflows.workflow.overrides import Overrides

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
