"""Gives optimum-intel the older libraries that it needs, in a folder of the cache that only its process reads.

It takes no transformers after 5.15, and that release no current client of the Hub. Installed beside us, it would hold
the whole project back.
"""

import hashlib
import logging
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from stt_workflows.plugin import WorkError, child_environment, user_cache_folder

LIBRARIES = (
    "optimum-intel==2.4.0",
    "optimum==2.3.1",
    "transformers==5.15.1",
    "huggingface-hub==1.33.0",
    "tokenizers==0.22.2",
)

log = logging.getLogger("stt_workflows.runtime")


def optimum_folder() -> Path:
    """The folder to put first on that process's path. pip fills it on first use."""
    identity = " ".join([*LIBRARIES, sysconfig.get_platform()])
    folder = user_cache_folder() / "libraries" / hashlib.sha256(identity.encode()).hexdigest()[:24]
    if folder.is_dir():
        return folder
    log.info("      pip installs %s into %s, once", ", ".join(LIBRARIES), folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch, "libraries")
        _install(partial)
        if not folder.is_dir():  # another run may have been quicker
            partial.rename(folder)
    return folder


def _install(folder: Path) -> None:
    # PyTorch, OpenVINO and NNCF are those of our own environment.
    options = ["--no-deps", "--only-binary", ":all:", "--no-compile", "--quiet", "--target", str(folder)]
    command = [sys.executable, "-P", "-m", "pip", "install", *options, *LIBRARIES]
    with child_environment() as environment:
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        reason = " ".join(done.stderr.strip().splitlines()[-1:])
        raise WorkError(f"pip could not install optimum-intel. Check the network, and run again. {reason}")
