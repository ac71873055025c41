"""Tiny random models in sherpa-onnx's unchanged release, beside transformers."""

import json

import numpy as np
import onnxruntime
import pytest
import sherpa_onnx
import torch
import transformers

import stt_workflows
from helpers import RATE, SPOKEN, build, silence, write_json
from random_models import save_whisper
from random_parakeet import save_parakeet
from references import whisper_logits
from stt_families.sherpa.building.detector_graph import detector_graph
from stt_workflows.audio.reading import read_audio
from stt_workflows.cutting.silero.network import CONTEXT, FRAME, Silero
from stt_workflows.plugin import relative_difference, save_onnx

SPEECH = read_audio(SPOKEN)
SHERPA = "SherpaOnnxConversion"
PROMPT = [257, 258, 261, 265]
NO_LETTERS = [*range(64), *range(90, 256), *range(260, 1767)]


def fine_tune(folder, **generation):
    """With 128 mel bins. It writes letters only."""
    save_whisper(folder, init_std=0.3, tie_word_embeddings=False, num_mel_bins=128)
    file = folder / "generation_config.json"
    tables = {"lang_to_id": {"<|en|>": 258, "<|de|>": 259}, "task_to_id": {"translate": 260, "transcribe": 261}}
    tables |= {"no_timestamps_token_id": 265, "suppress_tokens": [*NO_LETTERS, 257, 258, 259]}
    write_json(file, json.loads(file.read_bytes()) | tables | {"_from_model_config": False} | generation)
    return folder


def session(file):
    return onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])


def logits_as_sherpa_gets_them(package, mel, later_tokens):
    """After the prompt, and after each later token. It begins with a cache of zeros in a shape of its own."""
    cross = session(package / "encoder.onnx").run(None, {"mel": mel})
    decoder = session(package / "decoder.onnx")
    names = [each.name for each in decoder.get_inputs()]
    caches = np.zeros((2, 1, 1, 32, 32), np.float32)
    offset = 0
    found = []
    for tokens in (PROMPT, *([token] for token in later_tokens)):
        values = [np.array([tokens]), *caches, *cross, np.array([offset])]
        logits, *caches = decoder.run(None, dict(zip(names, values, strict=True)))
        found.append(logits[0, -1])
        offset += len(tokens)
    return np.array(found)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return fine_tune(tmp_path_factory.mktemp("whisper"), language="de", max_new_tokens=6)


@pytest.fixture(scope="module")
def folded(checkpoint, tmp_path_factory):
    passes = ("OnnxConversion", "FoldPadding", "OrtTransformersOptimization", SHERPA)
    return build(tmp_path_factory.mktemp("folded"), checkpoint, *passes)[1]


@pytest.mark.parametrize(("seconds", "tolerance"), [(3, 0.05), (29.4, 0.01)], ids=["folded", "too long to fold"])
def test_whispers_graphs_give_transformers_logits_despite_the_tail_of_zeros(checkpoint, folded, seconds, tolerance):
    speech = np.resize(SPEECH, round(seconds * RATE))
    features = transformers.WhisperFeatureExtractor(feature_size=128)(speech, sampling_rate=RATE).input_features
    frames = len(speech) // 160
    mel = np.pad(features[:, :, :frames], [(0, 0), (0, 0), (0, min(1000, 3000 - frames))])
    found = logits_as_sherpa_gets_them(folded, mel, [70, 71])
    expected = whisper_logits(checkpoint, speech, [*PROMPT, 70, 71])[3:]
    assert relative_difference(expected[:, 64:90], found[:, 64:90]) < tolerance
    assert found[:, NO_LETTERS].max() < -1e20


def test_a_fine_tunes_language_and_token_limit_hold_in_sherpa_onnx_alone(folded):
    files = (str(folded / name) for name in ("encoder.onnx", "decoder.onnx", "tokens.txt"))
    recogniser = sherpa_onnx.OfflineRecognizer.from_whisper(*files, language="")
    stream = recogniser.create_stream()
    stream.accept_waveform(RATE, np.concatenate([SPEECH, silence(2)]))
    recogniser.decode_stream(stream)
    assert (stream.result.lang, len(stream.result.text), stream.result.text.isalpha()) == ("de", 6, True)


