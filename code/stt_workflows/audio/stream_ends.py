"""Signs that a file without a stated length has lost its start or its end. FFmpeg passes over both in silence."""

import os
from typing import BinaryIO

_LONGEST_FRAME = 2048  # of MP3 and AAC; a recording from the radio may start in the middle of one
_LONGEST_OGG_PAGE = 65_307
_OGG_HEADER = 27
_TS_PACKET_SIZES = (188, 192, 204)


def lost_its_start(file: BinaryIO, form: str, first_packet: int) -> bool:
    """Something other than tags and padding lies before the first packet that could be decoded."""
    if form not in ("aac", "mp3"):
        return False
    position = file.seek(0)
    while position < first_packet:
        header = file.read(10)
        if not header.startswith(b"ID3"):
            break
        tag_size = sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:])))  # 7 bits a byte
        position = file.seek(tag_size, os.SEEK_CUR)
    file.seek(position)
    skipped_size = max(0, first_packet - position)
    skipped = file.read(min(skipped_size, 1 << 20))
    without_padding = skipped.replace(b"\0", b"")
    return len(without_padding) > _LONGEST_FRAME


def lost_its_end(file: BinaryIO, form: str, last_packet: int) -> bool:
    """`last_packet` is where the last one that could be decoded starts or, in Ogg, its page."""
    size = file.seek(0, os.SEEK_END)
    if form == "mpegts":
        return all(size % each for each in _TS_PACKET_SIZES)
    file.seek(last_packet)
    rest = file.read(3 * _LONGEST_OGG_PAGE)
    if form == "aac":  # after that frame, another begins
        length = int.from_bytes(rest[3:6]) >> 5 & 0x1FFF
        return length > len(rest) or rest[length : length + 1] == b"\xff"
    next_page = rest.find(b"OggS", 1)
    header = rest[next_page:]
    if form == "ogg" and next_page > 0 and len(header) > _OGG_HEADER:
        is_continued = header[5] & 1
        is_same_stream = header[14:18] == rest[14:18]
        return is_same_stream and not is_continued and any(header[_OGG_HEADER : _OGG_HEADER + header[26]])
    return False
