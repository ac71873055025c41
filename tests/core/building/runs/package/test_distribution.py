import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from helpers import ROOT


@pytest.mark.slow
def test_the_wheel_carries_all_the_code_the_workflows_and_the_sample(tmp_path):
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(".*", "build", "out", "*venv", "*.egg-info", "__pycache__"),
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "--quiet", "--wheel-dir", tmp_path, source], check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    places = {
        "code/stt_workflows": "stt_workflows",
        "passes/stt_passes": "stt_passes",
        "families/stt_families": "stt_families",
        "backends/stt_backends": "stt_backends",
        "workflows": "stt_workflows/workflows",
        "data": "stt_workflows/sample",
    }
    expected = {
        f"{place}/{path.relative_to(source / folder).as_posix()}"
        for folder, place in places.items()
        for path in (source / folder).rglob("*.*")
        if path.is_file()
    }
    assert expected <= set(zipfile.ZipFile(wheel).namelist())
    assert sum(path.stat().st_size for path in (source / "data").rglob("*")) < 4e6


def test_a_packages_requirements_admit_what_was_measured_and_no_later_interface(cpu_package):
    lines = (cpu_package / "requirements.txt").read_text("utf-8").splitlines()
    needed = {each.name: each.specifier for each in (Requirement(line) for line in lines if line[0].isalpha())}
    del needed["stt-workflows-runtime"]
    assert {"openvino", "regex", "av"} <= set(needed)
    for name, allowed in needed.items():
        installed = Version(version(name))
        assert installed in allowed
        assert f"{installed.major + 1}.0" not in allowed
