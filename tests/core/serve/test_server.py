"""The real server on loopback, with the official clients."""

import asyncio
import contextlib
import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import numpy as np
import openai
import pytest
import srt
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException

import stt_workflows
from helpers import RATE, encode, silence, wer, write_wav
from stt_workflows.data.audio import read_audio
from stt_workflows.serve.service import Limits, Service

NAME, KEY = "whisper-tiny", "secret"
HEADERS = {"authorization": f"Bearer {KEY}"}


@contextlib.contextmanager
def serving(package, *options):
    command = [sys.executable, "-m", "stt_workflows", "serve", package, "--port", "0", "--api-key", KEY, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            rest, grpc = re.findall(r"127\.0\.0\.1:\d+", process.stdout.readline())
            client = openai.OpenAI(
                base_url=f"http://{rest}/v1",
                api_key=KEY,
                max_retries=0,
                http_client=openai.DefaultHttpxClient(trust_env=False),
            )
            yield SimpleNamespace(process=process, rest=rest, grpc=grpc, client=client)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(cpu_package):
    with serving(cpu_package, "--max-upload-mib", "30", "--max-audio-minutes", "10", "--max-queue", "4") as running:
        yield running


@pytest.fixture(scope="module")
def local(cpu_package):
    return stt_workflows.load(cpu_package)


def ask(server, audio, **options):
    return server.client.audio.transcriptions.create(model=NAME, file=("audio", audio), **options)


def fetch(server, path, method="GET", body=None, headers=HEADERS):
    with contextlib.closing(http.client.HTTPConnection(server.rest)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def metric(server, name):
    return float(re.search(rf"^{name} (\S+)", fetch(server, "/metrics")[1], re.MULTILINE)[1])


def wait_for_requests(server, count):
    for _ in range(1200):
        if metric(server, "stt_requests_in_progress") == count:
            return
        time.sleep(0.05)
    pytest.fail(f"the server never had {count} requests in work")


def infer(server, module, audio, name="audio", headers=HEADERS):
    tensor = module.InferInput(name, [1], "BYTES")
    tensor.set_data_from_numpy(np.array([audio], object))
    with module.InferenceServerClient(server.grpc if module is tritonclient.grpc else server.rest) as client:
        assert client.is_server_ready()
        return client.infer(NAME, [tensor], headers=dict(headers)).as_numpy("text")[0].decode()


def test_every_client_gets_the_text_of_transcribe(server, local, clips, tmp_path):
    samples = read_audio(clips[0].audio)
    small = encode(tmp_path / "a.mp3", samples, "libmp3lame", 44_100).read_bytes()
    large = encode(
        tmp_path / "a.wav", np.concatenate([samples, silence(105)]), "pcm_s16le", 48_000, "stereo"
    ).read_bytes()
    assert len(large) > 20e6
    for audio in (small, large):
        texts = {
            ask(server, audio).text,
            *(infer(server, module, audio) for module in (tritonclient.http, tritonclient.grpc)),
        }
        assert texts == {local.transcribe(audio).text}
        assert wer(clips[0].reference, texts.pop()) < 0.15


def test_openais_formats_and_streaming(server, clips):
    audio = clips[1].audio.read_bytes()
    text = ask(server, audio, response_format="text").strip()
    assert wer(clips[1].reference, text) == 0
    assert [cue.content for cue in srt.parse(ask(server, audio, response_format="srt"))] == [text]
    assert ask(server, audio, response_format="vtt").startswith("WEBVTT")
    verbose = ask(server, audio, response_format="verbose_json", timestamp_granularities=["word"])
    assert [word.word for word in verbose.words] == text.split()
    *deltas, done = ask(server, audio, stream=True)
    assert "".join(event.delta for event in deltas) == done.text == text
    assert wer(clips[1].reference, server.client.audio.translations.create(model=NAME, file=("a", audio)).text) == 0
    assert [model.id for model in server.client.models.list()] == [NAME]


def test_callers_at_once_each_get_their_own_text_and_options(server, local, clips):
    files = [each.audio.read_bytes() for each in clips[:4]]
    expected = [local.transcribe(audio).text for audio in files]
    assert wer(" ".join(each.reference for each in clips[:4]), " ".join(expected)) < 0.15
    with pytest.raises(openai.BadRequestError):
        ask(server, b"not audio", language="de", prompt="GUTEN TAG")
    for _ in range(3):
        wait_for_requests(server, 0)
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda audio: ask(server, audio).text, files)) == expected


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (b"", {}, "empty"),
        (b"RIFF" + bytes(range(99)), {}, "cannot be decoded"),
        (b"ffconcat version 1.0\nfile a.wav\n", {}, "cannot be decoded"),
        (b"x", {"language": "klingon"}, 'no language "klingon"'),
        (b"x", {"response_format": "doc"}, "no response_format"),
    ],
    ids=range(5),
)
def test_a_bad_request_gets_a_400_that_names_the_cause(server, audio, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        ask(server, audio, **options)


def test_the_limits_and_the_key_are_enforced(server, tmp_path):
    route = "/v1/audio/transcriptions"
    status, body = fetch(server, route, "POST", headers=HEADERS | {"content-length": str(31 * 2**20)})
    assert (status, "30 MiB" in json.loads(body)["error"]["message"]) == (413, True)
    with pytest.raises(openai.APIStatusError, match="limit of 10 minutes"):
        ask(server, write_wav(tmp_path / "long.wav", silence(601)).read_bytes())
    assert [fetch(server, path, headers={})[0] for path in ("/v1/models", "/metrics", "/health")] == [401, 401, 200]
    with contextlib.ExitStack() as stack:
        for _ in range(4):  # uploads that have only begun
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", int(server.rest.split(":")[1]))))
            head = f"POST /v2/models/{NAME}/infer HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {KEY}\r\n"
            connection.sendall(f"{head}Content-Length: 9\r\n\r\n".encode())
        wait_for_requests(server, 4)
        assert fetch(server, route, "POST")[0] == 429
    wait_for_requests(server, 0)


@pytest.mark.parametrize("module", [tritonclient.http, tritonclient.grpc], ids=["REST", "gRPC"])
def test_kserve_names_the_input_it_expects_and_wants_the_key(server, module):
    with pytest.raises(InferenceServerException, match='takes one input: "audio"'):
        infer(server, module, b"x", name="input_features")
    with pytest.raises(InferenceServerException, match="API key"):
        infer(server, module, b"x", headers={})


def test_a_short_clip_overtakes_a_long_one_whose_client_may_leave(server, clips, tmp_path):
    long = write_wav(tmp_path / "long.wav", np.tile(read_audio(clips[-1].audio), 4)).read_bytes()
    before = metric(server, "stt_audio_seconds_total")
    with ask(server, long, stream=True) as events:
        next(events)
        assert wer(clips[1].reference, ask(server, clips[1].audio.read_bytes()).text) == 0
    wait_for_requests(server, 0)
    assert metric(server, "stt_audio_seconds_total") - before == pytest.approx(len(read_audio(clips[1].audio)) / RATE)


def test_a_short_clip_waits_in_the_queue_only_once(local, clips):
    async def turns():
        service = Service(local, NAME, Limits(upload_mib=1, audio_minutes=1, queue=1), api_key=None)
        with clips[1].audio.open("rb") as file, mock.patch.object(service, "_thread", wraps=service._thread) as thread:
            assert (await service.transcribe(file, {})).text == local.transcribe(clips[1].audio).text
        return thread.submit.call_count

    assert asyncio.run(turns()) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot deliver SIGTERM")
def test_on_sigterm_accepted_requests_are_finished(cpu_package, clips, tmp_path):
    audio = write_wav(tmp_path / "a.wav", np.concatenate([read_audio(each.audio) for each in clips[:8]])).read_bytes()
    with serving(cpu_package) as server, ThreadPoolExecutor(2) as pool:
        answers = [pool.submit(lambda: ask(server, audio).text), pool.submit(infer, server, tritonclient.grpc, audio)]
        wait_for_requests(server, 2)
        server.process.send_signal(signal.SIGTERM)
        assert answers[0].result() == answers[1].result()
        assert wer(" ".join(each.reference for each in clips[:8]), answers[0].result()) < 0.15
        assert server.process.wait() == 0


def test_the_page_transcribes_a_file_and_shows_an_error(server, browser, local, clips):
    from playwright.sync_api import expect

    page = browser.new_page()
    page.goto(f"http://{server.rest}/")
    page.set_input_files("#file", clips[1].audio)
    expect(page.locator("#status")).to_contain_text("API key", timeout=60_000)
    page.fill("#key", KEY)
    page.set_input_files("#file", clips[1].audio)
    expect(page.locator("#transcript")).to_have_text(local.transcribe(clips[1].audio).text, timeout=60_000)


def test_a_cut_file_is_reported_in_every_kind_of_reply(server, clips, tmp_path):
    whole = write_wav(tmp_path / "a.wav", np.pad(read_audio(clips[1].audio), (0, 6 * RATE))[: 6 * RATE]).read_bytes()
    audio, notice = whole[: 44 + 6 * RATE], {"start": 3, "end": 6, "kind": "cut_short"}
    assert "notices" not in ask(server, whole).model_extra
    last_event = list(ask(server, audio, stream=True))[-1]
    for reply in (ask(server, audio), ask(server, audio, response_format="verbose_json"), last_event):
        assert notice.items() <= reply.notices[0].items()
        assert "cut short" in reply.notices[0]["message"]
    raw = server.client.audio.transcriptions.with_raw_response
    headers = raw.create(model=NAME, file=("audio", audio), response_format="srt").headers
    assert json.loads(headers["x-transcript-notices"]) == [notice]
    tensor = tritonclient.grpc.InferInput("audio", [1], "BYTES")
    tensor.set_data_from_numpy(np.array([audio], object))
    with tritonclient.grpc.InferenceServerClient(server.grpc) as client:
        parameters = client.infer(NAME, [tensor], headers=dict(HEADERS)).get_response().parameters
    assert json.loads(parameters["notices"].string_param) == [notice]


def test_keywords_and_languages_reach_the_model(server, clips):
    audio = clips[0].audio.read_bytes()
    assert "rye bread" not in ask(server, audio).text.lower()
    assert "rye bread" in ask(server, audio, extra_body={"keywords": ["Grignard", "rye bread"]}).text.lower()
    for listed in ("Grignard,rye bread", "Grignard\r\nrye bread"):
        assert "rye bread" in ask(server, audio, extra_body={"keywords": listed}).text.lower()
    with pytest.raises(openai.BadRequestError, match="no audio track 2"):
        ask(server, audio, extra_body={"track": 2})
    reply = ask(server, audio, response_format="verbose_json", extra_body={"languages": ["de", "fr"]})
    assert {segment.language for segment in reply.segments} <= {"de", "fr"}
