"""Signs a Mach-O library ad hoc: with the hashes of its pages, and no identity.

Zig does so only for Apple silicon, which insists on it. Apple's `codesign` refuses an app that holds an unsigned
library, so those for Intel need one too. The layout is that of `cs_blobs.h` in Apple's kernel.
"""

import hashlib
import struct
from pathlib import Path

_HEADER_BYTES = 32
_COMMAND_COUNT_AT = 16  # and then the commands' bytes
_SEGMENT_COMMAND = 0x19
_SIGNATURE_COMMAND = 0x1D
_SIGNATURE_COMMAND_BYTES = 16
_PAGE_BITS = 12
_PAGE = 1 << _PAGE_BITS
_HASH_BYTES = 32

_SIGNATURE = struct.Struct(">5I")  # with the place of its one part, the code directory
_DIRECTORY = struct.Struct(">9I4B4I4Q")
_SIGNATURE_MAGIC = 0xFADE0CC0
_DIRECTORY_MAGIC = 0xFADE0C02
_DIRECTORY_VERSION = 0x20400
_AD_HOC_BY_A_LINKER = 0x20002
_SHA_256 = 2


def sign_ad_hoc(path: Path) -> None:
    """A library that has a signature keeps it."""
    code = bytearray(path.read_bytes())
    commands = _commands(code)
    if any(kind == _SIGNATURE_COMMAND for kind, _ in commands):
        return
    segments = {bytes(code[at + 8 : at + 24]).rstrip(b"\0"): at for kind, at in commands if kind == _SEGMENT_COMMAND}
    (text_bytes,) = struct.unpack_from("<Q", code, segments[b"__TEXT"] + 48)
    code += bytes(-len(code) % 16)
    name = path.name.encode() + b"\0"

    # The signature covers the header, which in turn holds its size. That size does not depend on the content.
    signature_bytes = len(_signature(code, name, text_bytes))
    _add_signature_command(code, signature_bytes)
    _extend_segment(code, segments[b"__LINKEDIT"], end=len(code) + signature_bytes)
    path.write_bytes(code + _signature(code, name, text_bytes))


def _commands(code: bytearray) -> list[tuple[int, int]]:
    """The kind and the place of each load command."""
    (count,) = struct.unpack_from("<I", code, _COMMAND_COUNT_AT)
    commands = []
    at = _HEADER_BYTES
    for _ in range(count):
        kind, size = struct.unpack_from("<2I", code, at)
        commands.append((kind, at))
        at += size
    return commands


def _add_signature_command(code: bytearray, signature_bytes: int) -> None:
    count, size = struct.unpack_from("<2I", code, _COMMAND_COUNT_AT)
    at = _HEADER_BYTES + size
    assert not any(code[at : at + _SIGNATURE_COMMAND_BYTES]), "the linker left no room after the load commands"
    struct.pack_into("<4I", code, at, _SIGNATURE_COMMAND, _SIGNATURE_COMMAND_BYTES, len(code), signature_bytes)
    struct.pack_into("<2I", code, _COMMAND_COUNT_AT, count + 1, size + _SIGNATURE_COMMAND_BYTES)


def _extend_segment(code: bytearray, command_at: int, end: int) -> None:
    sizes_at = command_at + 32  # in memory, then the place in the file, then the size there
    _, start, _ = struct.unpack_from("<3Q", code, sizes_at)
    size = end - start
    struct.pack_into("<3Q", code, sizes_at, size + -size % _PAGE, start, size)


def _signature(code: bytearray, name: bytes, text_bytes: int) -> bytes:
    hashes = [hashlib.sha256(code[start : start + _PAGE]).digest() for start in range(0, len(code), _PAGE)]
    hashes_at = _DIRECTORY.size + len(name)
    size = hashes_at + _HASH_BYTES * len(hashes)
    directory = _DIRECTORY.pack(
        *(_DIRECTORY_MAGIC, size, _DIRECTORY_VERSION, _AD_HOC_BY_A_LINKER),
        *(hashes_at, _DIRECTORY.size, 0, len(hashes), len(code)),  # the hashes, the name, and what is hashed
        *(_HASH_BYTES, _SHA_256, 0, _PAGE_BITS),
        *(0, 0, 0, 0, 0),  # no team, and nothing scattered
        *(0, text_bytes, 0),  # the segment that may be executed
    )
    start = _SIGNATURE.pack(_SIGNATURE_MAGIC, _SIGNATURE.size + size, 1, 0, _SIGNATURE.size)
    return b"".join([start, directory, name, *hashes])
