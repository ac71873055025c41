import json

import numpy as np
import srt

from helpers import SPOKEN, silence, unzipped, wer, write_wav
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


def test_a_stopped_folder_goes_on_where_it_was(cli, tmp_path):
    package = unzipped("whisper-openvino-dynamic", tmp_path / "package")
    for name in "abc":
        write_wav(tmp_path / f"in/{name}.wav", read_audio(SPOKEN))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.txt").write_text("corrected", "utf-8")
    outcome = cli("transcribe", package, "in", "--output-dir", "out", "--skip-existing")
    assert [path.read_text("utf-8") for path in sorted((tmp_path / "out").iterdir())] == [
        "corrected",
        *["stored\n"] * 2,
    ]
    assert [f"{number} of 3" in outcome.err for number in (1, 2, 3)] == [False, True, True]
    assert "Add --output-dir" in cli("transcribe", package, "in", "--skip-existing").err


def test_a_cut_file_leaves_a_warning_with_its_time_in_every_format(cli, tmp_path):
    package = unzipped("whisper-openvino-dynamic", tmp_path / "package")
    path = write_wav(tmp_path / "a.wav", np.concatenate([read_audio(SPOKEN), silence(4.5)]))
    path.write_bytes(path.read_bytes()[: 44 + 64_000])
    warning = "2.0 to 6.0 s: the file ends before"
    for form, holder in {"txt": "a.txt.notices", "srt": "a.srt.notices", "vtt": "a.vtt"}.items():
        assert f"a.wav, {warning}" in cli("transcribe", package, path, "--format", form, "--output-dir", "out").err
        assert warning in (tmp_path / "out" / holder).read_text("utf-8")
    notices = json.loads(cli("transcribe", package, path, "--format", "json").out)["notices"]
    assert {"start": 2, "end": 6, "kind": "cut_short", "detail": ""} in notices
