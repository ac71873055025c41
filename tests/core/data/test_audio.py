import io

import numpy as np
import pytest

from helpers import RATE, encode, silence, write_wav
from stt_workflows import InputError
from stt_workflows.data.audio import read_audio, stream_audio

TONE = (0.4 * np.sin(2 * np.pi * 440 * np.arange(3 * RATE) / RATE)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.mp3", "libmp3lame", 44_100, "stereo"),
        ("a.m4a", "aac", 48_000, "5.1"),
        ("a.opus", "libopus", 48_000, "mono"),
        ("a.flac", "flac", 22_050, "stereo"),
        ("a.wav", "pcm_mulaw", 8_000, "mono"),
        ("a.wav", "pcm_s24le", 96_000, "stereo"),
    ],
)
def test_any_codec_gives_the_same_sound_whatever_the_files_name(tmp_path, name, codec, rate, layout):
    misnamed = encode(tmp_path / name, TONE, codec, rate, layout).rename(tmp_path / "grüße.ogg")
    for audio in (misnamed, misnamed.read_bytes(), io.BytesIO(misnamed.read_bytes())):
        samples = read_audio(audio)
        assert len(samples) / RATE == pytest.approx(3, abs=0.08)
        assert np.abs(np.fft.rfft(samples[RATE : 2 * RATE])).argmax() == 440


def test_channels_are_mixed_or_taken_apart(tmp_path):
    path = write_wav(tmp_path / "a.wav", np.stack([TONE, silence(3)], axis=1))
    assert read_audio(path) == pytest.approx(TONE / 2, abs=1e-3)
    assert [np.concatenate(list(stream_audio(path, channel=index))).max() for index in (0, 1)] == pytest.approx(
        [0.4, 0], abs=1e-3
    )


def test_an_offset_and_a_duration_are_exact(tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 6 * RATE).astype(np.float32)
    for path in (write_wav(tmp_path / "a.wav", noise), encode(tmp_path / "a.flac", noise, "flac", RATE)):
        assert read_audio(path, offset_s=3.25, duration_s=1) == pytest.approx(noise[52_000:68_000], abs=1e-3)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "0 bytes"), (b"not audio" * 99, "cannot be decoded")], ids=["empty", "text"]
)
def test_what_is_not_audio_is_named(tmp_path, content, cause):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=f"a.wav.*{cause}"):
        read_audio(tmp_path / "a.wav")


@pytest.mark.parametrize(
    "script",
    ["ffconcat version 1.0\nfile a.wav\n", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\na.wav\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_opens_nothing(tmp_path, monkeypatch, script):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "a.wav", TONE)
    with pytest.raises(InputError):
        read_audio(script.encode())


@pytest.mark.parametrize("samples", [np.zeros(9, np.int16), np.zeros((2, 9), np.float32), np.full(9, np.nan)])
def test_samples_in_another_form_are_refused(samples):
    with pytest.raises(InputError, match="Give"):
        read_audio(samples)


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    assert read_audio(write_wav(tmp_path / "a.wav", np.stack([TONE, -TONE], axis=1))) == pytest.approx(TONE, abs=1e-3)
