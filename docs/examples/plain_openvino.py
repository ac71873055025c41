"""Transcribes a short English clip with a Whisper package, through OpenVINO's own API, as docs/package.md describes.

python plain_openvino.py out/model speech.wav    (16 kHz, mono, 16 bits, up to 30 s)
"""

import json
import sys
import wave
from pathlib import Path

import numpy as np
import openvino as ov

MASKED = -1e4
folder, core = Path(sys.argv[1]), ov.Core()
manifest = json.loads((folder / "model.json").read_text("utf-8"))
settings, special = manifest["settings"], manifest["settings"]["tokens"]
with wave.open(sys.argv[2]) as file:
    samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def compiled(role, **sizes):
    """The graph of that role which has these sizes, or none pinned."""
    graphs = (each for each in manifest["graphs"] if each["role"] == role)
    graph = next(each for each in graphs if all(each["sizes"].get(name, size) == size for name, size in sizes.items()))
    model = core.read_model(folder / graph["file"], folder / graph["weights"])
    options = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    return core.compile_model(model, "CPU", options), graph["sizes"]


# The length, in positions of 20 ms.
hop, fft_size, full, folding = (settings[key] for key in ("hop", "fft_size", "encoder_positions", "folding"))
needed = min(full, -(-len(samples) // (2 * hop)) + folding["margin"] + folding["stand_ins"]) if folding else full
buckets = [each["sizes"].get("positions", needed) for each in manifest["graphs"] if each["role"] == "encoder"]
length = min(each for each in buckets if each >= needed)

# Features.
padded = np.pad(np.pad(samples, (0, 2 * length * hop - len(samples))), fft_size // 2, mode="reflect")
frames = np.stack([padded[index * hop :][:fft_size] for index in range(2 * length)])
power = np.abs(np.fft.rfft(frames * np.hanning(fft_size + 1)[:-1])) ** 2
logs = np.log10(np.maximum(np.load(folder / "assets/mel_filters.npy") @ power.T, 1e-10))
features = (np.maximum(logs, logs.max() - 8) + 4) / 4

# Folding: the last positions stand in for the rest of the window.
positions, key_bias = np.arange(length, dtype=np.int32), np.zeros((1, 1, 1, length), np.float32)
if length < full:
    kept, count = length - folding["stand_ins"], folding["stand_ins"] - 1
    share = (full - 1 - kept) / count
    positions[kept:] = [*(kept + int((index + 0.5) * share) for index in range(count)), full - 1]
    key_bias[..., kept:-1] = np.log(share)

encoder, _ = compiled("encoder", positions=length)
decoder, sizes = compiled("decoder", positions=length, tokens=1)
head, _ = compiled("head")
encoded = encoder({"features": features[None].astype(np.float32), "positions": positions, "key_bias": key_bias})

# Greedy decoding, one token a step.
slots, heads = sizes.get("slots", settings["decoder_positions"]), settings["heads"]
names = [f"{kind}_{layer}" for layer in range(settings["decoder_layers"]) for kind in ("key", "value")]
feeds = {"key_bias": key_bias} | {f"cross_{name}": encoded[f"cross_{name}"] for name in names}
feeds |= {f"past_{name}": np.zeros((1, heads, slots, settings["width"] // heads), np.float32) for name in names}
spoken = [special["languages"]["en"], special["tasks"]["transcribe"]] if special["languages"] else []
tokens = list(prompt := [special["start"], *spoken, special["no_timestamps"]])
for step in range(slots):
    mask = np.zeros((1, 1, 1, slots + 1), np.float32)
    mask[..., step:slots] = MASKED
    outputs = decoder(feeds | {"tokens": np.int32([[tokens[step]]]), "token_positions": np.int32([step]), "mask": mask})
    for name in names:
        feeds[f"past_{name}"][:, :, step] = outputs[f"new_{name}"][:, :, 0]
    if step + 1 < len(prompt):
        continue
    logits = head({"hidden": outputs["hidden"][:, -1]})["logits"][0]
    logits[settings["suppressed"] + settings["suppressed_at_start"] * (tokens == prompt)] = -np.inf
    if (token := int(logits.argmax())) == special["end"]:
        break
    tokens.append(token)

# Text. Each character of a token's piece spells one byte.
vocabulary = json.loads((folder / "assets/tokenizer.json").read_text("utf-8"))["model"]["vocab"]
pieces = {token: piece for piece, token in vocabulary.items()}
visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
hidden = [byte for byte in range(256) if byte not in visible]
byte_of = {chr(byte): byte for byte in visible} | {chr(256 + index): byte for index, byte in enumerate(hidden)}
content = bytes(byte_of[character] for token in tokens if token < special["end"] for character in pieces[token])
print(content.decode("utf-8", "replace").strip())
