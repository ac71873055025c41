"""Cross-compiles the kernels for every system and instruction set. Installing the project runs this."""

import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).with_name("source") / "kernels.c"
_SYSTEMS = {"linux-gnu": "so", "windows-gnu": "dll", "macos.11.0": "dylib"}
_AVX2 = "baseline+avx2+fma"
_AVX512 = "baseline+avx512f+avx512bw+avx512dq+avx512vl+fma"
FEATURES = {
    "x86_64": {
        "plain": "baseline",
        "avx2": _AVX2,
        "avx-vnni": f"{_AVX2}+avxvnni",
        "avx512": _AVX512,
        "avx512-vnni": f"{_AVX512}+avx512vnni",
    },
    "aarch64": {"plain": "baseline", "neon-dot": "baseline+dotprod", "neon-i8mm": "baseline+dotprod+i8mm"},
}
_FLAGS = (
    "-O2 -shared -s -ffreestanding -nostdlib -fno-math-errno -fno-stack-protector -fvisibility=hidden -Wall -Werror"
)


def build(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    commands = [
        _command(f"{machine}-{system}", features, folder / f"{machine}-{name}.{suffix}")
        for system, suffix in _SYSTEMS.items()
        for machine, sets in FEATURES.items()
        for name, features in sets.items()
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(subprocess.check_call, commands))
    for import_library in folder.glob("*.lib"):
        import_library.unlink()
    signing = runpy.run_path(str(Path(__file__).with_name("signature.py")))  # the project is not installed yet
    for library in folder.glob("*.dylib"):
        signing["sign_ad_hoc"](library)


def _command(target: str, features: str, library: Path) -> list[str]:
    flags = [*_FLAGS.split(), f"--target={target}", f"-mcpu={features}"]
    if library.suffix == ".dylib":  # or it would hold the path of the folder that it was built in
        flags.append(f"-Wl,-install_name,@rpath/{library.name}")
    return [sys.executable, "-m", "ziglang", "cc", *flags, str(SOURCE), "-o", str(library)]


if __name__ == "__main__":
    build(Path(__file__).parents[1] / "built")
