import json

import jsonschema
import numpy as np
import pytest

from helpers import ROOT, utterance
from stt_workflows.building.evaluation.messages import TimedTranscript
from stt_workflows.building.evaluation.places import places_between
from stt_workflows.building.evaluation.records import Result
from stt_workflows.building.evaluation.results import accuracy
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.writing import write_report

NASTY = "=1+1 | <script>document.title='run'</script> $x$"


@pytest.fixture
def nasty(npu_run, tmp_path):
    report = Report.read(npu_run)
    results = []
    for result, hypothesis in zip(report.results, ("one cat", NASTY), strict=True):
        said = [utterance("one cat", hypothesis, audio=NASTY, speaker=f"{NASTY}{index}") for index in range(3)]
        if results:
            timed = TimedTranscript(hypothesis=hypothesis, language="en", duration_s=1)
            said = [each.changed(places=places_between(results[0].utterances[0], each, timed, None)) for each in said]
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
    assert page.locator("#worse mark").nth(1).inner_text() == NASTY
    assert (page.locator("script").count(), page.locator("figure svg").count()) == (0, 2)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper


def test_the_report_says_what_ran_where(npu_run):
    report = json.loads((npu_run / "report.json").read_text("utf-8"))
    baseline, delivered = report["results"]
    assert (baseline["model"], delivered["delivered"], delivered["synthetic"]) == ("input", True, True)
    assert delivered["wer"] <= baseline["wer"] + 0.06
    assert int(report["passes"][-1]["notes"]["largest_activation"].split()[0]) < np.finfo(np.float16).max
    if delivered["device"] != "npu":
        assert "It runs on the CPU, its fallback" in (npu_run / "report.md").read_text("utf-8")
