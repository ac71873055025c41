import errno
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import srt

from helpers import SPOKEN, STORED, contents, silence, unzipped, wer, write_wav
from stt_workflows import InputError
from stt_workflows.audio.reading import read_audio
from stt_workflows.hearing.keywords import read_keywords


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


@pytest.fixture
def transcribe(cli, tmp_path):
    """Gives the names of the transcripts that it writes."""
    package = unzipped("whisper-openvino-dynamic", tmp_path / "package")

    def written(*arguments):
        outcome = cli("transcribe", package, *arguments, "--output-dir", "out")
        assert outcome.status == 0
        return [Path(line).name for line in outcome.out.splitlines()]

    return written


def recording(path, padding_s=0.0):
    return write_wav(path, np.concatenate([read_audio(SPOKEN), silence(padding_s)]))


def test_a_stopped_folder_goes_on_where_it_was_and_keeps_corrections(cli, transcribe, tmp_path):
    for name in "abc":
        recording(tmp_path / f"in/{name}.wav")
    transcribe("in/a.wav")
    (tmp_path / "out/a.txt").write_text("corrected", "utf-8")
    assert transcribe("in", "--skip-existing") == ["b.txt", "c.txt"]
    assert [path.read_text("utf-8") for path in sorted(tmp_path.glob("out/*.txt"))] == ["corrected", *["stored\n"] * 2]
    (tmp_path / "in").rename(tmp_path / "moved")
    assert transcribe("moved", "--skip-existing") == []
    assert "Add --output-dir" in cli("transcribe", "package", "moved", "--skip-existing").err


def test_a_new_recording_with_a_name_that_is_taken_is_done_and_no_other(transcribe, tmp_path):
    first, second, third = (recording(tmp_path / f"d{number}/call.wav", number / 10) for number in (1, 2, 3))
    assert transcribe(second, third) == ["call.wav.txt", "call.wav-2.txt"]
    assert len(transcribe(first, second, third, "--skip-existing")) == 1
    assert transcribe(first, second, third, "--skip-existing") == []
    assert (len(list(tmp_path.glob("out/*.txt"))), list(tmp_path.glob("out/*.bak"))) == (3, [])


def test_only_work_that_was_really_done_is_skipped(transcribe, tmp_path):
    path = recording(tmp_path / "a.wav")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.txt").write_text("by another program", "utf-8")
    changes = [
        lambda: None,
        lambda: recording(path, 0.1),
        lambda: (tmp_path / "out/a.txt").write_text(""),
        lambda: unzipped("whisper-openvino", tmp_path / "package"),
    ]
    for change in changes:
        change()
        assert (transcribe(path, "--skip-existing"), transcribe(path, "--skip-existing")) == (["a.txt"], [])
    assert transcribe(path, "--skip-existing", "--task", "translate") == ["a.txt"]
    assert (tmp_path / "out/a.txt.1.bak").read_text("utf-8") == "by another program"


def test_on_a_full_disk_the_old_transcript_stays_and_the_file_is_named(cli, transcribe, tmp_path, monkeypatch):
    def fill_the_disk(path, *_, **__):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    transcribe(recording(tmp_path / "a.wav"))
    (tmp_path / "out/a.txt").write_text("corrected", "utf-8")
    before = contents(tmp_path / "out")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    outcome = cli("transcribe", "package", "a.wav", "--output-dir", "out")
    assert (outcome.status, contents(tmp_path / "out")) == (1, before)
    assert "a.txt: No space left" in outcome.err


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_text_file_may_be_a_pipe(cli, tmp_path):
    def piped(text):
        os.mkfifo(pipe := tmp_path / f"pipe{len(text)}")
        threading.Thread(target=pipe.write_text, args=(text,), daemon=True).start()
        return pipe

    keywords = [f"term{number}" for number in range(2000)]
    assert read_keywords(piped("\n".join(keywords))) == keywords
    assert cli("validate", piped((STORED / "format-1/workflow.json").read_text("utf-8"))).status == 0
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_keywords(Path("/dev/zero"))


def test_a_ctc_model_refuses_a_limit_on_tokens(cli, tmp_path):
    outcome = cli("transcribe", unzipped("ctc-onnx", tmp_path), SPOKEN, "--max-new-tokens", 5)
    assert (outcome.status, "no limit on new tokens" in outcome.err) == (2, True)


FORK_WHILE_READING = """
import gc, os, signal, sys
import stt_workflows
from stt_workflows.audio.reading import stream_audio
model = stt_workflows.load(sys.argv[1])
text = model.transcribe(sys.argv[2]).text
blocks = stream_audio(sys.argv[3])
next(blocks)
if os.fork() == 0:
    signal.alarm(60)
    blocks.close()
    gc.collect()
    os._exit(model.transcribe(sys.argv[2]).text != text)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_that_is_forked_after_reading_audio_does_not_hang(tmp_path, clips):
    package = unzipped("whisper-cpu", tmp_path, release="0.1.0")
    assert subprocess.run([sys.executable, "-c", FORK_WHILE_READING, package, SPOKEN, clips[-1].audio]).returncode == 0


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
