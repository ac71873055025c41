import logging
import subprocess
import sys


def test_help_and_validate_import_no_heavy_library():
    script = """
import sys
from stt_workflows.cli.main import main
main(["validate", "whisper_npu.json"])
main(["validate", "whisper_qnn.json", "--set", "emulation=null"])
heavy = set("torch transformers openvino onnxruntime nncf numpy olive scipy".split())
sys.exit(", ".join(heavy & set(sys.modules)) or 0)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_passes_and_devices_are_listed(cli):
    assert "FoldPadding" in cli("passes").out
    assert "`margin` (default `50`)" in cli("passes", "foldpadding").out
    assert "cpu: OpenVINO" in cli("devices").out


def test_a_logged_fault_comes_with_its_traceback(cli, capsys):
    cli("passes")
    try:
        int("x")
    except ValueError as error:
        logging.getLogger("stt_workflows.serve").error("A request failed", exc_info=error)
    assert capsys.readouterr().err.startswith("error: A request failed\nTraceback")
