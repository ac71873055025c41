"""Qualcomm's own compiler and emulator. Nothing here runs on an NPU."""

import json
import shutil
import subprocess
import sys

import onnx
import pytest
from packaging.markers import Marker

import stt_workflows
from helpers import QUANTISE, TINY, build, onnx_pinned, wer, write_manifest
from random_models import CTC_TOKENS, save_ctc
from stt_backends.onnxruntime.qnn import provider
from stt_workflows.building.report.verdict import verdict
from stt_workflows.loading.packages import load_unchecked
from stt_workflows.model.folder import Model
from stt_workflows.plugin import Placement, relative_difference

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not provider.has_emulator(), reason="needs onnxruntime-qnn on x86 Linux"),
]
ON_NPU = {"systems": {"s": {"accelerators": [{"device": "npu", "fallback": "cpu"}]}}}


def emulated(package):
    model = Model.open(package)
    return load_unchecked(model, Placement(package, model.manifest.target.changed(fallback=None), 1, True))[0]


@pytest.fixture(scope="module")
def shipped(tmp_path_factory, clips):
    folder = tmp_path_factory.mktemp("qnn")
    settings = {"passes.pin.sizes": {"positions": [256]}, "emulation.recordings": 1, "evaluate_input_model": False}
    settings["evaluators.speech.metrics.accuracy.sub_types"] = [{"name": "wer"}]
    data = write_manifest(folder / "clips.jsonl", clips[:2])
    return stt_workflows.run("whisper_qnn.json", model=TINY, data=data, output_dir=folder, settings=settings), folder


def test_the_emulator_hears_the_words_and_is_never_a_devices_row(shipped, clips):
    report, folder = shipped
    assert [(each.vendor, each.platform, each.ok) for each in report.npu_compilation] == [
        ("qualcomm", "X Elite", True)
    ] * 4
    (clip,) = json.loads((folder / "report.json").read_bytes())["emulation"]
    assert (clip["vendor"], wer(clips[1].reference, clip["text"]), clip["cpu_text"]) == ("qualcomm", 0, clip["text"])
    assert [(each.device_requested, each.device) for each in report.results] == [("npu", "cpu")]
    assert ([goal.verdict for goal in report.goals], report.exit_status) == (["met"], 0)
    assert "that is not a run on an NPU" in (folder / "report.md").read_text("utf-8")


def test_the_contexts_hold_the_weights_once(shipped):
    package = Model.open(shipped[1] / "model")
    (binary,) = {graph.compiled["X Elite"][-1] for graph in package.manifest.graphs}
    parameters, embedding = 37.8e6, 19.9e6  # the NPU lays the output projection out in its own way
    assert package.path(binary).stat().st_size < 2.1 * (parameters + embedding)
    assert package.path("weights.bin").stat().st_size < 2.1 * parameters


def test_the_package_needs_no_openvino_and_without_the_plug_in_runs_on_the_cpu(shipped, clips):
    package = shipped[1] / "model"
    script = """
import sys
sys.modules.update(dict.fromkeys("openvino onnx onnx_ir onnxruntime_extensions onnxruntime_qnn psutil torch".split()))
from stt_workflows.cli.main import main
sys.exit(main(["devices"]) or main(["verify", sys.argv[1]]) or main(["transcribe", *sys.argv[1:]]))
"""
    done = subprocess.run([sys.executable, "-c", script, package, clips[1].audio], capture_output=True, text=True)
    assert (done.returncode, wer(clips[1].reference, done.stdout.splitlines()[-1])) == (0, 0), done.stderr
    assert done.stderr.count("It runs on the CPU, its fallback") == 1


def test_every_requirement_has_a_wheel_for_windows_on_arm(shipped, tmp_path):
    # pip evaluates markers for the machine that it runs on, whatever the platform asked for.
    windows_on_arm = {"sys_platform": "win32", "platform_system": "Windows", "platform_machine": "ARM64"}
    wanted = []
    for line in (shipped[1] / "model/requirements.txt").read_text("utf-8").splitlines():
        requirement, _, marker = line.partition(";")
        if not marker or Marker(marker).evaluate(windows_on_arm):
            wanted.append(requirement)
    (tmp_path / "requirements.txt").write_text("\n".join(wanted), "utf-8")
    options = "--platform win_arm64 --python-version 3.11 --only-binary :all: --quiet".split()
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--dest",
        tmp_path,
        "-r",
        tmp_path / "requirements.txt",
        *options,
    ]
    subprocess.run(command, cwd=shipped[1] / "model", check=True)
    assert {"onnxruntime", "onnxruntime_qnn", "av"} <= {
        path.name.split("-")[0] for path in tmp_path.glob("*win_arm64*")
    }


