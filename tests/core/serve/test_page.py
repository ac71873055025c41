"""The upload page, in a real browser."""

import json

import numpy as np
import pytest
import srt
from playwright.sync_api import expect

from helpers import RATE, silence, two_tracks, wer, write_wav
from serving import KEY, serving, wait_for_requests
from stt_workflows.audio.reading import read_audio

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(cpu_package):
    with serving(cpu_package, "--max-upload-mib", "30") as running:
        yield running


def unlocked(browser, server, width=1100, prepare=None):
    page = browser.new_page(viewport={"width": width, "height": 800})
    if prepare:
        prepare(page)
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


def test_a_double_click_on_cancel_does_not_start_the_file_again(browser, server, clips):
    page = unlocked(browser, server)
    requests = []
    page.route("**/transcriptions", requests.append)  # it is never answered
    page.set_input_files("#file", clips[1].audio)
    box = page.locator(".cancel").bounding_box()
    page.mouse.click(box["x"] + 10, box["y"] + 10)
    expect(page.locator(".state")).to_have_text("Cancelled.")
    page.locator(".again").dispatch_event("click", {"detail": 2})
    assert page.locator(".state").inner_text() == "Cancelled."


def test_on_a_phone_a_new_card_and_its_error_are_in_view(browser, server, clips):
    page = unlocked(browser, server, width=320)
    page.set_viewport_size({"width": 320, "height": 500})
    page.set_input_files("#file", clips[-1].audio)
    expect(page.locator(".state")).to_contain_text("Done")
    page.set_input_files("#file", named("second.opus", clips[1].audio.read_bytes()))
    expect(page.locator("h2", has_text="second")).to_be_in_viewport()
    page.set_input_files("#file", [named("long.opus", clips[-1].audio.read_bytes()), named("no.wav", b"no")])
    expect(page.locator(".state.error")).to_be_in_viewport()


def test_a_dropped_folder_gives_its_recordings(browser, server, clips, tmp_path):
    write_wav(tmp_path / "calls/monday/a.wav", read_audio(clips[1].audio))
    for name in ("calls/notes.txt", "calls/._a.wav", "papers/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("no audio")
    page = unlocked(browser, server)
    dropped = {"items": [], "files": [str(tmp_path / "calls"), str(tmp_path / "papers")], "dragOperationsMask": 1}
    browser_itself = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        browser_itself.send("Input.dispatchDragEvent", {"type": kind, "x": 500, "y": 200, "data": dropped})
    expect(page.locator("article", has_text="papers")).to_contain_text("holds no audio")
    expect(page.locator("article", has_text="a.wav")).to_contain_text("ladder")
    assert page.locator("article").count() == 2


def test_a_file_with_two_tracks_of_different_lengths_offers_the_other(browser, server, clips, tmp_path):
    page = unlocked(browser, server)
    short, long = read_audio(clips[1].audio), read_audio(clips[3].audio)
    page.set_input_files("#file", two_tracks(tmp_path / "film.mkv", short, long))
    expect(page.locator(".state")).to_contain_text("Done")
    expect(page.locator(".lines")).to_contain_text("ladder")
    assert page.locator(".notices li").count() == 0
    page.select_option(".tracks select", "2")
    expect(page.locator(".lines")).to_contain_text("storm")


@pytest.fixture
def with_microphone(chromium, clips, tmp_path):
    """A phone's browser, whose microphone says a sentence every few seconds. It notes each track that is opened."""
    heard = write_wav(tmp_path / "a.wav", np.concatenate([silence(1), read_audio(clips[1].audio)]))
    fakes = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    browser = chromium(*fakes, f"--use-file-for-fake-audio-capture={heard}")

    def open_page(server, prepare=None):
        page = unlocked(browser, server, width=320, prepare=prepare)
        page.set_viewport_size({"width": 320, "height": 420})
        page.select_option("#language", "en")
        page.evaluate("""() => {
            window.tracks = [];
            const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
            navigator.mediaDevices.getUserMedia = async wishes => {
                const stream = await open(wishes);
                tracks.push(...stream.getTracks());
                return stream;
            };
        }""")
        return page

    return open_page


def is_microphone_on(page):
    return page.evaluate("tracks.some(track => track.readyState === 'live')")


def test_dictation_by_keyboard_keeps_the_focus_and_its_captions_in_view(with_microphone, server):
    page = with_microphone(server)
    page.press("#microphone", "Enter")
    expect(page.locator(".lines span").nth(2)).to_be_in_viewport()
    expect(page.locator("#microphone")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".state")).to_have_text("Done.")
    expect(page.locator("#microphone")).to_be_focused()


def test_a_reload_while_dictating_asks_first_and_keeps_the_text(with_microphone, server):
    page, questions = with_microphone(server), []
    page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.accept()))
    page.click("#microphone")
    first = page.locator(".lines span").first.inner_text()
    page.reload()
    assert questions == ["beforeunload"]
    expect(page.locator(".lines span").first).to_have_text(first)
    with page.expect_download() as download:
        page.click(".save[value=txt]")
    assert download.value.path().read_text("utf-8").startswith(first)
    page.reload()
    assert (questions, page.locator("article").count()) == (["beforeunload"], 0)


def test_with_the_server_down_the_microphone_stays_off_and_the_page_says_why(with_microphone, cpu_package):
    with serving(cpu_package) as own:
        page = with_microphone(own)
    page.click("#microphone")
    expect(page.locator(".state")).to_contain_text("The server cannot be reached")
    expect(page.locator("#microphone")).to_have_text("Use the microphone")
    assert not is_microphone_on(page)


def test_stop_works_while_the_server_hangs_and_the_text_can_be_saved(with_microphone, server):
    def caption_and_hang(socket):
        for text, is_final in (("Said before.", True), ("And half of", False)):
            socket.send(json.dumps({"type": "caption", "text": text, "start": 0, "end": 1, "final": is_final}))

    page = with_microphone(server, lambda page: page.route_web_socket("**/v1/realtime*", caption_and_hang))
    page.click("#microphone")
    expect(page.locator(".state")).to_have_text("Listening")
    assert is_microphone_on(page)
    page.click("#microphone")
    expect(page.locator(".state")).to_contain_text("Waiting for the server")
    expect(page.locator(".save[value=txt]")).to_be_visible()
    assert not is_microphone_on(page)
    page.click(".cancel")
    with page.expect_download() as download:
        page.click(".save[value=txt]")
    assert download.value.path().read_text("utf-8") == "Said before.\nAnd half of\n"
