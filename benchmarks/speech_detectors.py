"""Speech that each detector would skip, and beds that it would pass.

It needs: pip install silero-vad webrtcvad-wheels
"""

import time

import numpy as np
import silero_vad
import torch
import webrtcvad
from scipy.ndimage import maximum_filter1d

from hard_speech import BEDS, at_level, bed, rows_of
from material import parser_for
from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import RATE
from stt_workflows.building.report.markdown import table_markdown
from stt_workflows.building.report.wording import Table
from stt_workflows.cutting.levels import frame_power
from stt_workflows.cutting.speech_detector import FRAME, detect_speech, may_be_speech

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


DETECTORS = {"Ours": lambda samples: may_be_speech(detect_speech(samples)), "Silero": silero, "WebRTC": webrtc}


def whole_frames(samples):
    return samples[: len(samples) // FRAME * FRAME]


def loud_frames(clip):
    """Within 20 dB of the clean clip's loudest: these must be kept."""
    power = frame_power(clip)
    return power > power.max() / 100


def conditions(speech):
    """Each with its recordings, and the frames of them that count."""
    rows = rows_of(speech / "librispeech-dev")[:30]
    clips = [at_level(whole_frames(read_audio(row["path"])), 0.05) for row in rows]
    loud = [loud_frames(clip) for clip in clips]
    hum = np.sin(2 * np.pi * 60 * np.arange(60 * RATE) / RATE)
    yield "clean", zip(clips, loud, strict=True)
    yield "at -60 dB", zip((clip / 1000 for clip in clips), loud, strict=True)
    for name, sound, level in (
        ("under hum 34 dB louder", hum, 2.5),
        *((f"under {name} as loud", bed(speech, name), 0.05) for name in ("jazz", "train", "restaurant")),
    ):
        mixes = ((clip + at_level(np.resize(sound, len(clip)), level)) / 4 for clip in clips)
        yield name, zip(mixes, loud, strict=True)
    turns = zip(clips, clips[1:], loud, loud[1:], strict=False)
    yield (
        "30 dB below the last speaker",
        ((np.concatenate([one, other / 31.6]), np.concatenate([a & False, b])) for one, other, a, b in turns),
    )


def main():
    speech = parser_for(__doc__).parse_args().bench_dir / "speech"
    rows = []
    for name, recordings in conditions(speech):
        pairs = list(recordings)
        kept = (
            np.concatenate([maximum_filter1d(detect(each), 2 * PAD_FRAMES + 1)[loud] for each, loud in pairs])
            for detect in DETECTORS.values()
        )
        rows.append([f"Speech lost, {name}", *(f"{1 - each.mean():.1%}" for each in kept)])
    for name in (name for names in BEDS.values() for name in names):
        sound = whole_frames(bed(speech, name))
        rows.append([f"Taken for speech: {name}", *(f"{detect(sound).mean():.0%}" for detect in DETECTORS.values())])
    rows.append(["Times real time"])
    for detect in DETECTORS.values():
        started = time.perf_counter()
        detect(np.tile(sound, 4))
        rows[-1].append(f"{4 * len(sound) / RATE / (time.perf_counter() - started):.0f}")
    print(table_markdown(Table("Speech detectors", ["", *DETECTORS], rows, [])))


if __name__ == "__main__":
    main()
