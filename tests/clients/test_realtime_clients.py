"""Voice-agent libraries keep their sessions with our Realtime server. They speak in real time."""

import asyncio
import json
import time
from pathlib import Path

import av
import jiwer
import numpy as np
import pytest

import drivers
from drivers import RATE

SAMPLE = Path(__file__).parents[2] / "data"
SENTENCES = [json.loads(line) for line in (SAMPLE / "evaluation.jsonl").read_text("utf-8").splitlines()[:6]]
BLOCK = RATE // 50
PAUSE_S = 1.5
DRIVERS = [
    drivers.openai_agents,
    drivers.livekit_with_its_own_turns,
    drivers.livekit_with_the_servers_turns,
    drivers.pipecat,
]
each_client = pytest.mark.parametrize(
    "driver", [pytest.param(each, id=each.__name__, marks=pytest.mark.xdist_group(each.__name__)) for each in DRIVERS]
)


def samples_of(sentence):
    resampler = av.AudioResampler("s16", "mono", RATE)
    with av.open(SAMPLE / sentence["audio_filepath"]) as file:
        frames = [out for frame in file.decode(audio=0) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


async def in_real_time(samples):
    started = time.monotonic()
    for start in range(0, len(samples) - BLOCK + 1, BLOCK):
        await asyncio.sleep(started + (start + BLOCK) / RATE - time.monotonic())
        yield samples[start : start + BLOCK]


def words(texts):
    return jiwer.RemovePunctuation()(" ".join(texts).lower())


def converse(driver, address, muted_s=0):
    """Says the six sentences, with the microphone muted after the third. Gives the turns' texts."""
    turns = []
    pause = np.zeros(round(PAUSE_S * RATE), np.int16)
    last_word = words([SENTENCES[-1]["text"]]).split()[-1]

    async def microphone():
        for number, sentence in enumerate(SENTENCES, 1):
            async for block in in_real_time(np.concatenate([samples_of(sentence), pause])):
                yield block
            if number == 3:
                await asyncio.sleep(muted_s)  # not even silence is sent
        while not words(turns).endswith(last_word):
            async for block in in_real_time(pause):
                yield block

    asyncio.run(asyncio.wait_for(driver(address, microphone(), turns.append), muted_s + 200))
    return turns


def assert_all_was_heard(turns):
    assert len(turns) >= len(SENTENCES)
    assert jiwer.wer(words(each["text"] for each in SENTENCES), words(turns)) < 0.1


@each_client
def test_six_sentences_are_transcribed(driver, serving):
    with serving() as address:
        assert_all_was_heard(converse(driver, address))


@each_client
def test_a_session_lives_through_three_minutes_of_silence(driver, serving):
    with serving() as address:
        assert_all_was_heard(converse(driver, address, muted_s=180))


@each_client
def test_a_session_loses_nothing_when_the_server_falls_behind(driver, serving):
    """A client sends a ping every 20 s, and waits 20 s for its answer. So a stall of 45 s tests that too."""
    with serving(stall_s=45) as address:
        assert_all_was_heard(converse(driver, address))
