"""Reports from made-up transcripts, which go through the real scoring."""

import functools
import tempfile
from pathlib import Path

from helpers import STORED, unzipped
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.evaluation.goals import judge_goals
from stt_workflows.building.evaluation.messages import (
    Measurement,
    ModelOnDevice,
    Opinion,
    ProcessStats,
    TimedTranscript,
)
from stt_workflows.building.evaluation.results import result_of
from stt_workflows.building.report.records import DataRow, Report
from stt_workflows.building.workflow.goal_options import goal_metrics
from stt_workflows.building.workflow.spec import Metric
from stt_workflows.files import hash_json
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import CPU

SENTENCE = "the cat sat on a mat while rain fell over every quiet roof in town and nobody came home early"
WRONG = SENTENCE.replace("cat sat", "hat spat").replace("quiet roof", "white hoof").replace("early", "late")
_FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def toy_model():
    return Model.open(unzipped("ctc-onnx", Path(_FOLDER.name)))


def results_of(
    original, package, references=None, data="d", language="en", columns=None, segments=(), referee=None, hashes=None
):
    """The input row, unless `original` is None, and the package's. Each recording lasts a minute.

    `referee` holds the referee's texts.
    """
    count, columns = len(package), columns or {}
    recordings = tuple(
        Recording(
            f"{data}{i}.wav",
            "",
            b"",
            references and references[i],
            language,
            columns={k: v[i] for k, v in columns.items()},
        )
        for i in range(count)
    )
    hashes = hashes or tuple(hash_json([data, i]) for i in range(count))
    dataset, results = Dataset(data, recordings, hashes, origin=f"{data}.csv", group_by=tuple(columns)), []
    heard = [TimedTranscript(hypothesis=text, language=None, duration_s=60) for text in referee or ()]
    opinion = referee and Opinion("judge", "another", dict(zip(hashes, heard, strict=True)))
    for name, texts, ms, library in (
        ("input", original, 900, "transformers 4"),
        ("last", package, 300, "stt-workflows 0"),
    ):
        if texts is not None:
            timed = [
                TimedTranscript(
                    hypothesis=text, language=None, duration_s=60, latency_ms=ms + i % 3 * 50, segments=segments
                )
                for i, text in enumerate(texts)
            ]
            stats = ProcessStats(device="cpu", runtime="", fallback_reason=None, load_s=1, peak_rss_mib=100)
            measurement = Measurement(transcripts=timed, stats=stats.changed(implementation=library))
            results.append(
                result_of(
                    ModelOnDevice(name, toy_model(), CPU, delivered=name == "last"),
                    measurement,
                    dataset,
                    results,
                    opinion,
                    True,
                )
            )
    return results


def report_of(*data_sets, **goals):
    """`goals` are the command's options, such as max_wer_increase."""
    results = [result for each in data_sets for result in each]
    names = list(dict.fromkeys(result.data for result in results))
    metrics = [Metric(**each) for name in names for each in goal_metrics(goals, name)]
    hashes = {"audio_sha256": "", "references_sha256": ""}
    return Report.read(STORED / "format-1").changed(
        results=results,
        goals=[goal for result in results if result.delivered for goal in judge_goals(result, results, metrics)],
        data=[
            DataRow(name=name, purpose="evaluation", recordings=1, synthetic=False, origin=f"{name}.csv", **hashes)
            for name in names
        ],
        npu_compilation=[],
        warnings=[],
    )
