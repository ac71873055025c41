import shutil

from stt_workflows.report.records import Report


def test_evaluate_scores_a_package_and_takes_audio_without_references(cli, npu_run, manifest, clips, tmp_path):
    assert cli("evaluate", npu_run / "model", "--data", manifest, "--output-dir", "scores").status == 0
    assert Report.read(tmp_path / "scores").results[0].wer == Report.read(npu_run).results[-1].wer
    (tmp_path / "bare").mkdir()
    shutil.copy(clips[0].audio, tmp_path / "bare")
    assert cli("evaluate", npu_run / "model", "--data", "bare", "--output-dir", "scores").status == 0
    (result,) = Report.read(tmp_path / "scores").results
    assert (result.wer, result.rtfx > 0) == (None, True)


def test_a_language_that_the_model_lacks_is_named_with_its_line(cli, npu_run, manifest):
    manifest.write_text(manifest.read_text().replace('"en"', '"English"', 1).replace('"en"', '"xx"', 1))
    assert 'line 2: the model has no language "xx"' in cli("evaluate", npu_run / "model", "--data", manifest).err
