"""Speaks sentences.txt with Piper voices, and writes the sample's audio and manifests.

pip install piper-tts, then: python data/make_sample.py
"""

import json
import shutil
from pathlib import Path

import av
import numpy as np

import stt_workflows  # noqa: F401  (switches off the libraries' telemetry)

HERE = Path(__file__).parent
RATE = 16_000
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "john": "en/en_US/john/medium/en_US-john-medium",
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
    "norman": "en/en_US/norman/medium/en_US-norman-medium",
    "kristin": "en/en_US/kristin/medium/en_US-kristin-medium",
}
generator = np.random.default_rng(0)


def read_sections():
    sections = {}
    for line in (HERE / "sentences.txt").read_text("utf-8").splitlines():
        if line.startswith("# "):
            current = sections[line[2:]] = []
        else:
            current.append(line)
    return sections


def load_voice(name):
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    model, config = (hf_hub_download("rhasspy/piper-voices", name + suffix) for suffix in (".onnx", ".onnx.json"))
    return PiperVoice.load(model, config)


def speak(voice, text, pause_s):
    from scipy.signal import resample_poly

    pause = np.zeros(round(pause_s * RATE))
    sentences = [resample_poly(chunk.audio_float_array, RATE, chunk.sample_rate) for chunk in voice.synthesize(text)]
    return np.concatenate([part for sentence in sentences for part in (pause, sentence)] + [pause])


def in_a_room(samples, snr_db, peak, echo):
    """Clean synthetic speech alone would calibrate ranges that real recordings exceed."""
    from scipy.signal import fftconvolve, lfilter

    response = echo * generator.normal(size=RATE // 4) * np.exp(-np.arange(RATE // 4) / (0.04 * RATE))
    response[0] = 1
    heard = fftconvolve(samples, response)[: len(samples)]
    noise = lfilter([1], [1, -generator.uniform(0, 0.98)], generator.normal(size=len(heard)))
    heard += noise * heard.std() / noise.std() * 10 ** (-snr_db / 20)
    return (heard * peak / np.abs(heard).max()).astype(np.float32)


def write(split, name, samples, text, speaker):
    with av.open(str(HERE / split / f"{name}.opus"), "w") as container:
        stream = container.add_stream("libopus", rate=RATE, layout="mono")
        stream.bit_rate = 32_000
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    row = {"audio_filepath": f"{split}/{name}.opus", "text": text, "duration": round(len(samples) / RATE, 2)}
    return json.dumps(row | {"language": "en", "speaker": f"piper-{speaker}", "synthetic": True}) + "\n"


def main():
    sections = read_sections()
    voices = {name: load_voice(path) for name, path in VOICES.items()}
    for split in ("calibration", "evaluation"):
        shutil.rmtree(HERE / split, ignore_errors=True)
        (HERE / split).mkdir()
        rows = []
        for index, text in enumerate(sections[split]):
            speaker = list(voices)[index % len(voices)]
            lowest_snr_db, most_echo = (10, 0.06) if split == "calibration" else (25, 0.02)
            samples = in_a_room(
                speak(voices[speaker], text, generator.uniform(0.1, 0.5)),
                snr_db=generator.uniform(lowest_snr_db, 50),
                peak=10 ** generator.uniform(-1.2, -0.05),
                echo=generator.uniform(0, most_echo),
            )
            rows.append(write(split, f"{index:02}-{speaker}", samples, text, speaker))
        if split == "evaluation":
            story = " ".join(sections["long"])
            samples = in_a_room(speak(voices["john"], story, 0.35), snr_db=40, peak=0.6, echo=0.01)
            rows.append(write(split, "long-john", samples, story, "john"))
        (HERE / f"{split}.jsonl").write_text("".join(rows), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
