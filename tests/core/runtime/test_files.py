import json

import numpy as np
import srt

from helpers import silence, wer, write_wav
from stt_workflows.data.audio import read_audio


def test_one_bad_file_does_not_stop_a_folder(cli, npu_run, clips, tmp_path):
    write_wav(tmp_path / "in/deep/b.WAV", read_audio(clips[1].audio))
    (tmp_path / "in/a.mp3").touch()
    outcome = cli("transcribe", npu_run / "model", "in", "--format", "srt", "--output-dir", "subtitles")
    assert outcome.status == 2
    assert "a.mp3: the file is empty" in outcome.err
    (cue,) = srt.parse((tmp_path / "subtitles/deep/b.srt").read_text("utf-8"))
    assert wer(clips[1].reference, cue.content) == 0


def test_channels_are_transcribed_apart(cli, npu_run, clips, tmp_path):
    phrase = read_audio(clips[1].audio)
    left, right = np.concatenate([silence(3), phrase]), np.concatenate([phrase, silence(3)])
    outcome = cli(
        "transcribe",
        npu_run / "model",
        write_wav(tmp_path / "call.wav", np.stack([left, right], 1)),
        "--split-channels",
        "--format",
        "json",
    )
    assert [segment["channel"] for segment in json.loads(outcome.out)["segments"]] == [1, 0]
    assert wer(f"{clips[1].reference} {clips[1].reference}", json.loads(outcome.out)["text"]) == 0
