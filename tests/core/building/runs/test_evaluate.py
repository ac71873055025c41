import shutil

import numpy as np

from helpers import SPOKEN, unzipped, write_json, write_wav
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.report.records import Report


def test_evaluate_scores_a_package_and_takes_audio_without_references(cli, npu_run, manifest, clips, tmp_path):
    assert cli("evaluate", npu_run / "model", "--data", manifest, "--output-dir", "scores").status == 0
    assert Report.read(tmp_path / "scores").results[0].wer == Report.read(npu_run).results[-1].wer
    (tmp_path / "bare").mkdir()
    shutil.copy(clips[0].audio, tmp_path / "bare")
    assert cli("evaluate", npu_run / "model", "--data", "bare", "--output-dir", "scores").status == 0
    report = Report.read(tmp_path / "scores")
    original, result = report.results
    assert (original.model, result.wer, result.rtfx > 0, result.disagreement < 0.2) == ("input", None, True, True)
    assert [goal.goal for goal in report.goals] == ["max-degradation 0.005"]


def test_a_language_that_the_model_lacks_is_named_with_its_line(cli, npu_run, manifest):
    manifest.write_text(manifest.read_text().replace('"en"', '"English"', 1).replace('"en"', '"xx"', 1))
    assert 'line 2: the model has no language "xx"' in cli("evaluate", npu_run / "model", "--data", manifest).err


def test_evaluate_takes_goals_decoding_options_and_columns(cli, tmp_path):
    unzipped("whisper-openvino-dynamic", tmp_path / "package")
    call = write_wav(tmp_path / "call.wav", np.stack([read_audio(SPOKEN)] * 2, axis=1))
    rows = [{"audio": call, "text": "stored stored", "language": "en", "Room": room} for room in "aabb"]
    command = [
        "evaluate",
        "package",
        "--data",
        write_json(tmp_path / "d.json", rows),
        "--max-wer",
        0.1,
        "--output-dir",
        "out",
    ]
    assert cli(*command, "--split-channels", "--max-size-mib", 0.001).status == 3
    report = Report.read(tmp_path / "out")
    assert (report.results[0].wer, report.decoding) == (0, {"split_channels": True})
    assert {goal.figure: goal.verdict for goal in report.goals} == {"wer": "undecided", "size_mib": "missed"}
    assert [group.value for group in report.results[0].groups if group.column == "room"] == ["a", "b"]
    assert cli(*command, "--max-new-tokens", 3, "--strict").status == 3
    assert Report.read(tmp_path / "out").results[0].utterances[0].flags == ("token_limit", "untranscribed")
    assert 'no column "rooms" to group by. Did you mean "room"?' in cli(*command, "--group-by", "rooms").err
    assert "Give its folder with --model" in cli(*command, "--max-disagreement", 0.1).err
