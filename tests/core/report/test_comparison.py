import pytest

from helpers import write_manifest
from spoiled import at_most, spoil, workflow
from stt_workflows.report.records import Report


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
