"""Our speech detector beside Silero's and WebRTC's. It needs: pip install silero-vad webrtcvad-wheels"""

import time

import numpy as np
import silero_vad
import torch
import webrtcvad

from material import parser_for, recordings_of
from stt_workflows.data.audio import RATE, read_audio
from stt_workflows.data.speech_detector import FRAME, detect_speech, moving

PAD_FRAMES = 25  # segmentation keeps half a second around speech
torch.set_num_threads(1)
SILERO = silero_vad.load_silero_vad(onnx=True)


def silero(samples):
    found = np.zeros(len(samples) // FRAME, bool)
    for span in silero_vad.get_speech_timestamps(torch.from_numpy(samples), SILERO):
        found[span["start"] // FRAME : span["end"] // FRAME] = True
    return found


def webrtc(samples):
    detector, frames = webrtcvad.Vad(2), (np.clip(samples, -1, 1) * 32767).astype("<i2").reshape(-1, FRAME)
    return np.array([detector.is_speech(frame.tobytes(), RATE) for frame in frames])


def loud_frames(clip):
    """Within 20 dB of the clean clip's loudest: these must be kept."""
    power = np.square(clip.reshape(-1, FRAME)).mean(axis=1)
    return power > power.max() / 100


def main():
    arguments = parser_for(__doc__).parse_args()
    clips = [read_audio(each.audio) for each in recordings_of(arguments.bench_dir, "short", 60)]
    clips = [clip[: len(clip) // FRAME * FRAME] for clip in clips]
    noise = np.random.default_rng(0).normal(size=60 * RATE).astype(np.float32)
    tone = np.sin(2 * np.pi * 440 * np.arange(60 * RATE) / RATE).astype(np.float32)
    conditions = {
        "clean": lambda x: x,
        "-40 dB": lambda x: x / 100,
        "noise at 5 dB SNR": lambda x: x + noise[: len(x)] * x.std() / 1.78,
    }
    for name, detect in {
        "ours": lambda samples: detect_speech(samples).is_speech,
        "Silero": silero,
        "WebRTC": webrtc,
    }.items():
        started, lost = time.perf_counter(), {}
        for label, spoil in conditions.items():
            kept = [moving(np.max, detect(spoil(clip)), 2 * PAD_FRAMES + 1)[loud_frames(clip)] for clip in clips]
            lost[label] = f"{1 - np.concatenate(kept).mean():.2%}"
        speed = len(conditions) * sum(map(len, clips)) / RATE / (time.perf_counter() - started)
        taken = {
            label: f"{detect(sound).mean():.0%}" for label, sound in (("noise", 0.05 * noise), ("tone", 0.3 * tone))
        }
        print(f"{name}: speech lost {lost}; taken for speech {taken}; {speed:.0f} times real time")


if __name__ == "__main__":
    main()
