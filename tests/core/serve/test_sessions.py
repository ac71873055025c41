"""What clients send and expect, with toy packages. tests/clients has the clients themselves."""

import asyncio
import base64
import json
import threading

import numpy as np
import pytest
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient

import stt_workflows
from helpers import SPOKEN, build, silence, unzipped
from random_models import save_ctc
from serving import REALTIME, client_of, service_of
from stt_workflows import InputError
from stt_workflows.audio.reading import read_audio
from stt_workflows.live.pacing import Pacing
from stt_workflows.model.folder import Model
from stt_workflows.serve import inbox
from stt_workflows.serve.realtime_settings import Settings
from stt_workflows.serve.wyoming import WyomingServer, offered_languages
from tones import mishear


def with_input(**settings):
    return {"audio": {"input": settings}}


@pytest.mark.parametrize("model", ["gpt-realtime-whisper", "gpt-live-transcribe-2026"])
def test_some_of_openais_models_leave_turns_to_the_client_unless_it_asks_for_ours(model):
    named = with_input(transcription={"model": model})
    assert Settings.for_model(model).pause_s is None
    assert Settings().updated(named).updated(with_input(transcription={"language": "en"})).pause_s is None
    assert Settings().updated(with_input(turn_detection={"type": "server_vad"})).updated(named).pause_s
    assert Settings.for_model("gpt-4o-transcribe").pause_s


def say(socket):
    """Returns the event that ends the turn's transcription."""
    samples = np.concatenate([read_audio(SPOKEN), silence(1)])
    audio = base64.b64encode((samples * 32767).astype("<i2")).decode()
    socket.send_json({"type": "input_audio_buffer.append", "audio": audio})
    events = [socket.receive_json()]
    while events[-1]["type"] != "conversation.item.done":
        events.append(socket.receive_json())
    assert "error" not in [each["type"] for each in events]
    return events[-2]


def test_speech_that_is_dropped_fails_its_turn_and_not_the_session(tmp_path, monkeypatch):
    client = client_of(service_of("whisper-openvino-dynamic", tmp_path))
    with client.websocket_connect(REALTIME) as socket:
        socket.send_json({"type": "session.update", "session": with_input(format={"rate": 16_000})})
        with monkeypatch.context() as far_behind:
            far_behind.setattr(Pacing, "must_drop_speech", True)
            far_behind.setattr(Pacing, "is_in_a_hurry", True)
            failed = say(socket)
        assert (failed["type"].rpartition(".")[2], failed["error"]["code"]) == ("failed", "audio_dropped")
        assert "stored" in say(socket)["transcript"]
    assert "stt_dropped_seconds_total 0.0" not in client.get("/metrics").text


def test_live_speech_that_gets_no_text_is_told_to_the_client_the_log_and_the_metrics(tmp_path, caplog):
    service = service_of("whisper-openvino-dynamic", tmp_path)
    mishear(service.recogniser, lambda chunk, words, request: [])
    client = client_of(service)
    with client.websocket_connect(REALTIME) as socket:
        socket.send_json({"type": "session.update", "session": with_input(format={"rate": 16_000})})
        completed = say(socket)
    assert (completed["transcript"], [each["kind"] for each in completed["notices"]]) == ("", ["untranscribed"])
    assert "may be speech got no text" in caplog.text
    assert "stt_untranscribed_seconds_total 0.0" not in client.get("/metrics").text

    async def over_wyoming():
        server = await asyncio.start_server(WyomingServer(service, ["en"]).serve, "127.0.0.1", 0)
        async with server, AsyncTcpClient("127.0.0.1", server.sockets[0].getsockname()[1]) as connection:
            samples = (read_audio(SPOKEN) * 32767).astype("<i2").tobytes()
            await connection.write_event(AudioChunk(16_000, 2, 1, samples).event())
            await connection.write_event(AudioStop().event())
            return await connection.read_event()

    event = asyncio.run(over_wyoming())
    assert (Transcript.from_event(event).text, event.data["notices"][0]["kind"]) == ("", "untranscribed")


def test_a_socket_is_read_ahead_of_its_session_but_only_so_far(monkeypatch):
    class EndlessSocket:
        read = 0

        async def receive(self):
            self.read += 1
            return {"type": "websocket.receive", "bytes": bytes(900)}

    async def read_before_and_after_a_take():
        socket = EndlessSocket()
        messages = inbox.Inbox(socket)
        filling = asyncio.create_task(messages.fill())
        await asyncio.sleep(0)
        before = socket.read
        await messages.take()
        await asyncio.sleep(0)
        filling.cancel()
        return before, socket.read

    monkeypatch.setattr(inbox, "_MOST_WAITING_BYTES", 10_000)
    assert asyncio.run(read_before_and_after_a_take()) == (10, 11)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"keywords[]": ["Smith, John", "#general"]}, ("Smith, John", "#general")),
        ({"keywords[]": "Smith, John"}, ("Smith, John",)),
        ({"keywords": ["Smith, John", "#general"]}, ("Smith, John", "#general")),
        ({"keywords": "# A whole file\nGrignard, Knob Noster"}, ("Grignard", "Knob Noster")),
    ],
)
def test_each_field_of_a_list_is_one_keyword(tmp_path, fields, expected):
    service = service_of("ctc-onnx", tmp_path)
    decoder, seen = service.recogniser.decoder, []
    service.recogniser.decoder = lambda request: seen.append(request.keywords) or decoder(request)
    client_of(service).post("/v1/audio/transcriptions", files={"file": SPOKEN.read_bytes()}, data=fields)
    assert seen == [expected]


def test_wyoming_ends_its_stream_right_after_an_error(tmp_path, monkeypatch):
    async def reply():
        wyoming = WyomingServer(service_of("ctc-onnx", tmp_path), ["en"])
        async with await asyncio.start_server(wyoming.serve, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(b"not an event\n")
            content = await asyncio.wait_for(reader.read(), 60)
            writer.close()
            wyoming.hang_up()
            return content

    monkeypatch.setattr("stt_workflows.serve.wyoming._DRAIN_S", threading.TIMEOUT_MAX)
    assert json.loads(asyncio.run(reply()).splitlines()[0])["type"] == "error"


def test_wyoming_offers_only_the_languages_that_a_ctc_model_knows(tmp_path):
    english = Model.open(unzipped("ctc-onnx", tmp_path / "english"))
    assert offered_languages(english, []) == ["en"]
    save_ctc(tmp_path / "tuned", "wav2vec2", large=False)
    (tmp_path / "tuned/README.md").write_text("---\nlanguage: sv-SE\n---\n", "utf-8")
    assert offered_languages(Model.open(build(tmp_path, tmp_path / "tuned", "OnnxConversion")[1]), []) == ["sv"]
    unstated = english.changed(settings=english.settings.changed(labels=("", "ä", "ß")))
    assert offered_languages(unstated, ["German"]) == ["de"]
    with pytest.raises(InputError, match="--wyoming-language"):
        offered_languages(unstated, [])


def test_auto_is_no_language_for_any_family(tmp_path):
    parakeet = stt_workflows.load(unzipped("parakeet-openvino", tmp_path, release="0.1.0"))
    assert parakeet.transcribe(SPOKEN, language="auto") == parakeet.transcribe(SPOKEN)
