import pytest

import stt_workflows
from helpers import QUANTISE, TINY, build, pinned, wer, write_json
from stt_workflows.building.inspection.npu_compiler import CompileResult, NpuCompiler
from stt_workflows.model.folder import Model
from stt_workflows.plugin import read_openvino


def test_every_graph_is_static_and_the_weights_are_stored_once(npu_run):
    model = Model.open(npu_run / "model")
    assert not any(read_openvino(model, graph).is_dynamic() for graph in model.manifest.graphs)
    assert {graph.weights for graph in model.manifest.graphs} == {"weights.bin"}
    assert model.path("weights.bin").stat().st_size < 1.25 * 37.8e6  # whisper-tiny's parameters


@pytest.mark.slow
def test_quantisation_steered_by_wer_keeps_its_promise(tmp_path, clips):
    steered = QUANTISE | {"type": "OpenVINOQuantizationWithAccuracy", "subset_size": 4, "max_drop": 0.1}
    report, package = build(tmp_path, TINY, "OnnxConversion", "OpenVINOConversion", "FoldPadding", steered)
    first, *_, last = report.passes[-1].notes["wer_of_each_trial"]
    assert last <= first + 0.1
    assert report.passes[-1].notes["quantised_activations"] > 0
    assert wer(clips[1].reference, stt_workflows.load(package).transcribe(clips[1].audio).text) == 0


def test_intels_compiler_accepts_the_graphs(tmp_path, random_whisper, shared, monkeypatch):
    monkeypatch.setenv("STT_WORKFLOWS_NPU_PYTHON", str(shared / "npu/npu-python"))
    passes = [
        "OnnxConversion",
        "OpenVINOConversion",
        "FoldPadding",
        QUANTISE,
        pinned(positions=[256], tokens=[1]),
        "OpenVINONpuCompile",
    ]
    report, _ = build(tmp_path, random_whisper, *passes)
    assert [(each.ok, each.estimated_ms > 0) for each in report.npu_compilation] == [(True, True)] * 3


@pytest.mark.slow
def test_a_time_out_leaves_out_the_larger_buckets_and_is_not_kept_as_the_answer(tmp_path, random_whisper, monkeypatch):
    too_slow = {"encoder_384.xml"}

    def compiled(_, files, *__):
        return (
            CompileResult(False, message="Too slow.", timed_out=True)
            if files[0].name in too_slow
            else CompileResult(True)
        )

    monkeypatch.setattr(NpuCompiler, "find", lambda: NpuCompiler("python", "made up"))
    monkeypatch.setattr(NpuCompiler, "compile", compiled)
    static, runs = pinned(positions=[256, 384, 512], tokens=[1]), []
    for _ in range(3):
        report, _ = build(
            tmp_path,
            random_whisper,
            "OnnxConversion",
            "OpenVINOConversion",
            "FoldPadding",
            static,
            "OpenVINONpuCompile",
        )
        runs.append((len(report.npu_compilation), report.passes[-1].cached))
        too_slow.clear()
    assert runs == [(3, False), (7, False), (7, True)]


@pytest.mark.slow
def test_without_references_quantisation_is_steered_by_disagreement(tmp_path, clips):
    data = write_json(tmp_path / "bare.json", [{"audio": each.audio, "language": "en"} for each in clips[:3]])
    steered = {"type": "OpenVINOQuantizationWithAccuracy", "data_config": "bare", "max_disagreement": 0.1}
    configs = [{"name": "bare", "load_dataset_config": {"data_name": data}}]
    report, package = build(
        tmp_path, TINY, "OnnxConversion", "OpenVINOConversion", "FoldPadding", steered, data_configs=configs
    )
    first, *_, last = report.passes[-1].notes["disagreement_of_each_trial"]
    assert (first, last <= 0.1) == (0, True)
    assert wer(clips[1].reference, stt_workflows.load(package).transcribe(clips[1].audio).text) == 0
