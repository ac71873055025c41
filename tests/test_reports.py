import json
import shutil

import jsonschema
import pytest

from helpers import ROOT, utterance
from stt_workflows.engine.delivery import slowdown_warning
from stt_workflows.evaluation.records import Result, Speedup
from stt_workflows.evaluation.results import accuracy
from stt_workflows.report.records import Report
from stt_workflows.report.writing import write_report

NASTY = "=1+1 | <script>document.title='run'</script> $x$"


@pytest.fixture
def nasty(npu_run, tmp_path):
    report = Report.read(npu_run)
    results = []
    for result, hypothesis in zip(report.results, ("one cat", NASTY), strict=True):
        said = [utterance("one cat", hypothesis, audio=NASTY, speaker=f"{NASTY}{index}") for index in range(3)]
        results.append(Result(**dict(result) | {"utterances": said, "data": NASTY} | accuracy(said)))
    write_report(report.model_copy(update={"results": results, "workflow_name": NASTY}), tmp_path)
    return tmp_path


def test_the_report_follows_its_published_schema(npu_run):
    report, schema = (
        json.loads(path.read_text("utf-8")) for path in (npu_run / "report.json", ROOT / "workflows/report.schema.json")
    )
    jsonschema.validate(report, schema)
    assert {"wer_ci95", "rtfx", "latency_ms", "peak_rss_mib", "size_mib", "utterances"} <= set(report["results"][0])


def test_users_text_stays_text_in_markdown(nasty):
    text = (nasty / "report.md").read_text("utf-8")
    assert "<script>" not in text
    assert "=1+1 \\| &lt;script&gt;" in text


@pytest.mark.parametrize(
    ("width", "scheme", "paper"), [(1280, "light", "rgb(255, 255, 255)"), (360, "dark", "rgb(20, 24, 29)")]
)
def test_the_page_works_offline_in_a_browser(nasty, browser, width, scheme, paper):
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((nasty / "report.html").as_uri())
    assert len(requests) == 1
    assert page.locator("#verdict").bounding_box()["y"] < 200
    assert page.locator("#worse h3").first.inner_text() == NASTY
    assert page.locator("#worse del").first.inner_text()
    assert (page.locator("script").count(), page.locator("figure svg").count()) == (0, 2)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper


def test_an_int8_model_that_is_slower_than_its_input_is_flagged(npu_run):
    delivered = Report.read(npu_run).results[-1]
    slow, fast = (
        delivered.model_copy(update={"speed_vs_input": Speedup(ratio=ratio, lowest=ratio, highest=ratio, rounds=2)})
        for ratio in (0.8, 1.2)
    )
    assert "quantised model" in slowdown_warning(slow, is_quantised=True)
    assert slowdown_warning(fast, is_quantised=True) is None


def test_evaluate_scores_a_package_and_takes_audio_without_references(cli, npu_run, manifest, clips, tmp_path):
    assert cli("evaluate", npu_run / "model", "--data", manifest, "--output-dir", "scores").status == 0
    assert Report.read(tmp_path / "scores").results[0].wer == Report.read(npu_run).results[-1].wer
    (tmp_path / "bare").mkdir()
    shutil.copy(clips[0].audio, tmp_path / "bare")
    assert cli("evaluate", npu_run / "model", "--data", "bare", "--output-dir", "scores").status == 0
    (result,) = Report.read(tmp_path / "scores").results
    assert (result.wer, result.rtfx > 0) == (None, True)


def test_calibrating_on_the_evaluation_data_gives_a_warning(manifest):
    from stt_workflows.engine.preparation import Job
    from stt_workflows.workflow.loading import load_workflow
    from stt_workflows.workflow.overrides import Overrides

    job = Job.prepare(load_workflow("whisper_cpu.json", Overrides(data=manifest, calibration=manifest)))
    assert "4 of the 4 recordings" in job.warnings[0]


def test_a_language_that_the_model_lacks_is_named_with_its_line(cli, npu_run, manifest):
    manifest.write_text(manifest.read_text().replace('"en"', '"English"', 1).replace('"en"', '"xx"', 1))
    assert 'line 2: the model has no language "xx"' in cli("evaluate", npu_run / "model", "--data", manifest).err


def test_compare_fails_when_a_device_has_begun_to_crash(cli, npu_run, tmp_path):
    report = Report.read(npu_run)
    crashed = report.results[-1].model_copy(update={"status": "failed", "utterances": ()})
    (tmp_path / "b.json").write_text(
        report.model_copy(update={"results": [*report.results, crashed]}).model_dump_json(), "utf-8"
    )
    assert cli("compare", npu_run, "b.json").status == 3
