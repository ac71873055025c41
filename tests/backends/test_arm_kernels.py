"""ARM's matrix products, under QEMU. That shows their results, and nothing of their speed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stt_backends.native.building.build import FEATURES, SOURCE

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu-aarch64")]
FLAGS = "-O2 -s -static -ffreestanding -nostdlib -fno-math-errno -fno-stack-protector -fno-strict-aliasing".split()


def checked_on(processor, instruction_set, folder):
    program = folder / instruction_set
    flags = [*FLAGS, "--target=aarch64-linux-none", f"-mcpu={FEATURES['aarch64'][instruction_set]}"]
    source = Path(__file__).with_name("product_check.c")
    subprocess.run(
        [sys.executable, "-m", "ziglang", "cc", *flags, "-I", SOURCE.parent, source, "-o", program], check=True
    )
    return subprocess.run(["qemu-aarch64", "-cpu", processor, program], capture_output=True, text=True, cwd=folder)


@pytest.mark.parametrize("instruction_set", FEATURES["aarch64"])
def test_each_gives_the_products_of_plain_loops(instruction_set, tmp_path):
    assert checked_on("max", instruction_set, tmp_path).returncode == 0


def test_the_i8mm_build_really_uses_those_instructions(tmp_path):
    assert checked_on("neoverse-n1", "neon-dot", tmp_path).returncode == 0
    assert "Illegal instruction" in checked_on("neoverse-n1", "neon-i8mm", tmp_path).stderr
