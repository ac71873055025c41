"""Live captions. The clock is the test's own, so nothing here depends on the machine's speed."""

import io
import itertools
import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import stt_workflows
from helpers import RATE, SPOKEN, STORED, load_graphs, silence, unzipped, wer, whole, write_wav
from stt_workflows.audio.live_sources import Microphone, piped
from stt_workflows.audio.reading import read_audio
from stt_workflows.hearing.request import Request
from stt_workflows.live.listener import MOST_BEHIND_S, Listener
from stt_workflows.live.live_decoder import LiveDecoder
from stt_workflows.live.pacing import Pacing
from stt_workflows.transcript.records import ScoredToken, Segment, Word

BLOCK = RATE // 10


def blocks_of(*parts):
    samples = np.concatenate(parts)
    return np.split(samples, range(BLOCK, len(samples), BLOCK))


def with_pauses(clips):
    return blocks_of(*(part for each in clips for part in (read_audio(each.audio), silence(1))))


def on_a_device(model, blocks, step_s, is_live=True):
    """Each caption with the time at which it would come, if every step took so long."""
    clock = SimpleNamespace(s=0.0)
    listener = Listener(model, Request(language="en"), clock=lambda: clock.s)
    read = listener._read

    def slowly(*arguments, **options):
        clock.s += step_s
        return read(*arguments, **options)

    def source():
        clock.s = 0.0
        for number, block in enumerate(blocks, 1):
            clock.s = max(clock.s, number * BLOCK / RATE * is_live)
            yield block

    listener._read = slowly
    return [(clock.s, each) for each in listener.captions(source())]


@pytest.mark.parametrize("name", [path.stem for path in (STORED / "format-1").glob("[cw]*.zip")])
def test_every_kind_of_stored_package_listens(name, tmp_path):
    model, word = stt_workflows.load(unzipped(name, tmp_path)), read_audio(SPOKEN)
    finals = [each for each in model.listen(blocks_of(silence(1), word, silence(1)), language="en") if each.final]
    assert finals
    assert 1 <= finals[0].start < finals[-1].end <= 1.2 + len(word) / RATE
    assert not list(model.listen(blocks_of(silence(3))))


def test_the_wrong_kind_of_audio_names_the_right_method(tmp_path):
    model = stt_workflows.load(unzipped("ctc-onnx", tmp_path))
    for method in (model.stream, model.transcribe):
        with pytest.raises(stt_workflows.InputError, match="`listen`"):
            method(block for block in [silence(1)])
    with pytest.raises(stt_workflows.InputError, match="`stream`"):
        model.listen(SPOKEN)
    for block, cause in ((b"ab", "bytes"), (np.zeros(9, np.int16), "int16"), (np.full(9, np.nan), "NaN")):
        with pytest.raises(stt_workflows.InputError, match=cause):
            list(model.listen([block]))


def test_a_device_that_cannot_keep_up_says_what_it_drops_and_a_file_loses_nothing(tmp_path):
    model = stt_workflows.load(unzipped("ctc-onnx", tmp_path))
    blocks = blocks_of(*[read_audio(SPOKEN), silence(1)] * 25)
    timed = on_a_device(model, blocks, step_s=6)
    assert any(each.flag == "dropped" and each.final and not each.text for _, each in timed)
    assert max(at_s - each.end for at_s, each in timed) < MOST_BEHIND_S + 14
    assert "dropped" not in [each.flag for _, each in on_a_device(model, blocks, step_s=6, is_live=False)]


def test_captions_grow_then_settle_and_a_slow_device_only_updates_less(cpu_package, clips):
    model, blocks = stt_workflows.load(cpu_package), with_pauses(clips[:4])
    quick, slow = (on_a_device(model, blocks, step_s) for step_s in (0.05, 0.8))
    finals = [(at_s, each) for at_s, each in quick if each.final]
    assert wer(" ".join(each.reference for each in clips[:4]), " ".join(each.text for _, each in finals)) < 0.15
    assert max(at_s - each.end for at_s, each in finals) < 0.7
    assert not quick[0][1].final
    assert quick[0][0] - quick[0][1].start < 1.2
    assert [each for _, each in slow if each.final] == [each for _, each in finals]
    assert len(finals) < len(slow) < len(quick)


