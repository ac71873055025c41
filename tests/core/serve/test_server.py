"""The real server on loopback, with the official clients."""

import asyncio
import base64
import contextlib
import json
import queue
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import grpc
import numpy as np
import openai
import pytest
import srt
import transformers
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException

import stt_workflows
from helpers import RATE, TINY, encode, silence, wer, write_wav
from serving import HEADERS, KEY, NAME, ask, fetch, infer, metric, serving, wait_for_requests
from stt_workflows.audio.reading import read_audio
from stt_workflows.serve.service import Limits, Service


@pytest.fixture(scope="module")
def server(cpu_package):
    with serving(cpu_package, "--max-upload-mib", "30", "--max-audio-minutes", "10", "--max-queue", "4") as running:
        yield running


@pytest.fixture(scope="module")
def local(cpu_package):
    return stt_workflows.load(cpu_package)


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
    async def count():
        service = Service(local, NAME, Limits(upload_mib=1, audio_minutes=1, queue=1), api_key=None)
        with clips[1].audio.open("rb") as file, mock.patch.object(service, "turns", wraps=service.turns) as turns:
            assert (await service.transcribe(file, {})).text == local.transcribe(clips[1].audio).text
        return turns.take.call_count

    assert asyncio.run(count()) == 1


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


def test_replies_are_valid_as_openais_own_types(server, clips, tmp_path):
    from openai.types import audio as types

    def reply(route, file, **options):
        return json.loads(route.with_raw_response.create(model=NAME, file=("a", file), **options).text)

    audio, api = clips[1].audio.read_bytes(), server.client.audio
    verbose = types.TranscriptionVerbose.model_validate(
        reply(api.transcriptions, audio, response_format="verbose_json")
    )
    assert verbose.language == "english"
    assert "".join(each.text for each in verbose.segments) == f" {verbose.text}"
    tokenizer = transformers.WhisperTokenizer.from_pretrained(TINY)
    assert [tokenizer.decode(each.tokens) for each in verbose.segments] == [each.text for each in verbose.segments]
    types.TranslationVerbose.model_validate(reply(api.translations, audio, response_format="verbose_json"))
    silent = write_wav(tmp_path / "a.wav", silence(1)).read_bytes()
    types.TranscriptionVerbose.model_validate(reply(api.transcriptions, silent, response_format="verbose_json"))

    asked = {"include": ["logprobs"], "extra_body": {"languages": ["en", "de"]}}
    plain = types.Transcription.model_validate(reply(api.transcriptions, audio, **asked))
    assert "".join(each.token for each in plain.logprobs) == f" {plain.text}"
    assert all(-5 < each.logprob <= 0 for each in plain.logprobs)
    assert [each.code for each in plain.languages] == ["en"]
    delta, done = (each.to_dict() for each in ask(server, audio, stream=True, **asked))
    assert types.TranscriptionTextDeltaEvent.model_validate(delta).logprobs
    assert len(types.TranscriptionTextDoneEvent.model_validate(done).logprobs) == len(plain.logprobs)
    with pytest.raises(openai.BadRequestError, match="include takes"):
        ask(server, audio, include=["speakers"])


def test_kserve_takes_nested_data_and_knows_its_one_version(server, clips):
    data = [[base64.b64encode(clips[1].audio.read_bytes()).decode()]]
    body = json.dumps({"inputs": [{"name": "audio", "datatype": "BYTES", "shape": [1, 1], "data": data}]})
    status, reply = fetch(server, f"/v2/models/{NAME}/infer", "POST", body)
    assert (status, wer(clips[1].reference, json.loads(reply)["outputs"][0]["data"][0])) == (200, 0)
    assert "values" in fetch(server, f"/v2/models/{NAME}/infer", "POST", "[" + "0," * 60_000)[1]
    with tritonclient.grpc.InferenceServerClient(server.grpc) as client:
        assert [client.is_model_ready(NAME, each, headers=dict(HEADERS)) for each in ("", "1", "2")] == [
            True,
            True,
            False,
        ]


def test_grpc_refuses_a_wrong_key_before_any_message(server):
    never = queue.Queue()
    with grpc.insecure_channel(server.grpc) as channel, pytest.raises(grpc.RpcError) as caught:
        channel.stream_unary("/inference.GRPCInferenceService/ModelInfer")(iter(never.get, None), timeout=30)
    never.put(None)
    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
