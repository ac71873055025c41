"""Whatever can be read of a file is read, keeps its time, and what is lost is named."""

import numpy as np
import pytest

from helpers import RATE, encode, two_tracks, write_wav
from sounds import seconds
from stt_workflows.audio.reading import stream_audio
from stt_workflows.transcript.notices import Notice, Notices

TIME = seconds(12)
SWEEP = (0.4 * np.sin(2 * np.pi * (300 * TIME + 50 * TIME**2))).astype(np.float32)  # its pitch tells the time
CODECS = {"mp3": "libmp3lame", "m4a": "aac", "ogg": "libopus", "flac": "flac", "mkv": "libopus", "ac3": "ac3"}


def read(audio):
    notices = Notices()
    return np.concatenate(list(stream_audio(audio, notices))), notices.in_order()


def time_told(samples, at_s):
    hertz = np.abs(np.fft.rfft(samples[round((at_s - 0.05) * RATE) :][: RATE // 10], RATE)).argmax()
    return (hertz - 300) / 100


def encoded(folder, suffix, samples=SWEEP, layout="mono"):
    return encode(folder / f"a.{suffix}", samples, CODECS[suffix], 48_000, layout).read_bytes()


@pytest.mark.parametrize("suffix", CODECS)
def test_a_zeroed_stretch_is_named_and_what_follows_keeps_its_time(tmp_path, suffix):
    content = encoded(tmp_path, suffix)
    assert read(content)[1] == ()
    start, stop = len(content) * 4 // 10, len(content) * 5 // 10
    samples, (notice,) = read(content[:start] + bytes(stop - start) + content[stop:])
    assert notice.kind == "damaged"
    assert 3 < notice.start < 5.5 < notice.end < 10.5
    assert [time_told(samples, at_s) for at_s in (2, 11)] == pytest.approx([2, 11], abs=0.2)


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_a_cut_file_says_where_it_ends(tmp_path, suffix, caplog):
    content = write_wav(tmp_path / "a.wav", SWEEP).read_bytes() if suffix == "wav" else encoded(tmp_path, suffix)
    samples, notices = read(content[: len(content) // 2])
    end_s = pytest.approx(len(samples) / RATE, abs=0.1)
    assert notices == (Notice(end_s, pytest.approx(12, abs=0.1), "cut_short"),)
    assert "to 12.0 s: the file ends before its stated length" in caplog.text


def test_audio_beyond_a_stale_header_is_read_but_a_tag_there_is_not(tmp_path):
    header = write_wav(tmp_path / "a.wav", SWEEP[: 2 * RATE]).read_bytes()
    samples, notices = read(header[:44] + write_wav(tmp_path / "b.wav", SWEEP).read_bytes()[44:])
    assert samples == pytest.approx(SWEEP, abs=1e-3)
    assert notices == (Notice(2, 12, "beyond_header"),)
    samples, notices = read(header + b"LIST" + (9000).to_bytes(4, "little") + b"x" * 9000)
    assert (len(samples), notices) == (2 * RATE, ())


def test_a_chained_ogg_whose_links_differ_is_read_to_its_end(tmp_path):
    links = zip(np.split(SWEEP, 3), ("stereo", "mono", "stereo"), strict=True)
    samples, notices = read(b"".join(encoded(tmp_path, "ogg", part, layout) for part, layout in links))
    assert [time_told(samples, at_s) for at_s in (2, 6, 10)] == pytest.approx([2, 6, 10], abs=0.1)
    assert notices == ()


def test_a_track_that_is_shorter_than_another_is_not_cut_short_unless_the_file_is(tmp_path):
    def kinds():
        notices = Notices()
        list(stream_audio(path, notices, track=1))
        return [each.kind for each in notices.in_order()]

    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 10 * RATE).astype(np.float32)
    path = two_tracks(tmp_path / "film.mkv", noise[: 4 * RATE], noise)
    assert kinds() == []
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 4])
    assert kinds() == ["cut_short"]