def test_silence_gives_no_text_and_options_that_it_lacks_are_refused(folded):
    model = stt_workflows.load(folded)
    assert model.transcribe(silence(3)).text == ""
    for option in ({"beams": 2}, {"prompt": "Hello"}, {"word_times": True}, {"keywords": ["a"]}, {"max_new_tokens": 3}):
        with pytest.raises(stt_workflows.InputError, match=r"whisper_cpu\.json"):
            model.transcribe(SPEECH, **option)


def test_speech_that_is_too_quiet_for_its_detector_gets_a_notice(folded):
    model = stt_workflows.load(folded)
    (notice,) = model.transcribe(SPEECH * np.float32(1e-5)).notices
    assert (notice.kind, notice.start, notice.end) == ("not_speech", 0, pytest.approx(len(SPEECH) / RATE, abs=0.01))
    assert model.transcribe(silence(30)).notices == ()


def test_text_goes_beyond_sherpa_onnxs_usual_limit_and_is_flagged_where_it_is_broken_off(tmp_path):
    """This model never ends its text, and writes one letter a token."""
    endless = fine_tune(tmp_path / "endless", suppress_tokens=[*NO_LETTERS, 256, 257, 258, 259])
    _, package = build(tmp_path, endless, "OnnxConversion", SHERPA)
    (segment,) = stt_workflows.load(package).transcribe(SPEECH[: 2 * RATE], language="en").segments
    assert len(segment.text) > 2 * 6
    assert segment.flag in ("token_limit", "loop")


@pytest.mark.parametrize("setting", [{"num_beams": 2}, {"return_timestamps": True}, {"task": "translate"}], ids=str)
def test_a_checkpoints_setting_that_the_layout_cannot_carry_is_refused_by_name(tmp_path, setting):
    with pytest.raises(stt_workflows.InputError, match=f"sets {next(iter(setting))}"):
        build(tmp_path, fine_tune(tmp_path / "tuned", **setting), "OnnxConversion", SHERPA)


def test_so_are_a_pass_and_a_head_that_it_cannot_express(tmp_path, checkpoint):
    with pytest.raises(stt_workflows.InputError, match="HardSpeechDecoding"):
        build(tmp_path / "a", checkpoint, "OnnxConversion", "HardSpeechDecoding", SHERPA)
    with pytest.raises(stt_workflows.InputError, match="CTC head"):
        build(tmp_path / "b", save_parakeet(tmp_path / "ctc", "ctc"), "OnnxConversion", SHERPA)


@torch.inference_mode()
def test_parakeets_encoder_gives_transformers_outputs_for_each_row_of_a_batch(tmp_path, random_parakeet):
    _, package = build(tmp_path, random_parakeet, "OnnxConversion", SHERPA)
    library = transformers.ParakeetForTDT.from_pretrained(random_parakeet)
    features = np.random.default_rng(0).standard_normal((2, 40, 100), np.float32)
    lengths = np.array([100, 61])
    features[1, :, 61:] = 0
    encoded, positions = session(package / "encoder.onnx").run(None, {"audio_signal": features, "length": lengths})
    for row, length in enumerate(lengths):
        hidden = library.encoder(torch.from_numpy(features[row, :, :length].T[None])).last_hidden_state
        expected = library.encoder_projector(hidden)[0].numpy()
        assert relative_difference(expected, encoded[row, :, : positions[row]].T) < 1e-3
    assert stt_workflows.load(package).transcribe(SPEECH, word_times=True).segments[0].words


def test_the_detectors_graph_is_the_network_of_our_own_runtime(tmp_path):
    graph = session(tmp_path / save_onnx(detector_graph(), tmp_path, "detector", one_file=True).file)
    frames = np.lib.stride_tricks.sliding_window_view(np.concatenate([silence(0.5), SPEECH]), CONTEXT + FRAME)[::FRAME]
    state = np.zeros((2, 1, 128), np.float32)
    found = []
    for frame in frames:
        probability, state = graph.run(None, {"input": frame[None], "state": state, "sr": np.array([RATE])})
        found.append(probability.item())
    assert min(found) < 0.1 < 0.9 < max(found)
    assert found == pytest.approx(Silero().probabilities(frames), abs=1e-3)
