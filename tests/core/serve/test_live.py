"""The live protocols, with the openai and wyoming packages as clients."""

import asyncio
import base64
import contextlib
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import websockets.sync.client
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info

from helpers import RATE, silence, wer, write_wav
from serving import HEADERS, KEY, NAME, ask, metric, serving
from stt_workflows.audio.reading import read_audio

TRANSCRIPTION = "conversation.item.input_audio_transcription"


@pytest.fixture(scope="module")
def running(cpu_package):
    with serving(cpu_package, "--wyoming-port", "0", "--max-sessions", "2") as server:
        yield server


@pytest.fixture
def server(running):
    while metric(running, "stt_live_sessions"):
        pass
    return running


def raw(samples, codec="pcm_s16le", rate=24_000):
    encoder, frame = av.CodecContext.create(codec, "w"), av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    encoder.sample_rate, encoder.layout, encoder.format, frame.sample_rate = rate, "mono", "s16", RATE
    return b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)]))


@contextlib.contextmanager
def session(server, **settings):
    client = server.client.with_options(websocket_base_url=f"ws://{server.rest}/v1")
    with client.realtime.connect(extra_query={"intent": "transcription"}, max_retries=0) as connection:
        connection.session.update(session={"type": "transcription", "audio": {"input": settings}})
        until(connection, "session.updated")
        yield connection


def until(connection, kind):
    """The events up to one of that kind, each checked against the package's own type."""
    events = []
    while not events or events[-1].type != kind:
        events.append(TypeAdapter(RealtimeServerEvent).validate_json(connection.recv_bytes()))
        assert events[-1].type != "error" or kind == "error", events[-1]
    return events


def say(connection, content):
    for start in range(0, len(content), 4801):
        connection.input_audio_buffer.append(audio=base64.b64encode(content[start : start + 4801]).decode())


def test_two_sessions_beside_a_long_upload_each_get_their_own_turns(server, clips, tmp_path):
    def dictate(own):
        with session(server, transcription={"language": "en"}) as connection:
            say(
                connection, raw(np.concatenate([part for each in own for part in (read_audio(each.audio), silence(1))]))
            )
            connection.input_audio_buffer.clear()
            return until(connection, "input_audio_buffer.cleared")

    with ThreadPoolExecutor(3) as pool:
        upload = pool.submit(ask, server, clips[-1].audio.read_bytes())
        for own, events in zip((clips[:2], clips[2:4]), pool.map(dictate, (clips[:2], clips[2:4])), strict=True):
            turns = [each for each in events if each.type == f"{TRANSCRIPTION}.completed"]
            assert wer(" ".join(each.reference for each in own), " ".join(each.transcript for each in turns)) < 0.2
            for turn in turns:
                of_it = [each for each in events if getattr(each, "item_id", None) == turn.item_id]
                assert "".join(getattr(each, "delta", "") for each in of_it) == turn.transcript
                order = [each.type.rpartition(".")[2] for each in of_it if not each.type.endswith("delta")]
                assert order == ["speech_started", "speech_stopped", "committed", "completed"]
                assert of_it[-1] is turn
        assert wer(clips[-1].reference, upload.result().text) < 0.2


def test_without_turn_detection_the_client_commits_or_clears(server, clips):
    with session(server, format={"type": "audio/pcmu"}, turn_detection=None) as connection:
        connection.input_audio_buffer.commit()
        assert until(connection, "error")[-1].error.code == "input_audio_buffer_commit_empty"
        say(connection, raw(np.concatenate([read_audio(clips[0].audio), silence(1)]), "pcm_mulaw", 8000))
        connection.input_audio_buffer.clear()
        assert len(until(connection, "input_audio_buffer.cleared")) == 1
        say(connection, raw(read_audio(clips[1].audio), "pcm_mulaw", 8000))
        connection.input_audio_buffer.commit()
        assert wer(clips[1].reference, until(connection, f"{TRANSCRIPTION}.completed")[-1].transcript) < 0.3


