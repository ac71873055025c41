"""Files in the forms of microsoft/olive-recipes, and of the Whisper example of Olive 0.7 and 0.8."""

import json
import shutil

import onnx_ir as ir
import pytest

import stt_workflows
from helpers import SPOKEN, TINY, needs_extensions, unzipped, write_json
from stt_workflows.building.workflow.loading import load_workflow

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def on(device, provider):
    accelerators = [{"device": device, "execution_providers": [provider]}]
    return {"systems": {"here": {"type": "LocalSystem", "accelerators": accelerators}}}


def building(model, kind):
    quantise = {"type": "OnnxKQuantQuantization", "bits": 8, "block_size": 32, "save_as_external_data": True}
    return on("cpu" if kind == "cpu" else "gpu", PROVIDERS[kind]) | {
        "input_model": {"type": "HfModel", "model_path": model, "task": "automatic-speech-recognition"},
        "engine": {"target": "here"},
        "passes": {"b": {"type": "ModelBuilder", "precision": "fp32" if kind == "cpu" else "fp16"}, "q": quantise},
        "output_dir": "build/mine",
    }


def measuring():
    source = {"type": "huggingface_dataset", "params": {"data_name": "acme/talks", "subset": "en", "split": "test"}}
    columns = {"audio_col": "audio", "text_col": "text", "sample_rate": 16000, "max_samples": 2}
    data = {"name": "talks", "type": "HuggingfaceContainer", "load_dataset_config": source}
    data["pre_process_data_config"] = {"type": "speech_transcription_pre_process", "params": columns}
    figures = [{"name": "wer", "priority": 1, "higher_is_better": False}, {"name": "rtfx", "priority": 2}]
    return on("cpu", PROVIDERS["cpu"]) | {
        "input_model": {"type": "OnnxModel", "model_path": "build/mine"},
        "data_configs": [data],
        "metrics": [{"name": "speech", "type": "accuracy", "data_config": "talks", "sub_types": figures}],
        "evaluators": {"all": {"metrics": ["speech"]}},
        "host": "here",
        "target": "here",
    }


def example_of_0_8(model, *middle):
    names = ["encoder_decoder_init", "decoder"]
    parts = [{"type": "PyTorchModel", "model_path": model, "model_script": "s.py", "model_loader": f} for f in names]
    data = {"name": "one", "user_script": "s.py", "load_dataset_config": {"type": "whisper_dataset", "data_dir": "d"}}
    data["dataloader_config"] = {"type": "no_auto_batch_dataloader"}
    latency = {"name": "l", "type": "latency", "sub_types": [{"name": "avg"}], "data_config": "one"}
    passes = [
        {"type": "OnnxConversion", "target_opset": 17},
        {"type": "OrtTransformersOptimization", "optimization_options": {"use_multi_head_attention": True}},
        *middle,
        {"type": "InsertBeamSearch", "fp16": any(each["type"] == "OrtMixedPrecision" for each in middle)},
        {"type": "AppendPrePostProcessingOps", "tool_command": "whisper", "target_opset": 17},
    ]
    return on("cpu", PROVIDERS["cpu"]) | {
        "input_model": {"type": "CompositeModel", "model_component_names": names, "model_components": parts},
        "data_configs": [data],
        "evaluators": {"all": {"metrics": [latency]}},
        "passes": {f"p{number}": each for number, each in enumerate(passes)},
    }


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cpu", "cuda"])
def test_a_recipe_builds_a_package_that_its_neighbour_measures(cli, tmp_path, clips, random_whisper, kind):
    model = TINY if kind == "cpu" else random_whisper
    built = cli("run", write_json(tmp_path / "build.json", building(model, kind) | {"evaluator": None}))
    assert built.status == 0
    assert "stand in for ModelBuilder" in built.err
    package = tmp_path / "build/mine/model"
    assert any(node.op_type == "MatMulNBits" for node in ir.load(package / "decoder.onnx").graph)
    if kind == "cuda":
        assert "onnxruntime-gpu" in (package / "requirements.txt").read_text("utf-8")
    else:
        rows = [json.dumps({"audio": str(each.audio), "text": each.reference}) for each in clips[:3]]
        (tmp_path / "talks.jsonl").write_text("\n".join(rows), "utf-8")
        assert cli("run", write_json(tmp_path / "measure.json", measuring()), "--data", "talks.jsonl").status == 0
        (result,) = json.loads((tmp_path / "out/report.json").read_text("utf-8"))["results"]
        assert (len(result["utterances"]), result["wer"] < 0.2) == (2, True)


