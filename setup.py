"""Adds one step to the build: compiling the native kernels. All else is in pyproject.toml."""

import runpy
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

NATIVE = Path("stt_backends", "native")


class BuildWithKernels(build_py):
    def run(self):
        super().run()
        root = Path("backends" if self.editable_mode else self.build_lib)
        runpy.run_path(str("backends" / NATIVE / "building" / "build.py"))["build"](root / NATIVE / "built")


setup(cmdclass={"build_py": BuildWithKernels})