def test_bad_events_get_an_error_and_the_session_goes_on(server):
    klingon = {"type": "session.update", "session": {"audio": {"input": {"transcription": {"language": "klingon"}}}}}
    one_hertz = {"type": "session.update", "session": {"audio": {"input": {"format": {"rate": 1}}}}}
    beta = {"type": "session.update", "session": {"input_audio_format": "g711_ulaw"}}
    causes = ("audio.input.format", "klingon", "1 Hz and", "base64", "only transcribes", "JSON")
    events = [
        beta,
        klingon,
        one_hertz,
        {"type": "input_audio_buffer.append", "audio": "*"},
        {"type": "response.create"},
        [],
    ]
    with websockets.sync.client.connect(f"ws://{server.rest}/v1/realtime", additional_headers=HEADERS) as connection:
        connection.recv()
        for event, cause in zip(events, causes, strict=True):
            connection.send(json.dumps(event))
            assert cause in json.loads(connection.recv())["error"]["message"]


def test_the_key_and_the_limit_of_sessions_guard_the_socket(server):
    def status(**options):
        with pytest.raises(websockets.InvalidStatus) as caught, websockets.sync.client.connect(address, **options):
            pass
        return caught.value.response.status_code

    address, as_a_browser = f"ws://{server.rest}/v1/realtime", ["realtime", f"openai-insecure-api-key.{KEY}"]
    assert status() == status(subprotocols=["realtime", "openai-insecure-api-key.wrong"]) == 401
    with session(server), websockets.sync.client.connect(address, subprotocols=as_a_browser):
        assert status(additional_headers=HEADERS) == 429


def test_home_assistant_finds_the_model_and_gets_its_text(server, clips):
    host, port = server.others[0].split(":")

    async def exchange(*events):
        async with AsyncTcpClient(host, int(port)) as client:
            for event in events:
                await client.write_event(event.event())
            return await client.read_event()

    def spoken(language, rate):
        content = raw(read_audio(clips[1].audio), rate=rate)
        chunks = [AudioChunk(rate, 2, 1, content[start : start + 2048]) for start in range(0, len(content), 2048)]
        return asyncio.run(exchange(Transcribe(language=language), AudioStart(rate, 2, 1), *chunks, AudioStop()))

    (model,) = Info.from_event(asyncio.run(exchange(Describe()))).asr[0].models
    assert (model.name, "de" in model.languages) == (NAME, True)
    for rate in (RATE, 22_050):
        assert wer(clips[1].reference, Transcript.from_event(spoken("en-US", rate)).text) == 0
    assert 'no language "klingon"' in spoken("klingon", RATE).data["text"]
    for line in (b'{"type": "audio-chunk", "payload_length": 99999999999}\n', b"GET / HTTP/1.1\r\n"):
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(line)
            assert b'"error"' in connection.recv(999)


def test_the_pages_microphone_gives_captions(server, chromium, clips, tmp_path):
    from playwright.sync_api import expect

    heard = write_wav(tmp_path / "a.wav", np.concatenate([silence(2), read_audio(clips[1].audio), silence(60)]))
    fakes = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    page = chromium(*fakes, f"--use-file-for-fake-audio-capture={heard}").new_page()
    page.goto(f"http://{server.rest}/")
    page.fill("#key", KEY)
    page.press("#key", "Enter")
    page.select_option("#language", "en")
    page.click("#microphone")
    expect(page.locator(".lines span").first).not_to_be_empty(timeout=60_000)
    page.click("#microphone")
    expect(page.locator(".state")).to_have_text("Done.", timeout=60_000)
    assert wer(clips[1].reference, " ".join(page.locator(".lines span").all_inner_texts())) < 0.5


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot deliver SIGTERM")
def test_on_sigterm_an_open_turn_gets_its_text(cpu_package, clips):
    with serving(cpu_package) as own, session(own, transcription={"language": "en"}) as connection:
        say(connection, raw(read_audio(clips[1].audio)[: -RATE // 10]))
        until(connection, "input_audio_buffer.speech_started")
        own.process.terminate()
        assert wer(clips[1].reference, until(connection, f"{TRANSCRIPTION}.completed")[-1].transcript) < 0.3
        assert own.process.wait() == 0