def test_a_file_that_only_measures_is_valid_before_its_model_is_built(cli, tmp_path):
    workflow = load_workflow(path := write_json(tmp_path / "w.json", measuring()))
    assert ["does not exist yet" in notice for notice in workflow.notices] == [True]
    figures = [(metric.type, [each.name for each in metric.sub_types]) for metric in workflow.spec.metrics]
    assert figures == [("accuracy", ["wer"]), ("throughput", ["rtfx"])]
    source = workflow.spec.data_config("talks").load_dataset_config
    assert (source.data_name, source.subset, source.split, source.max_samples) == ("hf:acme/talks", "en", "test", 2)
    assert "First run the workflow that builds it" in cli("run", path).err
    (tmp_path / "build/mine").mkdir(parents=True)
    (tmp_path / "build/mine/genai_config.json").write_text("{}")
    assert "for onnxruntime-genai" in cli("validate", path).err


def test_without_passes_a_package_is_measured_against_goals_and_left_alone(cli, tmp_path):
    package = unzipped("whisper-openvino", tmp_path / "build/mine")
    shutil.copy(SPOKEN, tmp_path / "a.wav")
    (tmp_path / "said.csv").write_text("audio,text\na.wav,other\n")
    arguments = ["run", write_json(tmp_path / "w.json", measuring()), "--data", "said.csv"]
    assert cli(*arguments, "--min-rtfx", 1e9, "--strict").status == 3
    (result,) = json.loads((tmp_path / "out/report.json").read_text("utf-8"))["results"]
    assert result["utterances"][0]["hypothesis"] == "stored"
    assert not (tmp_path / "out/model").exists()
    assert "nothing to compare with" in cli(*arguments, "--max-wer-increase", 0.01).err
    assert "measured as it was built" in cli(*arguments, "--set", "input_model.target_lang=fra").err
    assert stt_workflows.load(package).transcribe(SPOKEN).text == "stored"


def test_another_sample_rate_is_refused(cli, tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(measuring()).replace("16000", "8000"))
    outcome = cli("validate", "w.json")
    assert (outcome.status, "sample_rate" in outcome.err) == (2, True)


def test_the_example_of_0_8_is_a_checkpoint_and_mixed_precision_is_ours(tmp_path):
    mixed = {"type": "OrtMixedPrecision", "atol": 1e-6}
    workflow = load_workflow(write_json(tmp_path / "w.json", example_of_0_8(TINY, mixed)))
    assert (workflow.spec.input_model.type, workflow.spec.input_model.model_path) == ("HfModel", TINY)
    assert workflow.steps[1].action.float16
    notices = " ".join(workflow.notices)
    for said in ("model_components", "stands in for OrtMixedPrecision", "the same names: OnnxConversion"):
        assert said in notices


@pytest.mark.slow
@needs_extensions
def test_the_example_of_0_8_runs(cli, tmp_path, random_whisper):
    example = example_of_0_8(random_whisper, {"type": "IncDynamicQuantization"}) | {"evaluator": None}
    outcome = cli("run", write_json(tmp_path / "w.json", example))
    assert (outcome.status, "stands in for IncDynamicQuantization" in outcome.err) == (0, True)
    assert {"quantized", "end_to_end"} <= set(stt_workflows.load(tmp_path / "out/model").model.manifest.traits)


BY_SCRIPT = {"type": "PyTorchModel", "model_loader": "load", "model_script": "load.py"}
EXPORT = {"type": "OnnxConversion"}


@pytest.mark.parametrize(
    ("model", "step", "target", "alternative"),
    [
        (BY_SCRIPT | {"model_path": TINY}, EXPORT, ("npu", "QNN"), f"whisper_qnn.json --model {TINY}"),
        (BY_SCRIPT | {"model_path": "nvidia/parakeet-tdt-0.6b-v2"}, EXPORT, ("cpu", "CPU"), "run parakeet_cpu.json"),
        (BY_SCRIPT | {"model_path": "acme/streaming"}, EXPORT, ("cpu", "CPU"), "parakeet_cpu.json, whisper_cpu.json"),
        ({"model_path": TINY}, {"type": "AitkPython", "user_script": "a.py"}, ("npu", "OpenVINO"), "run whisper_npu"),
        ({"model_path": TINY}, {"type": "AitkPython", "user_script": "a.py"}, ("gpu", "OpenVINO"), "--device gpu"),
        (
            {"type": "OpenVINOModel", "model_path": "made/whisper/"},
            {"type": "OpenVINOEncapsulation"},
            ("npu", "OpenVINO"),
            "whisper_npu.json --model MODEL",
        ),
    ],
)
def test_a_recipe_that_needs_a_vendors_script_names_what_does_its_job(cli, tmp_path, model, step, target, alternative):
    recipe = on(target[0], f"{target[1]}ExecutionProvider") | {"input_model": model, "passes": {"only": step}}
    outcome = cli("validate", write_json(tmp_path / "w.json", recipe))
    assert (outcome.status, outcome.err.count("$.")) == (2, 1)
    assert alternative in outcome.err
