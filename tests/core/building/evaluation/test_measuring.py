"""The input row shares no code with what it measures, and a row's timings are fresh and one device's."""

import logging
import os
from importlib.metadata import version

import pytest

import stt_workflows
from helpers import SPOKEN, TINY, build, unzipped, write_json, write_manifest, write_wav
from random_models import CTC_TOKENS, save_ctc
from references import ctc_text, whisper_text
from stt_workflows import progress
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.evaluation.measuring import measure
from stt_workflows.building.evaluation.messages import ModelOnDevice, TimedTranscript
from stt_workflows.building.report.records import Report
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator

DROP_EVERY_THIRD_SEGMENT = """
import itertools
from stt_workflows.writers.sentences import SentenceWriter
finish, numbers = SentenceWriter.finish, itertools.count()
SentenceWriter.finish = lambda self: [segment for segment in finish(self) if next(numbers) % 3]
"""
LOSE_A_WORD = """
import re
from stt_families.whisper.vocabulary import Vocabulary
text = Vocabulary.text
Vocabulary.text = lambda self, tokens: re.sub(r"(?i) the\\b", "", text(self, tokens))
"""
FAIL_ON_THE_NPU_LATER = """
from stt_workflows.loading.loaded_model import Recogniser
stream, calls = Recogniser.stream_samples, []
def stream_samples(self, *arguments, **options):
    calls.append(1)
    if len(calls) == 4:
        self.placement._fall_back("on purpose")
    self.placement.is_on_cpu = False
    return stream(self, *arguments, **options)
Recogniser.stream_samples = stream_samples
"""


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Changes our runtime in every process that measures, that of the input row included."""

    def apply(code):
        (tmp_path / "site").mkdir()
        (tmp_path / "site/sitecustomize.py").write_text(code)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    return apply


@pytest.mark.usefixtures("one_clip_is_timed")
@pytest.mark.parametrize("has_references", [True, False], ids=["with references", "without"])
@pytest.mark.parametrize("fault", [DROP_EVERY_THIRD_SEGMENT, LOSE_A_WORD], ids=["segments", "a word"])
def test_a_fault_of_our_runtime_misses_the_shipped_goal(
    cpu_package, sabotage, tmp_path, clips, request, monkeypatch, fault, has_references
):
    if not has_references:
        request.getfixturevalue("refereed_run")
        monkeypatch.delenv("STT_WORKFLOWS_REFEREE")
    rows = [
        {"audio": each.audio, "language": "en"} | ({"text": each.reference} if has_references else {})
        for each in clips[:18]
    ]
    sabotage(fault)
    settings = {"passes.quantize.subset_size": 16}
    data = write_json(tmp_path / "clips.json", rows)
    report = stt_workflows.run(
        "whisper_cpu.json", model=TINY, data=data, output_dir=tmp_path / "out", settings=settings
    )
    assert [(goal.figure, goal.verdict) for goal in report.goals] == [("wer", "missed")]
    assert report.exit_status == 3
    assert "Do not ship: accuracy did not hold" in (tmp_path / "out/report.md").read_text("utf-8")
    assert bool(report.results[-1].stretches) == (fault == DROP_EVERY_THIRD_SEGMENT)


def test_the_input_row_is_transformers_own_and_only_its_texts_are_cached(
    cli, cpu_package, clips, tmp_path, one_clip_is_timed
):
    short, long = read_audio(clips[1].audio), read_audio(clips[-1].audio, duration_s=45)
    for name, samples in (("a", long), ("b", short)):
        write_wav(tmp_path / f"bare/{name}.wav", samples)
    short, long = read_audio(tmp_path / "bare/b.wav"), read_audio(tmp_path / "bare/a.wav")
    rows = []
    for folder in ("first", "second"):
        cli(
            "evaluate",
            cpu_package,
            "--data",
            "bare",
            "--max-disagreement",
            0.5,
            "--output-dir",
            folder,
            "--cache-dir",
            "cache",
        )
        rows.append(Report.read(tmp_path / folder).results[0])
    for row in rows:
        assert row.implementation == f"transformers {version('transformers')}"
        assert [each.hypothesis for each in row.utterances] == [
            whisper_text(long, return_timestamps=True),
            whisper_text(short),
        ]
        assert [each.detected_language for each in row.utterances] == ["en", "en"]
    assert [[each.latency_ms is not None for each in row.utterances] for row in rows] == [[True, True], [False, True]]
    assert rows[1].timed_recordings == 1


@pytest.mark.slow
def test_a_ctc_input_row_is_transformers_and_the_next_row_is_our_runtime_alone(tmp_path, clips):
    model = save_ctc(tmp_path / "checkpoint", "wav2vec2", large=False)
    data = [{"name": "d", "load_dataset_config": {"data_name": write_manifest(tmp_path / "d.jsonl", clips[1:2])}}]
    evaluators = {"e": {"metrics": [{"name": "accuracy", "type": "accuracy"}]}}
    report, _ = build(
        tmp_path,
        tmp_path / "checkpoint",
        "OnnxConversion",
        evaluators=evaluators,
        data_configs=data,
        evaluate_each_pass=True,
    )
    assert [(row.model, row.implementation.split()[0]) for row in report.results] == [
        ("input", "transformers"),
        ("input in our runtime", "stt-workflows"),
        ("p1", "stt-workflows"),
    ]
    assert [row.disagreement for row in report.results] == [0, 0, 0]
    assert report.results[-1].utterances[0].hypothesis == ctc_text(model, CTC_TOKENS, read_audio(clips[1].audio))
    assert "Our cutting and decoding" in (tmp_path / "out/report.md").read_text("utf-8")


def test_after_a_fallback_a_row_holds_only_the_fallbacks_timings(tmp_path, sabotage, monkeypatch, caplog):
    sabotage(FAIL_ON_THE_NPU_LATER)
    monkeypatch.setenv("STT_WORKFLOWS_NPU_ON_CPU", "1")
    monkeypatch.setattr(progress, "_LINE_EVERY_S", 0)
    caplog.set_level(logging.INFO, "stt_workflows")
    model = Model.open(unzipped("ctc-openvino", tmp_path / "package"))
    on_npu = ModelOnDevice("package", model, Accelerator(device="npu", fallback="cpu"))
    (measurement,) = measure([on_npu], [Recording(str(index), "", SPOKEN) for index in range(4)], None)
    assert [each.device for each in measurement.transcripts] == ["cpu"] * 4
    assert "Measuring: 3 of 4" in caplog.text  # standard error is no terminal here


def test_a_shard_whose_texts_are_all_known_still_gives_a_row(tmp_path):
    known = {("", "a"): TimedTranscript(hypothesis="kept", language=None, duration_s=1)}
    model = ModelOnDevice("input", Model.open(unzipped("ctc-onnx", tmp_path)), Accelerator(device="cpu"), known=known)
    (measurement,) = measure([model], [Recording("a", "", SPOKEN)], None)
    assert (measurement.stats.device, measurement.transcripts) == ("cpu", tuple(known.values()))
