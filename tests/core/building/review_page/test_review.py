"""`review`, with its real server and, for the page, a real browser."""

import contextlib
import io
import json
import shutil
import signal
import subprocess
import sys
import threading
import wave

import httpx
import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from helpers import RATE, STORED, open_page, write_wav
from made_up import SENTENCE, report_of, results_of
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.writing import write_report
from stt_workflows.building.review_page.server import ReviewServer
from stt_workflows.building.review_page.session import Review

SAID = " ".join([SENTENCE] * 6)
NASTY = "<img/src=x/onerror=document.title='run'"
# The package is right, and the referee shares the original's errors.
ORIGINAL = SAID.replace("cat sat", "hat spat").replace("nobody", NASTY, 1)


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Two recordings, which are silent for half a minute and then hum, and a report on them."""
    monkeypatch.setenv("STT_WORKFLOWS_CACHE_DIR", str(tmp_path / "cache"))
    for number in range(2):
        hum = 0.5 * np.sin(np.arange(30 * RATE) / (9 + number))
        write_wav(tmp_path / f"calls/d{number}.wav", np.pad(hum, (30 * RATE, 0)))
    source = DataSource(data_name=str(tmp_path / "calls"))
    hashes = Dataset.load("d", source, "evaluation").audio_hashes

    def write(package=SAID, redact=False):
        results = results_of([ORIGINAL] * 2, [package] * 2, referee=[ORIGINAL] * 2, hashes=hashes)
        report = report_of(results, max_wer_increase=0.005)
        (tmp_path / "out").mkdir(exist_ok=True)
        write_report(report.changed(data=[report.data[0].changed(source=source)]), tmp_path / "out", redact)
        return tmp_path / "out"

    return write


@contextlib.contextmanager
def serving(folder, moved_to=None):
    with ReviewServer(Review(folder, moved_to), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{server.server_port}", trust_env=False) as client:
                yield client
        finally:
            server.shutdown()


def right_choice(question):
    return "first" if question["versions"][0] in SAID else "second"


@pytest.fixture
def quick_pages(monkeypatch):
    monkeypatch.setattr("stt_workflows.building.report.page.charts", lambda _: [])


@pytest.mark.usefixtures("quick_pages")
def test_answers_overturn_a_referee_and_the_next_run_asks_only_about_what_is_new(make):
    out = make()
    assert Report.read(out).goals[0].verdict == "missed"
    with serving(out) as client:
        questions = client.get("/state").json()["questions"]
        for each in questions:
            state = client.post("/answers", json={"id": each["id"], "choice": right_choice(each)}).json()
    assert {right_choice(each) for each in questions} == {"first", "second"}
    assert (state["answered"], state["questions"], state["answer"]) == (14, [], "Ship: accuracy held.")
    report = Report.read(out)
    assert (report.goals[0].verdict, report.results[1].estimated_wer_vs_input.answers) == ("met", 14)
    assert "a listener's answers at 14 of 14 places" in (out / "report.md").read_text("utf-8")

    with serving(make(SAID.replace("roof", "hoof", 1))) as client:
        state = client.get("/state").json()
    assert (state["answered"], [sorted(each["versions"]) for each in state["questions"]]) == (
        14,
        [["hoof", "roof"]] * 2,
    )


def test_a_clip_is_the_sound_at_its_place(make):
    with serving(make()) as client:
        for question in client.get("/state").json()["questions"]:
            seconds = int(question["where"][-2:])
            with wave.open(io.BytesIO(client.get(f"/clips/{question['id']}.wav").content)) as clip:
                samples = np.frombuffer(clip.readframes(10**7), "<i2")
            assert 1 < len(samples) / RATE < 9
            assert samples.any() == (seconds > 30) or 24 < seconds < 33


def test_it_serves_nothing_else_and_no_other_site(make):
    with serving(make()) as client:
        question = client.get("/state").json()["questions"][0]
        reply = {"id": question["id"], "choice": "first"}
        for path in ("/report.json", "/calls/d0.wav", "/clips/%2e%2e/calls/d0.wav", "/session.py", "/clips/00.wav"):
            assert client.get(path).status_code in (404, 409)
        assert client.get("/state", headers={"Host": "calls.example"}).status_code == 403
        assert client.post("/answers", json=reply, headers={"Origin": "http://calls.example"}).status_code == 403
        assert client.post("/answers", content=json.dumps(reply)).status_code == 400  # as a form would send it
        assert client.post("/answers", json=reply | {"choice": "package"}).status_code == 400
        assert client.get(f"/clips/{question['id']}.wav").headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert client.get("/state").json()["answered"] == 0


def test_a_later_runs_report_is_not_overwritten_and_the_answer_is_kept(make):
    out = make()
    with serving(out) as client:
        question = client.get("/state").json()["questions"][0]
        write_report(Report.read(out).changed(created="later"), out)
        assert "a later run" in client.post("/answers", json={"id": question["id"], "choice": "unsure"}).json()["error"]
    assert Report.read(out).created == "later"
    assert Review(out).state()["answered"] == 1


def test_what_cannot_be_reviewed_is_refused_with_the_reason(cli, make, tmp_path):
    assert "Run again without --redact" in cli("review", make(redact=True)).err
    assert "never differ" in cli("review", make(ORIGINAL)).err
    assert "no recording in the report lacks a reference" in cli("review", STORED / "0.1.0/run").err
    out = make()
    shutil.move(tmp_path / "calls", tmp_path / "moved")
    assert "say where to with --data" in cli("review", out).err
    assert Review(out, [str(tmp_path / "moved")]).state()["places"] == 14
    write_wav(tmp_path / "moved/d1.wav", np.zeros(RATE))
    assert "d1.wav is no longer in the data set, or its sound has changed" in cli("review", out, "--data", "moved").err


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C as a signal")
def test_the_command_listens_on_loopback_and_ends_with_the_verdict(make):
    command = [sys.executable, "-m", "stt_workflows", "review", make()]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (a shell may have it ignored)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=restore) as process:
        address = process.stdout.readline().split()[1]
        assert "Which was said?" in httpx.get(address, trust_env=False).text
        assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().startswith("Do not ship")
    assert process.returncode == 3


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_plays_each_place_and_is_answered_by_keyboard(make, browser, width):
    out = make()
    with serving(out) as client:
        page, problems = browser.new_page(viewport={"width": width, "height": 700}), []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.goto(str(client.base_url))
        questions = client.get("/state").json()["questions"]

        def press(key, at, answered):
            expect(page.locator("#question")).to_have_attribute("data-id", questions[at]["id"])
            assert page.locator("#question mark").all_inner_texts() == questions[at]["versions"]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.wait_for_timeout(200)
            page.keyboard.press(key)
            expect(page.locator("#count")).to_contain_text(f"{answered} of 14", timeout=20_000)

        press("Space", 0, 0)
        page.wait_for_function("() => document.getElementById('player').currentTime > 0")
        press("4", 0, 1)
        press("ArrowLeft", 1, 1)
        press("3", 0, 1)
        page.keyboard.type("2 more words")
        press("Enter", 0, 1)
        for at in range(1, 14):
            press("1" if right_choice(questions[at]) == "first" else "2", at, at + 1)
            if at == 5:
                page.reload()
        expect(page.locator("#done")).to_be_visible()
        expect(page.locator("#answer")).to_have_text("Ship: accuracy held.")
        assert (problems, page.locator("img").count()) == ([], 0)
    places = {place.id: place for each in Report.read(out).results[1].utterances for place in each.places}
    first = places[questions[0]["id"]]
    assert first.answer.typed.split() == f"{first.before} 2 more words {first.after}".split()
    assert "(listener)" in open_page(browser, out, width).locator("#worse").inner_text()


def test_an_answer_that_was_not_saved_is_asked_again(make, browser):
    page = browser.new_page()
    with serving(make()) as client:
        page.goto(str(client.base_url))
        first = client.get("/state").json()["questions"][0]["id"]
        expect(page.locator("#question")).to_have_attribute("data-id", first)
        page.wait_for_timeout(200)
    page.keyboard.press("1")
    expect(page.locator("#problem")).to_contain_text("Start it again")
    expect(page.locator("#question")).to_have_attribute("data-id", first)
