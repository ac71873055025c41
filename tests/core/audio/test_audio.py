import io

import av
import numpy as np
import pytest

from helpers import RATE, encode, silence, write_wav
from stt_workflows import InputError
from stt_workflows.audio.downmix import downmixed
from stt_workflows.audio.reading import read_audio, stream_audio
from stt_workflows.transcript.notices import Notices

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


def strength(samples, hertz):
    return 2 * np.abs(np.fft.rfft(samples[-RATE:]))[hertz] / RATE


def test_channels_in_opposite_phase_do_not_cancel_even_after_a_jingle_or_under_noise(tmp_path):
    assert read_audio(write_wav(tmp_path / "a.wav", np.stack([TONE, -TONE], axis=1))) == pytest.approx(TONE, abs=1e-3)
    channels = np.concatenate([np.stack([TONE, TONE], axis=1), np.stack([TONE, -TONE], axis=1)])
    channels += np.random.default_rng(0).normal(0, 0.1, channels.shape)
    assert strength(read_audio(write_wav(tmp_path / "b.wav", channels)), 440) == pytest.approx(0.4, abs=0.01)


def test_surround_is_mixed_by_the_standard_with_the_centre_loudest():
    pitches = {"FL": 300, "FR": 400, "FC": 500, "LFE": 60, "BL": 600, "BR": 700}
    channels = np.sin(2 * np.pi * np.arange(RATE)[:, None] / RATE * list(pitches.values())).astype(np.float32)
    mono = downmixed(channels, list(pitches))
    shares = [strength(mono, hertz) / strength(mono, 500) for hertz in pitches.values()]
    assert shares == pytest.approx([0.7071, 0.7071, 1, 0, 0.5, 0.5], abs=1e-3)


def test_the_default_track_is_taken_and_the_others_are_named(tmp_path):
    with av.open(str(path := tmp_path / "film.mkv"), "w") as container:
        streams = [container.add_stream("flac", RATE, layout="mono") for _ in range(2)]
        for stream, language, is_default in zip(streams, ("fra", "eng"), (0, 1), strict=True):
            stream.metadata["language"], stream.disposition = language, av.stream.Disposition(is_default)
        for stream, samples in zip(streams, (TONE / 4, TONE), strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    notices = Notices()
    heard = [np.concatenate(list(stream_audio(path, notices, track=track))) for track in (None, 1)]
    assert [strength(each, 440) for each in heard] == pytest.approx([0.4, 0.1], abs=0.01)
    (notice,) = notices.in_order()
    assert "track 2 was taken; the track option chooses from 1 (fra), 2 (eng)" in str(notice)
    with pytest.raises(InputError, match=r"film.mkv: there is no audio track 3. It has 1 \(fra\)"):
        list(stream_audio(path, track=3))


def test_a_tag_in_another_encoding_does_not_stop_the_audio(tmp_path):
    path = encode(tmp_path / "a.flac", silence(1), "flac", RATE)
    content = path.read_bytes()
    assert "üß".encode() in content
    path.write_bytes(content.replace("üß".encode(), "üßüß".encode("latin-1")))
    assert len(read_audio(path)) == RATE
