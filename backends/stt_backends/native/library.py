"""Loads the installed kernels for this processor, and mirrors their structures."""

import ctypes
import functools
import os
import platform
import sys
from ctypes import c_float, c_int32, c_void_p
from enum import IntEnum
from pathlib import Path

from stt_workflows.plugin import InputError

CHOICE = "STT_WORKFLOWS_KERNELS"
BUILT = Path(__file__).with_name("built")
NAMES = {
    "avx512-vnni": "AVX-512 VNNI",
    "avx-vnni": "AVX-VNNI",
    "avx512": "AVX-512",
    "avx2": "AVX2",
    "neon-i8mm": "NEON with i8mm",
    "neon-dot": "NEON with dot product",
    "plain": "plain C",
}
_X86_BITS = {"avx512-vnni": 8, "avx-vnni": 2, "avx512": 4, "avx2": 1}
_AT_HWCAP = 16
_AT_HWCAP2 = 26
_HWCAP_ASIMDDP = 1 << 20
_HWCAP2_I8MM = 1 << 13
_PF_ARM_V82_DP = 43
_PF_ARM_V82_I8MM = 66
_ARGUMENTS = {  # p is a pointer, and i an int
    "start_pool": "ppi",
    "help": "pppp",
    "linear": "pppiip",
    "feed_forward": "ppppi",
    "normalise_in_place": "pppii",
    "depthwise": "pppiiipi",
    "head_bytes": "ii",
    "remember": "pppiiiip",
    "attend": "ppipiiippi",
    "decode": "ppp",
    "screen": "pppip",
    "rescore": "pppppi",
    "choose_token": "pip",
}


class Activation(IntEnum):
    LINEAR, GELU, SILU, RELU, SIGMOID = range(5)


class Merge(IntEnum):
    """What a layer's result does to the values that its output holds."""

    REPLACE, ADD, MULTIPLY = range(3)


class UnsupportedError(Exception):
    """The kernels cannot run this model, or cannot run here."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Layout(ctypes.Structure):
    _fields_ = _fields(
        c_int32,
        "group columns weight_offset most_inputs most_positions most_head_size pool_bytes scratch_bytes "
        "gains_from_7_bits",
    )


class Norm(ctypes.Structure):
    _fields_ = [*_fields(c_void_p, "gain shift"), ("epsilon", c_float)]


class Matrix(ctypes.Structure):
    _fields_ = [
        *_fields(c_void_p, "tiles scales bias"),
        *_fields(c_int32, "outputs inputs bits activation merge"),
        ("row_bias", c_void_p),
        ("takes_7_bits", c_int32),
        ("extra_groups", c_int32),
    ]


class Layer(ctypes.Structure):
    _fields_ = [("norm", Norm), ("matrix", Matrix)]


class Depthwise(ctypes.Structure):
    _fields_ = _fields(c_void_p, "taps bias") + _fields(
        c_int32, "height width stride channels activation has_one_input"
    )


class Span(ctypes.Structure):
    _fields_ = _fields(c_void_p, "memory key_bias") + _fields(c_int32, "positions first count")


class Table(ctypes.Structure):
    _fields_ = _fields(c_void_p, "rows scales")


class Decoder(ctypes.Structure):
    _fields_ = [
        *_fields(Table, "tokens positions"),
        *(("blocks", c_void_p), ("final_norm", Norm)),
        *_fields(c_int32, "heads head_size layers"),
    ]


class Step(ctypes.Structure):
    _fields_ = [
        *_fields(c_void_p, "tokens x queries mixed expanded cache slots spans"),
        *_fields(c_int32, "span_count rows count longest capacity length first_slot"),
    ]


class Vocabulary(ctypes.Structure):
    _fields_ = [("exact", Table), ("screen", Matrix), *_fields(c_void_p, "means spreads errors")]


class Library:
    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self.call = ctypes.CDLL(str(path))
        self.layout = Layout.in_dll(self.call, "layout")
        for function, kinds in _ARGUMENTS.items():
            getattr(self.call, function).argtypes = [c_void_p if kind == "p" else c_int32 for kind in kinds]


def chosen_library() -> Library | None:
    """The best for this processor, unless the environment names one, or `none`."""
    choice = os.environ.get(CHOICE, "").strip().lower()
    if choice == "none":
        return None
    if choice and choice not in instruction_sets():
        raise InputError(f'{CHOICE} is "{choice}". This processor has {", ".join(instruction_sets())}; or give "none".')
    return library_for(choice or instruction_sets()[0])


@functools.cache
def instruction_sets() -> list[str]:
    """Those that this processor has, best first."""
    plain = library_for("plain")
    if _machine() == "x86_64":
        return [name for name, bit in _X86_BITS.items() if plain.call.x86_features() & bit] + ["plain"]
    return [name for name, is_present in _arm_features().items() if is_present] + ["plain"]


def _arm_features() -> dict[str, bool]:
    """i8mm comes first on Linux, which mostly runs on Arm's own cores. Whether it gains on others is not known."""
    if sys.platform == "win32":
        is_present = ctypes.windll.kernel32.IsProcessorFeaturePresent
        features = {"neon-dot": bool(is_present(_PF_ARM_V82_DP)), "neon-i8mm": bool(is_present(_PF_ARM_V82_I8MM))}
    elif sys.platform == "darwin":
        features = {"neon-dot": True}  # all of Apple's own processors have it
    else:
        getauxval = ctypes.CDLL(None).getauxval
        features = {
            "neon-i8mm": bool(getauxval(ctypes.c_ulong(_AT_HWCAP2)) & _HWCAP2_I8MM),
            "neon-dot": bool(getauxval(ctypes.c_ulong(_AT_HWCAP)) & _HWCAP_ASIMDDP),
        }
    return features


@functools.cache
def library_for(instruction_set: str) -> Library:
    suffix = {"linux": "so", "win32": "dll", "darwin": "dylib"}.get(sys.platform)
    path = BUILT / f"{_machine()}-{instruction_set}.{suffix}"
    require(path.is_file(), f"none are installed for {sys.platform} on {_machine()}")
    try:
        return Library(path, NAMES[instruction_set])
    except (OSError, AttributeError, ValueError) as error:
        raise UnsupportedError(f"{path.name} does not load: {error}") from None


def _machine() -> str:
    """This Python's, which Windows on ARM may be emulating."""
    if sys.platform == "win32":
        return "aarch64" if "ARM64" in sys.version else "x86_64"
    return "aarch64" if platform.machine() == "arm64" else platform.machine()  # the first is macOS's name for it
