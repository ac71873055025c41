"""Damaged audio files, JSON and packages, each made from a seeded generator."""

import io
import json
import struct

import av

FORMS = [
    ("wav", "pcm_s16le", 16_000, "mono"),
    ("wav", "pcm_f32le", 44_100, "stereo"),
    ("wav", "pcm_mulaw", 8000, "mono"),
    ("wav", "adpcm_ima_wav", 16_000, "mono"),
    ("aiff", "pcm_s16be", 22_050, "mono"),
    ("flac", "flac", 16_000, "mono"),
    ("mp3", "libmp3lame", 44_100, "stereo"),
    ("adts", "aac", 32_000, "mono"),
    ("mp4", "aac", 44_100, "stereo"),
    ("ipod", "alac", 16_000, "mono"),
    ("ogg", "libopus", 48_000, "mono"),
    ("webm", "libopus", 48_000, "stereo"),
    ("matroska", "flac", 16_000, "5.1"),
    ("mpegts", "mp2", 48_000, "stereo"),
    ("asf", "wmav2", 44_100, "mono"),
    ("wv", "wavpack", 16_000, "mono"),
]
EXTREMES = [0, 1, 7, 255, 65_535, 100_000_000, 2**31 - 1, 2**32 - 1]
ODD_VALUES = [*EXTREMES, -1, 10**30, 0.5, 1e308, None, True, "", "x", "../x", "/etc/hostname", "C:\\x", [], {}, [[]]]


def encoded(samples, form, codec, rate, layout):
    file = io.BytesIO()
    with av.open(file, "w", form) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        stream.bit_rate = 64_000
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def mutated_bytes(content, random):
    """Half the changes hit the first or last bytes, where headers and indices lie."""
    data = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 8])):
        size = max(1, len(data))
        at = random.choice(
            [random.randrange(size)] * 3 + [random.randrange(min(size, 128))] * 2 + [-random.randrange(600) % size]
        )
        length = random.choice([1, 16, 512, 8192])
        match random.choice(["bit", "number", "number", "zeros", "noise", "cut", "remove", "repeat"]):
            case "bit" if data:
                data[at] ^= 1 << random.randrange(8)
            case "number":
                data[at : at + 4] = struct.pack(random.choice("<>") + "I", random.choice(EXTREMES))
            case "zeros":
                data[at : at + length] = bytes(len(data[at : at + length]))
            case "noise":
                data[at : at + length] = random.randbytes(len(data[at : at + length]))
            case "cut":
                del data[at:]
            case "remove":
                del data[at : at + length]
            case "repeat":
                data[at:at] = data[at : at + length] * random.choice([1, 4])
    return bytes(data)


def mutated_json(content, random):
    """A value is replaced, or a key removed or renamed. One time in four it is the text that is damaged."""
    if random.random() < 0.25:
        return random.choice([mutated_bytes(content, random)] * 9 + [b"[" * 100_000])
    document = holder = json.loads(content)
    while True:
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        key = "settings" if holder is document and "settings" in holder and random.random() < 0.4 else key
        if not (holder[key] and isinstance(holder[key], dict | list)) or random.random() < 0.1:
            break
        holder = holder[key]
    if (choice := random.random()) < 0.8:
        holder[key] = random.choice(ODD_VALUES)
    elif choice < 0.9 and isinstance(holder, dict):
        holder[f"{key}_"] = holder.pop(key)
    else:
        del holder[key]
    return json.dumps(document).encode()


def mutate_package(folder, random):
    """Returns the file that was changed, and its content before."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    path = folder / "model.json" if random.random() < 0.5 else random.choice(files)
    content = path.read_bytes()
    path.unlink()  # an earlier model may still have it mapped
    if random.random() > 0.03:
        path.write_bytes((mutated_json if path.name == "model.json" else mutated_bytes)(content, random))
    return path, content