def test_a_static_package_captions_speech_without_pauses_steadily(static_model, clips):
    samples = np.concatenate([read_audio(each.audio)[RATE // 10 : -RATE // 10] for each in clips[:8]])
    finals = [each for _, each in on_a_device(static_model, blocks_of(samples), step_s=1.5) if each.final]
    assert len(finals) > 1
    assert max(each.end - each.start for each in finals) <= 11
    assert wer(" ".join(each.reference for each in clips[:8]), " ".join(each.text for each in finals)) < 0.2


@pytest.mark.parametrize("package", ["cpu_package", "npu_run"], ids=["kernels", "graphs"])
@pytest.mark.slow
def test_a_draft_right_or_wrong_changes_no_token(request, package, clips):
    folder = request.getfixturevalue(package)
    model = load_graphs(folder / "model") if package == "npu_run" else stt_workflows.load(folder)
    chunk, options = whole(read_audio(clips[0].audio)), model.decoding_options(model.checked(Request("en")))
    plain = next(model.generate([chunk], options)).tokens
    for draft in (plain, plain[:3], (*plain[:3], 11, 11, *plain[4:]), plain[::-1], plain * 2):
        assert next(model.generate([chunk], replace(options, draft=draft))).tokens == plain


def test_noise_and_music_get_no_caption(cpu_package, shared):
    model = stt_workflows.load(cpu_package)
    for name in ("birds", "jazz", "rain", "restaurant", "train"):
        assert not list(model.listen(blocks_of(read_audio(shared / f"speech/wild/beds/{name}.opus"))))


def test_the_command_reads_a_pipe(cpu_package, clips):
    samples = (np.concatenate(with_pauses(clips[:2])) * 32767).astype("<i2").tobytes()
    command = [sys.executable, "-m", "stt_workflows", "listen", cpu_package, "--language", "en", "-"]
    lines = subprocess.run(command, input=samples, capture_output=True, check=True).stdout.decode().splitlines()
    assert wer(" ".join(each.reference for each in clips[:2]), " ".join(lines)) < 0.2
    printed = subprocess.run([*command, "--format", "json"], input=samples, capture_output=True, check=True).stdout
    captions = list(map(json.loads, printed.splitlines()))
    assert [each["text"] for each in captions if each["final"]] == lines
    assert len(captions) > len(lines)


def test_a_pipe_may_have_a_wav_header_of_the_right_kind(tmp_path):
    def read(content):
        return np.concatenate(list(piped(io.BufferedReader(io.BytesIO(content)))))

    assert read(SPOKEN.read_bytes()) == pytest.approx(read_audio(SPOKEN))
    for content in (write_wav(tmp_path / "a.wav", silence(1), 8000).read_bytes(), b"OggS" + bytes(99)):
        with pytest.raises(stt_workflows.InputError, match="16 kHz 16-bit mono"):
            read(content)


def test_a_microphone_that_refuses_16_khz_is_resampled_and_its_losses_are_told(monkeypatch, caplog):
    class Stream:
        def __init__(self, rate, block, _, callback, **__):
            if rate != 48_000:
                raise RuntimeError("Invalid sample rate")
            self.samplerate = rate
            for number in range(20):
                callback(bytes(2 * block), block, None, SimpleNamespace(input_overflow=number == 3))

        __enter__ = __exit__ = lambda *_: None

    library = sound_library([("Headset", 0)], RawInputStream=Stream, PortAudioError=RuntimeError)
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    assert sum(map(len, itertools.islice(Microphone(None), 20))) == pytest.approx(RATE, abs=50)
    assert "audio was lost" in caplog.text


def sound_library(microphones, **more):
    """`microphones` has the name and the sound system of each."""
    devices = [
        {"index": index, "name": name, "hostapi": system, "max_input_channels": 1, "default_samplerate": 48_000.0}
        for index, (name, system) in enumerate(microphones)
    ]
    return SimpleNamespace(query_devices=lambda: devices, default=SimpleNamespace(device=[0, 0], hostapi=0), **more)


def test_a_microphone_that_windows_lists_for_each_sound_system_is_found_by_name(monkeypatch):
    array = "Microphone Array (Realtek High Definition Audio)"  # the default system cuts a name at 31 characters
    listed = [(array[:31], 0), ("Headset Microphone", 0), (array, 1), ("Headset Microphone", 1), (array, 2)]
    monkeypatch.setitem(sys.modules, "sounddevice", sound_library(listed))
    assert [Microphone(name)._device for name in ("headset", "Realtek", array, "3", None)] == [1, 0, 2, 3, 0]
    with pytest.raises(stt_workflows.InputError, match=r"Several microphones.*1 \(Headset Microphone\)\.$"):
        Microphone("microphone")


def test_time_spent_waiting_for_audio_pays_off_a_delay():
    pacing = Pacing(MOST_BEHIND_S)
    for _ in range(3):
        pacing.record_wait(0.1, 0.1)
    pacing.record_compute_time(3 * MOST_BEHIND_S, 0, has_shown_text=False)
    assert pacing.must_drop_speech
    pacing.record_wait(600, 0.1)
    assert not pacing.must_drop_speech


def test_every_loss_of_a_long_session_is_told(tmp_path, caplog):
    listener = Listener(stt_workflows.load(unzipped("ctc-onnx", tmp_path)), Request(), gives_updates=False)
    for _ in range(3):
        listener._pacing.record_wait(0.1, 0.1)
    listener._pacing.record_compute_time(600, 0, has_shown_text=False)
    captions = list(listener.captions([np.concatenate([read_audio(SPOKEN), silence(1)] * 30)]))
    assert [caption.flag for caption in captions] == ["dropped"] * 30
    assert caplog.text.count("cannot keep up") == 30


def test_a_sentence_is_heard_alone_in_a_monologue_and_with_its_context_in_a_conversation(cpu_package, clips):
    model, sentence = stt_workflows.load(cpu_package), read_audio(clips[1].audio)
    generate, heard_s = model.generate, []
    model.generate = lambda chunks, options: heard_s.append(chunks[0].duration_s) or generate(chunks, options)

    def longest_reading_after(earlier):
        listener = Listener(model, Request("en"), gives_updates=False)
        list(listener.captions(blocks_of(*[earlier, silence(1)] * 5)))
        heard_s.clear()
        assert wer(clips[1].reference, " ".join(each.text for each in listener.captions([sentence]))) < 0.2
        return max(heard_s)

    alone_s = max(4, len(sentence) / RATE + 0.1)
    assert longest_reading_after(read_audio(clips[0].audio)) <= alone_s < longest_reading_after(read_audio(SPOKEN))


@pytest.mark.parametrize(("last", "shown"), [(0.2, "Ice cream is"), (0.9, "Ice cream is cold")])
def test_a_provisional_caption_leaves_out_a_last_word_that_is_guessed(tmp_path, last, shown):
    model = stt_workflows.load(unzipped("ctc-onnx", tmp_path))
    logprobs = {" Ice": 0, " cream": 0, " is": 0, " cold": np.log(last), ".": -3}
    tokens = tuple(ScoredToken(0, tuple(text.encode()), logprob) for text, logprob in logprobs.items())
    words = tuple(Word(index / 4, (index + 1) / 4, text) for index, text in enumerate("Ice cream is cold.".split()))
    heard = [Segment(0, 1, "Ice cream is cold.", words=words, tokens=tokens)]
    model.decoder = lambda request: SimpleNamespace(feed=lambda chunks: heard, finish=tuple)
    (segment,) = LiveDecoder(model, Request("en")).read(whole(read_audio(SPOKEN)), may_be_final=False).segments
    assert segment.text == shown
