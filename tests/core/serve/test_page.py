"""The upload page, in a real browser."""

import numpy as np
import pytest
import srt
from playwright.sync_api import expect

from helpers import RATE, wer, write_wav
from serving import KEY, serving, wait_for_requests
from stt_workflows.data.audio import read_audio

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(cpu_package):
    with serving(cpu_package, "--max-upload-mib", "30") as running:
        yield running


def unlocked(browser, server, width=1100):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(f"http://{server.rest}/")
    for key, said in (("wrong", "not right"), (KEY, "With whisper-tiny")):
        page.fill("#key", key)
        page.press("#key", "Enter")
        expect(page.locator("#status")).to_contain_text(said)
    return page


def named(name, content):
    return {"name": name, "mimeType": "audio/wav", "buffer": content}


@pytest.mark.parametrize("width", [1100, 320])
def test_several_files_each_get_their_text_warning_or_error(browser, server, clips, tmp_path, width):
    page = unlocked(browser, server, width)
    page.select_option("#language", label="English")
    cut = write_wav(tmp_path / "a.wav", np.pad(read_audio(clips[1].audio), (0, 9 * RATE))).read_bytes()[: -9 * RATE]
    files = [
        named("<b>" + "long" * 30 + ".opus", clips[1].audio.read_bytes()),
        named("no.wav", b"no"),
        named("cut.wav", cut),
    ]
    page.set_input_files("#file", files)
    good, bad, damaged = (page.locator("article").nth(index) for index in range(3))
    expect(damaged.locator(".state")).to_contain_text("with warnings")
    expect(damaged.locator(".notices")).to_contain_text("may be cut short")
    expect(bad.locator(".state")).to_contain_text("This file could not be read")
    expect(good.locator("h2")).to_contain_text("<b>long")
    expect(good.locator("time")).to_have_text("0:00")
    saved = {}
    for form in ("txt", "srt"):
        with page.expect_download() as download:
            good.locator(f".save[value={form}]").click()
        assert download.value.suggested_filename.endswith(f"long.{form}")
        saved[form] = download.value.path().read_text("utf-8")
    assert wer(clips[1].reference, saved["txt"]) == wer(clips[1].reference, next(srt.parse(saved["srt"])).content) == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_long_file_shows_progress_and_can_be_cancelled(browser, server, clips, tmp_path):
    page = unlocked(browser, server)
    page.set_input_files("#file", write_wav(tmp_path / "long.wav", np.tile(read_audio(clips[-1].audio), 6)))
    expect(page.locator(".state")).to_contain_text(" of 1")
    page.click(".cancel")
    expect(page.locator(".state")).to_have_text("Cancelled.")
    wait_for_requests(server, 0)
    page.route("**/transcriptions", lambda route: route.abort())
    page.click(".again")
    expect(page.locator(".state")).to_contain_text("The server cannot be reached")
