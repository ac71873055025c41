"""No Mac runs these tests, so they read the kernels for macOS with LIEF, as its loader would."""

import ctypes
import hashlib
import struct

import lief
import pytest

from stt_backends.native import library

PROCESSORS = {"aarch64": lief.MachO.Header.CPU_TYPE.ARM64, "x86_64": lief.MachO.Header.CPU_TYPE.X86_64}
NAMES = sorted(path.stem for path in library.BUILT.glob("*.so"))
AD_HOC = 0x2


@pytest.fixture(params=NAMES)
def path(request):
    return library.BUILT / f"{request.param}.dylib"


def test_each_is_a_library_that_exports_every_kernel_and_needs_only_the_system(path):
    binary = lief.MachO.parse(path).at(0)
    on_linux = lief.ELF.parse(path.with_suffix(".so"))
    assert lief.MachO.check_layout(binary) == (True, "")
    assert binary.header.file_type == lief.MachO.Header.FILE_TYPE.DYLIB
    assert binary.header.cpu_type == PROCESSORS[path.name.partition("-")[0]]
    kernels = {f"_{each.name}" for each in on_linux.exported_symbols}
    assert {"_layout", "_decode"} <= kernels <= {each.name for each in binary.exported_symbols}
    assert [each.name for each in binary.libraries] == [f"@rpath/{path.name}", "/usr/lib/libSystem.B.dylib"]


def test_each_is_signed_ad_hoc_with_the_hash_of_every_page(path):
    """Zig signs those for Apple silicon, so ours for Intel pass the same reading as a linker's."""
    content = path.read_bytes()
    command = lief.MachO.parse(path).at(0).code_signature
    assert command.data_offset + command.data_size == len(content)
    signature = content[command.data_offset :]
    magic, _, _, _, directory_at = struct.unpack_from(">5I", signature)
    directory = signature[directory_at:]
    _, _, _, flags, hashes_at, _, _, pages, signed_bytes, _, _, _, page_bits = struct.unpack_from(">9I4B", directory)
    assert (magic, flags & AD_HOC, signed_bytes) == (0xFADE0CC0, AD_HOC, command.data_offset)
    page = 1 << page_bits
    hashes = [hashlib.sha256(content[:signed_bytes][at : at + page]).digest() for at in range(0, signed_bytes, page)]
    assert directory[hashes_at : hashes_at + 32 * pages] == b"".join(hashes)


@pytest.mark.parametrize(("processor", "file"), [("arm64", "aarch64-plain.dylib"), ("x86_64", "x86_64-plain.dylib")])
def test_a_mac_chooses_the_library_for_its_processor(monkeypatch, processor, file):
    def refuse(path):
        raise OSError(f"tried {path}")

    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("platform.machine", lambda: processor)
    monkeypatch.setattr(ctypes, "CDLL", refuse)
    with pytest.raises(library.UnsupportedError, match=f"tried .*{file}"):
        library.library_for.__wrapped__("plain")
