import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from helpers import RATE, SPOKEN, silence
from sounds import hum, spoken, tune
from stt_workflows.audio.reading import read_audio
from stt_workflows.cutting.levels import frame_power
from stt_workflows.cutting.silero import network
from stt_workflows.cutting.speech_detector import FRAME, MAYBE_SPEECH, SpeechDetector, detect_speech

# Every fifth answer of silero_vad.onnx, from silero-vad 6.3, in ONNX Runtime.
SILEROS_OWN = [0.011, 0.021, 0.028, 0.018, 0.973, 1.0, 0.999, 1.0, 1.0, 0.971, 1.0, 0.012, 0.0, 0.0]


def test_the_network_gives_sileros_own_probabilities():
    samples = np.pad(read_audio(SPOKEN), (network.CONTEXT + 4096, 8000))
    frames = sliding_window_view(samples, network.CONTEXT + network.FRAME)[:: network.FRAME]
    assert network.Silero().probabilities(frames)[::5] == pytest.approx(SILEROS_OWN, abs=0.008)


@pytest.mark.parametrize("block", [160, 4001])
def test_it_answers_within_two_frames_and_as_it_would_with_the_whole_recording(clips, block):
    samples, detector, answers = np.concatenate([tune(2), spoken(clips[:1]) / 50]), SpeechDetector(), []
    for start in range(0, len(samples), block):
        answers.extend(detector.feed(samples[start : start + block]))
        assert min(len(samples), start + block) - len(answers) * FRAME <= 3 * FRAME
    answers.extend(detector.feed(silence(0), is_last=True))
    assert answers == pytest.approx(detect_speech(samples), abs=1e-3)
    assert len(answers) == -(-len(samples) // FRAME)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda speech: speech / 1000,
        lambda speech: speech / 12 + hum(len(speech), 50),
        lambda speech: speech / 12 + hum(len(speech), 60),
        lambda speech: speech + tune(30)[: len(speech)],
        lambda speech: speech * np.where(np.arange(len(speech)) < 4.3 * RATE, 3, 0.095).astype(np.float32),
    ],
    ids=["at -60 dB", "under 50 Hz", "under 60 Hz", "under music", "30 dB below the last speaker"],
)
def test_speech_is_found(clips, spoil):
    speech = spoken(clips[:3])
    is_loud = frame_power(speech) > 0.05**2 / 4
    assert (detect_speech(spoil(speech))[is_loud] > MAYBE_SPEECH).mean() > 0.95
