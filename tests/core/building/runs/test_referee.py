"""Which model referees, what it is told and asked, and what becomes of its texts."""

import json

import pytest

import stt_workflows
from helpers import SPOKEN, TINY, unzipped, wer, write_json
from made_up import toy_model
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.evaluation.messages import ModelOnDevice, TimedTranscript
from stt_workflows.building.report.records import Report
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.building.runs.referee import Referees
from stt_workflows.errors import InputError, WorkError
from stt_workflows.model.manifest import CPU

PARAKEET, TURBO = "nvidia/parakeet-tdt-0.6b-v3", "openai/whisper-large-v3-turbo"


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Of the default referee, on a machine that cannot build one. Gives the warnings."""
    monkeypatch.delenv("STT_WORKFLOWS_REFEREE")

    def without_a_network(_):
        raise WorkError("There is no network.")

    monkeypatch.setattr("stt_workflows.building.runs.cached_package._announce", without_a_network)

    def call(family, name, stated, detected, **options):
        model = toy_model()
        model = type(model)(
            model.folder, model.manifest.changed(family=family, source=model.manifest.source.changed(name=name))
        )
        monkeypatch.setattr(type(model.family), "trained_languages", lambda *_: ())
        dataset = Dataset(
            "d", tuple(Recording("a", "", b"", language=stated) for _ in detected), ("0",) * len(detected)
        )
        heard = [TimedTranscript(hypothesis="words", language=each, duration_s=9) for each in detected]
        warnings = []
        referees = Referees(None, Cache(tmp_path), None, warnings.append)
        assert referees.ask(dataset, [ModelOnDevice("input", model, CPU, options=options)], heard, True) is None
        return " ".join(warnings)

    return call


@pytest.mark.parametrize(
    ("family", "name", "stated", "detected", "expected"),
    [
        ("whisper", TINY, "de", [None], PARAKEET),
        ("whisper", TINY, None, ["en"] * 9 + ["cy"], PARAKEET),
        ("whisper", TINY, None, ["en", "ja"], TURBO),
        ("whisper", TINY, "ja", [None], TURBO),
        ("parakeet", PARAKEET, "en", [None], TURBO),
        ("ctc", "a fine-tune", None, [None], PARAKEET),
        ("whisper", TURBO, "ja", [None], "No model that --referee takes by default"),
    ],
)
def test_the_default_knows_the_language_and_is_of_another_family_if_it_can_be(
    ask, family, name, stated, detected, expected
):
    assert expected in ask(family, name, stated, detected)


def test_the_download_is_announced_before_it_starts_and_its_failure_costs_only_the_estimate(ask, caplog, monkeypatch):
    monkeypatch.setattr("stt_workflows.building.runs.referee_model._GIB", 1)
    assert "There is no network. So the change in error rate is not estimated" in ask("whisper", TINY, "en", [None])
    assert all(each in caplog.text for each in (PARAKEET, "a download of 2.5 GB", "--referee none"))


def test_a_translation_has_no_referee(ask):
    assert "cannot judge a translation" in ask("whisper", TINY, "de", [None], task="translate")


@pytest.mark.slow
def test_a_package_referees_another_systems_texts_once_and_never_itself(cli, tmp_path, monkeypatch):
    unzipped("whisper-openvino-dynamic", tmp_path / "package")
    unzipped("ctc-onnx", tmp_path / "judge")
    data = write_json(tmp_path / "d.json", [{"audio": SPOKEN, "language": "en"}])
    today = write_json(tmp_path / "today.json", [{"audio": SPOKEN.name, "text": "three other words"}])
    command = ["evaluate", "package", "--data", data, "--against", f"today={today}", "--output-dir", "out"]
    assert "transcribes" in cli(*command, "--referee", "judge").err
    package, other = Report.read(tmp_path / "out").results
    assert package.utterances[0].referee_text == stt_workflows.load(tmp_path / "judge").transcribe(SPOKEN).text
    assert package.wer_vs_others["today"].referee == other.referee.name
    assert "transcribes" not in cli(*command, "--referee", "judge").err
    assert "cannot be the referee of itself" in cli(*command, "--referee", "package").err


def test_a_referee_that_is_not_there_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"\$\.referee: .*gone does not exist"):
        stt_workflows.run("whisper_cpu.json", referee=tmp_path / "gone")


def test_the_real_parakeet_referees_a_whisper_by_default(refereed_run, clips):
    original, package = json.loads((refereed_run / "report.json").read_text("utf-8"))["results"]
    said = " ".join(each.reference for each in clips[:18])
    heard, before, after = (
        " ".join(each[key] for each in row["utterances"])
        for row, key in ((package, "referee_text"), (original, "hypothesis"), (package, "hypothesis"))
    )
    assert wer(said, heard) < 0.03
    estimate = package["estimated_wer_vs_input"]
    assert (estimate["referee"], estimate["delta"]) == (
        PARAKEET,
        pytest.approx(wer(said, after) - wer(said, before), abs=0.01),
    )
