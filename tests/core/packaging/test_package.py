import shutil
import subprocess
import sys

from helpers import wer


def test_a_moved_package_reads_standard_input_with_its_own_runtime_and_no_torch(npu_run, clips, tmp_path):
    moved = shutil.copytree(npu_run / "model", tmp_path / "größe")
    (wheel,) = (moved / "runtime").iterdir()
    script = f"""
import importlib.metadata, sys
sys.path.insert(0, {str(wheel)!r})
absent = "torch transformers nncf olive jsonschema scipy psutil filelock jiwer onnx_ir onnxruntime stt_passes"
absent += " tokenizers huggingface_hub"
sys.modules.update(dict.fromkeys(absent.split()))
import stt_workflows.cli.main as cli
import stt_backends, stt_families, stt_workflows.registry as registry
assert all(".whl" in module.__file__ for module in (cli, stt_backends, stt_families))
registry._all_entry_points = lambda: next(importlib.metadata.distributions(path=[{str(wheel)!r}])).entry_points
sys.exit(cli.main(["transcribe", ".", "-"]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=moved, input=clips[1].audio.read_bytes(), capture_output=True
    )
    assert wer(clips[1].reference, done.stdout.decode()) == 0, done.stderr


def test_a_damaged_package_is_named(cli, npu_run, clips, tmp_path):
    copy = shutil.copytree(npu_run / "model", tmp_path / "copy")
    (copy / "weights.bin").write_bytes(b"cut")
    assert "weights.bin: damaged" in cli("transcribe", copy, clips[1].audio).err
    (copy / "assets/tokenizer.json").unlink()
    outcome = cli("transcribe", copy, clips[1].audio)
    assert outcome.status == 2
    assert "tokenizer.json: this file of the model is missing" in outcome.err
