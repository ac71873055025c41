"""What the server does when the fault is its own, and how its callers share it."""

import asyncio
import io
import itertools
from functools import partial
from types import SimpleNamespace

import pytest

import stt_workflows
from helpers import SPOKEN, silence, unzipped, wer, write_wav
from serving import REALTIME, client_of, service_of
from stt_workflows.serve import health
from stt_workflows.serve.service import Limits, RefusalError, Service
from stt_workflows.serve.turns import Caller, Turns


def test_a_package_with_cut_weights_is_not_served(cli, tmp_path):
    (unzipped("whisper-openvino", tmp_path) / "weights.bin").write_bytes(b"cut")
    outcome = cli("serve", tmp_path, "--port", 0)
    assert (outcome.status, "weights.bin: damaged" in outcome.err) == (2, True)


def test_a_later_fault_is_a_500_without_a_path_that_is_logged_and_fails_health(tmp_path, caplog):
    service = service_of("ctc-onnx", package := tmp_path / "private")
    for path in package.glob("*.onnx"):  # it is compiled when it is first used
        path.unlink()
    with client_of(service) as client:
        assert client.get("/health").status_code == 200
        reply = client.post("/v1/audio/transcriptions", files={"file": SPOKEN.read_bytes()})
        assert (reply.status_code, "private" in reply.text) == (500, False)
        statuses = [client.get(path).status_code for path in ("/health", "/v2/health/ready", "/v2/health/live")]
    assert statuses == [503, 503, 200]
    assert "this file of the model is missing" in caplog.text


def test_health_comes_back_once_the_model_passes_its_check(tmp_path, monkeypatch):
    async def states():
        service = service_of("ctc-onnx", tmp_path)
        with monkeypatch.context() as patch, pytest.raises(RefusalError) as caught:
            patch.setattr(service.recogniser, "logits", lambda _: 1 / 0)
            await service.transcribe(io.BytesIO(SPOKEN.read_bytes()), {})
        assert (caught.value.status, service.health.is_good) == (500, False)
        async with asyncio.timeout(30):
            while not service.health.is_good:
                await asyncio.sleep(0.01)

    monkeypatch.setattr(health, "RECHECK_S", 0)
    asyncio.run(states())


def test_a_model_without_prompts_answers_and_says_so(tmp_path):
    async def transcript():
        return await service_of("ctc-onnx", tmp_path).transcribe(io.BytesIO(SPOKEN.read_bytes()), {"prompt": "Hello."})

    found = asyncio.run(transcript())
    assert found.text
    assert "prompt_unused" in [each.kind for each in found.notices]


def test_work_on_silence_stops_when_its_client_leaves(tmp_path):
    async def seconds_read():
        service, answers = service_of("ctc-onnx", tmp_path), iter([False, True])
        with write_wav(tmp_path / "a.wav", silence(400)).open("rb") as file, pytest.raises(RefusalError, match="left"):
            work = await service.start(file, {})
            async for _ in service.segments(work.transcription, lambda: asyncio.sleep(0, next(answers))):
                pass
        return work.transcription.seconds_read

    assert asyncio.run(seconds_read()) < 70


def test_a_live_session_is_not_told_that_a_prompt_holds_which_the_model_cannot_take(tmp_path):
    change = {"audio": {"input": {"transcription": {"prompt": "Grignard"}}}}
    for name, prompt in (("ctc-onnx", None), ("whisper-onnx", "Grignard")):
        client = client_of(service_of(name, tmp_path / name))
        with client.websocket_connect(REALTIME) as socket:
            socket.receive_json()
            socket.send_json({"type": "session.update", "session": change})
            assert socket.receive_json()["session"]["audio"]["input"]["transcription"].get("prompt") == prompt


def test_an_uploads_steps_are_short_while_someone_is_talking(cpu_package, clips):
    service = Service(stt_workflows.load(cpu_package), "tiny", Limits(9, 99, 4), api_key=None)
    generate, batches = service.recogniser.generate, []
    service.recogniser.generate = lambda chunks, options: batches.append(len(chunks)) or generate(chunks, options)
    with service.live_session(), clips[-1].audio.open("rb") as file:
        assert wer(clips[-1].reference, asyncio.run(service.transcribe(file, {"language": "en"})).text) < 0.2
    assert (max(batches), service.recogniser.batch_size) == (1, 4)


def order_of_turns(newcomers):
    """One caller has had 4 s and waits for more, while others come one after another, for 1 s each."""

    async def run():
        clock, done, regular, loop = SimpleNamespace(s=0.0), [], Caller(), asyncio.get_running_loop()
        turns, waiting, others = Turns(lambda: clock.s), [], (Caller() for _ in range(newcomers))

        async def arrive(*callers):
            waiting.extend(asyncio.create_task(turns.take(each, partial(turn, each))) for each in callers)
            await asyncio.sleep(0)

        def turn(caller):
            clock.s += 4 if caller is regular else 1
            done.append("regular" if caller is regular else "new")
            again = [regular] * (len(done) == 2)
            asyncio.run_coroutine_threadsafe(arrive(*again, *itertools.islice(others, 1)), loop).result()

        await arrive(regular)
        while waiting:
            await waiting.pop(0)
        return done

    return asyncio.run(run())


def test_newcomers_go_before_one_who_has_had_a_long_turn_but_not_for_ever():
    assert order_of_turns(2) == ["regular", "new", "new", "regular"]
    assert order_of_turns(30).index("regular", 1) == order_of_turns(90).index("regular", 1) < 30
