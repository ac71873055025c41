import struct
import sys

import av
import numpy as np
import pytest

from helpers import RATE, SPOKEN, encode, silence, write_wav
from stt_workflows import InputError
from stt_workflows.audio import decoding
from stt_workflows.audio.reading import read_audio, stream_audio
from stt_workflows.cutting.silero.network import Silero
from stt_workflows.cutting.speech_detector import SpeechDetector, detect_speech
from stt_workflows.transcript.notices import Notices

NOISE = np.random.default_rng(0).normal(0, 0.1, 5 * RATE).astype(np.float32)


def kinds_of(content):
    list(stream_audio(bytes(content), notices := Notices()))
    return [each.kind for each in notices.in_order()]


@pytest.mark.parametrize(
    ("rate", "channels", "cause"), [(1, 1, "1 Hz"), (10**8, 1, "100,000,000 Hz"), (8000, 65, "65 ch")]
)
def test_a_form_beyond_the_limits_is_refused(tmp_path, rate, channels, cause):
    with pytest.raises(InputError, match=f"a.wav: .* {cause}"):
        read_audio(write_wav(tmp_path / "a.wav", np.zeros((4000, channels)), rate))


@pytest.mark.parametrize("rate", [4000, 768_000])
def test_the_limits_themselves_are_read(tmp_path, rate):
    assert len(read_audio(write_wav(tmp_path / "a.wav", np.zeros((rate, 2)), rate))) == RATE


def test_a_huge_frame_comes_in_small_blocks(tmp_path):
    with av.open(str(tmp_path / "a.mka"), "w") as container:
        frame = av.AudioFrame.from_ndarray(np.ones((1, 100 * 8000), np.int16), "s16", "mono")
        frame.sample_rate = 8000
        container.mux(container.add_stream("pcm_s16le", 8000, layout="mono").encode(frame))
    lengths = list(map(len, stream_audio(tmp_path / "a.mka")))
    assert (sum(lengths), max(lengths)) == (100 * RATE, RATE)


def test_the_length_is_limited_by_what_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MOST_HOURS", 3 / 3600)
    content = bytearray(write_wav(tmp_path / "a.wav", silence(9)).read_bytes())
    content[40:44] = struct.pack("<I", 2 * RATE)  # the header says one second
    with pytest.raises(InputError, match="over the limit"):
        read_audio(bytes(content))


def test_timestamps_cannot_make_days_of_silence(tmp_path):
    with av.open(str(tmp_path / "a.mka"), "w") as container:
        stream = container.add_stream("pcm_s16le", RATE, layout="mono")
        for index in range(50):
            frame = av.AudioFrame.from_ndarray(np.ones((1, 160), np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = RATE, index * 3000 * RATE
            container.mux(stream.encode(frame))
    assert sum(map(len, stream_audio(tmp_path / "a.mka"))) < 3700 * RATE


@pytest.mark.parametrize(("name", "codec"), [("a.opus", "libopus"), ("a.aac", "aac"), ("a.ts", "mp2")])
def test_a_cut_is_noticed_without_a_stated_length(tmp_path, name, codec):
    whole = encode(tmp_path / name, NOISE, codec, 48_000).read_bytes()
    assert kinds_of(whole) == []
    assert "cut_short" in kinds_of(whole[: len(whole) // 2 + 7])


def test_a_wrong_checksum_is_damage(tmp_path):
    content = bytearray(encode(tmp_path / "a.wv", NOISE, "wavpack", RATE).read_bytes())
    content[len(content) // 2] ^= 1
    assert "damaged" in kinds_of(content)


def test_long_digital_silence_spares_the_network_and_speech_after_it_is_found(monkeypatch):
    detector, speech = SpeechDetector(), read_audio(SPOKEN)
    detector.feed(silence(20))
    with monkeypatch.context() as patch:
        patch.setattr(Silero, "probabilities", lambda *_: pytest.fail("it ran"))
        assert not detector.feed(silence(100)).any()
    assert detector.feed(speech, is_last=True).sum() == pytest.approx(detect_speech(speech).sum(), rel=0.2)


def test_without_av_a_file_is_refused_with_the_remedy(monkeypatch, clips, tmp_path):
    monkeypatch.setitem(sys.modules, "av", None)
    for file in (clips[0].audio, write_wav(tmp_path / "phone.wav", silence(1), rate=8000)):
        with pytest.raises(InputError, match="needs the library av"):
            read_audio(file)


@pytest.mark.parametrize(
    ("stated_bytes", "kinds"),
    [(None, []), (0, []), (0xFFFFFFFF, []), (3200, ["beyond_header"]), (10**6, ["cut_short"])],
    ids=["whole", "streamed", "piped", "stale", "cut"],
)
def test_without_av_a_plain_wav_gives_the_same_samples(monkeypatch, tmp_path, stated_bytes, kinds):
    file = write_wav(tmp_path / "plain.wav", read_audio(SPOKEN))
    expected = read_audio(file)
    if stated_bytes is not None:
        content = file.read_bytes()
        size = stated_bytes.to_bytes(4, "little")
        file.write_bytes(content[:4] + size + content[8:40] + size + content[44:])
    monkeypatch.setitem(sys.modules, "av", None)
    notices = Notices()
    assert np.array_equal(np.concatenate(list(stream_audio(file, notices))), expected)
    assert [notice.kind for notice in notices.in_order()] == kinds