@pytest.mark.parametrize("precision", ["OnnxFitFp16", QUANTISE | {"type": "QnnQuantization"}], ids=["fp16", "w8a16"])
def test_the_emulator_runs_the_packages_own_contexts(random_whisper, tmp_path, precision):
    compiled = {"type": "QnnCompile", "share_weights": False, "platforms": ["X2 Elite", "X Elite"]}
    passes = ("OnnxConversion", "FoldPadding", precision, onnx_pinned(positions=[256], tokens=[1]), compiled)
    report, package = build(tmp_path, random_whisper, *passes, **ON_NPU)
    assert [each.platform for each in report.npu_compilation if each.ok] == ["X2 Elite"] * 3 + ["X Elite"] * 3
    for graph in Model.open(package).manifest.graphs:  # so that only a context can have run
        (package / graph.file).write_bytes(bytes((package / graph.file).stat().st_size))
    Model.open(package).changed(hashes={}).save_manifest()
    model = emulated(package)
    assert 0 < relative_difference(stt_workflows.load(package, "cpu").probe(), model.probe()) < 0.05
    assert (model.device, model.placement.runtime) == ("cpu", "ONNX Runtime, Qualcomm's emulator")


def test_the_code_for_a_real_npu_finds_its_context_and_loads_a_shared_one_again(tmp_path):
    """In a process of its own, with the emulator as an X Elite. It loads this binary, which has no weights."""
    compiled = {"type": "QnnCompile", "platforms": ["X2 Elite", "X Elite"]}
    text = '<ir_version: 10, opset_import: ["" : 17]> g (float[batch, 8] x) => (float[batch, 8] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "relu.onnx")
    script = """
import gc, sys, stt_workflows
from stt_backends.onnxruntime.qnn import provider
from stt_workflows.cli.main import main
add_provider = provider.add_provider
provider.npus, provider.add_provider = provider._entries, lambda options, chip: add_provider(options, "X Elite")
for _ in range(2):
    model = stt_workflows.load(sys.argv[1])
    assert (model.run([[-1, 2] * 4] * 3)["y"].round().tolist(), model.fallback_reason) == ([[0, 2] * 4] * 3, None)
    del model
    gc.collect()
sys.exit(main(["verify", sys.argv[1], "--device", "npu"]))
"""
    _, package = build(tmp_path, path, onnx_pinned(batch=[1, 2]), compiled, **ON_NPU)
    done = subprocess.run([sys.executable, "-c", script, package], capture_output=True, text=True)
    assert (done.returncode, "with the context for X" in done.stdout) == (0, True), done.stderr


@pytest.mark.parametrize(("gain", "status"), [(1, 0), (1e5, 3)], ids=["in range", "beyond fp16"])
def test_words_that_differ_on_the_emulator_fail_the_run(tmp_path, gain, status):
    model = save_ctc(tmp_path / "checkpoint", "wav2vec2", False)
    model.wav2vec2.feature_projection.projection.weight.data *= gain
    model.lm_head.bias.data[CTC_TOKENS.index("|")] += 2  # many short words, in place of one long one
    model.save_pretrained(tmp_path / "checkpoint")
    passes = ("OnnxConversion", onnx_pinned(seconds=[1]), "QnnCompile")
    emulation = {"recordings": 1, "max_duration_s": 1, "max_disagreement": 0.5}
    report, _ = build(tmp_path, tmp_path / "checkpoint", *passes, emulation=emulation, **ON_NPU)
    assert (report.exit_status, report.goals[-1].verdict) == (status, "missed" if status else "met")
    assert verdict(report).startswith("Do not ship: the package failed on the NPU's emulator") == bool(status)
    assert status or report.emulation[0].part_s


def test_a_node_that_would_stay_on_the_cpu_fails_the_run_by_name(cli, tmp_path):
    text = """<ir_version: 10, opset_import: ["" : 17]>
        g (float[1, 4, 4] x) => (float[1] y) { [first] r = Relu(x)  [determinant] y = Det(r) }"""
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "det.onnx")
    for _ in range(2):
        report, package = build(tmp_path, path, onnx_pinned(), "QnnCompile", **ON_NPU)
        assert (report.exit_status, report.passes[-1].cached) == (1, False)
    assert "the NPU cannot run determinant (Det)." in report.npu_compilation[0].message
    assert not any(package.glob("contexts/*"))
    assert "Qualcomm NPU X Elite: refused. det.onnx: the NPU cannot run determinant" in cli("inspect", path).out


def test_inspect_and_devices_know_the_vendor(cli, shipped, tmp_path):
    package = shutil.copytree(shipped[1] / "model", tmp_path / "model")
    assert "Qualcomm NPU X Elite: the compiler accepts every node" in cli("inspect", package / "encoder_256.onnx").out
    assert "Qualcomm's NPU emulator: onnxruntime-qnn" in cli("devices").out
    assert "npu: not available" in cli("devices").out
