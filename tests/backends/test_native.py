"""A package on the native kernels gives what OpenVINO and transformers give, and runs on OpenVINO where they cannot."""

import dataclasses
import gc
import logging
import shutil
import subprocess
import sys
import threading
import zipfile

import numpy as np
import pytest
import torch
import transformers

import stt_workflows
from helpers import QUANTISE, build, wer, whole
from random_models import save_whisper
from references import whisper_logits
from stt_backends.native import library, structure
from stt_backends.native.graph_file import outputs_of
from stt_workflows.audio.reading import read_audio
from stt_workflows.plugin import Request, relative_difference

WEIGHTS_ONLY = {"type": "OpenVINOQuantization", "activations": False}
TOKENS = [257, 258, 261, 265, 70, 71, 3, 200]


@pytest.fixture(scope="module")
def odd(once):
    """A checkpoint and its package. No size is a multiple of a vector's, and no bias is zero."""

    def make(folder):
        sizes = {"d_model": 42, "encoder_ffn_dim": 70, "decoder_ffn_dim": 33, "max_target_positions": 100}
        checkpoint = save_whisper(folder / "checkpoint", decoder_layers=2, decoder_attention_heads=3, **sizes)
        model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
        for parameter in (each.data for each in model.parameters() if each.ndim == 1):
            parameter += 0.2 * torch.randn_like(parameter)
        model.save_pretrained(checkpoint)
        build(folder, checkpoint, "OnnxConversion", "OpenVINOConversion", WEIGHTS_ONLY)

    return once("odd-whisper", make)


@pytest.fixture
def on(monkeypatch):
    def load(package, kernels=""):
        monkeypatch.setenv(library.CHOICE, kernels)
        return stt_workflows.load(package, threads=2)

    return load


@pytest.fixture
def speech(clips):
    return read_audio(clips[1].audio)


def test_every_instruction_set_gives_transformers_logits(odd, on, speech):
    expected = whisper_logits(odd / "checkpoint", speech, TOKENS)
    for name in library.instruction_sets():
        model = on(odd / "out/model", name)
        assert model.placement.runtime == f"native kernels, {library.NAMES[name]}"
        assert relative_difference(expected, model.forced_logits(whole(speech), TOKENS)) < 0.04


@pytest.mark.parametrize("kernels", ["", "none"])
def test_rows_that_fork_or_leave_go_on_as_if_each_were_alone(odd, on, speech, kernels):
    model = on(odd / "out/model", kernels)
    network, text = model.network, np.random.default_rng(0).integers(0, 256, (3, 90), np.int32)
    audio = [network.encode(model.features.encoder_feeds(speech[:9000], length)) for length in (40, 70, 33)]

    def alone(heard, tokens):
        steps = network.start([audio[heard]]).advance(tokens[None])
        return np.concatenate([steps.hidden[0, -1], steps.queries[0, -1].ravel()])

    def check(steps, *expected):
        found = np.concatenate([steps.hidden[:, -1], steps.queries[:, -1].reshape(len(expected), -1)], axis=1)
        assert relative_difference(np.stack(expected), found) < 1e-3

    batch = network.start(audio)
    batch.advance(text[:, :60])
    batch.keep([2, 1])
    check(batch.advance(text[[2, 1], 60:]), alone(2, text[2]), alone(1, text[1]))

    beams = network.start(audio[:1])
    beams.advance(text[:1, :30])
    beams.keep([0, 0, 0])
    beams.advance(text[:, 30:60])
    beams.keep([2, 0, 2])
    paths = [np.concatenate([text[0, :30], text[old, 30:60], text[new, 60:]]) for new, old in enumerate([2, 0, 2])]
    check(beams.advance(text[:, 60:]), *(alone(0, path) for path in paths))


def test_the_decoder_refuses_what_it_has_no_room_for(odd, on, speech):
    model = on(odd / "out/model")
    audio = [model.network.encode(model.features.encoder_feeds(speech[:9000], 40))]
    for tokens in (np.zeros((1, 101)), np.zeros((2, 1)), np.zeros((1, 0)), np.full((1, 1), 10**6), -np.ones((1, 1))):
        with pytest.raises(ValueError, match=r"cannot take|has only"):
            model.network.start(audio).advance(tokens.astype(np.int32))


def test_openvino_runs_the_same_package_where_the_kernels_do_not_load(odd, on, speech, tmp_path, monkeypatch, caplog):
    expected = on(odd / "out/model").forced_logits(whole(speech), TOKENS)
    for path in library.BUILT.iterdir():
        (tmp_path / path.name).write_text("not a library")
    monkeypatch.setattr(library, "BUILT", tmp_path)
    monkeypatch.setattr(library, "library_for", library.library_for.__wrapped__)
    with caplog.at_level(logging.WARNING):
        model = on(odd / "out/model")
    assert "does not load" in caplog.text
    assert model.placement.runtime == "OpenVINO"
    assert relative_difference(expected, model.forced_logits(whole(speech), TOKENS)) < 0.04


@pytest.mark.parametrize(
    ("graph", "old", "new", "runtime"),
    [
        ("decoder", 'approximation_mode="ERF"', 'approximation_mode="TANH"', "OpenVINO"),
        ("decoder", 'type="Add"', 'type="Subtract"', "OpenVINO"),
        ("encoder", 'type="Multiply"', 'type="Divide"', "OpenVINO and native kernels"),
    ],
)
def test_a_graph_that_differs_in_one_node_is_left_to_openvino(odd, on, tmp_path, graph, old, new, runtime):
    package = shutil.copytree(odd / "out/model", tmp_path / "model")
    manifest = stt_workflows.load(package).model
    manifest.changed(files={}, hashes={}).save_manifest()
    path = package / f"{graph}.xml"
    path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")
    assert on(package).placement.runtime.partition(",")[0] == runtime


def test_weights_that_give_nan_fail_and_give_no_text(odd, on, speech, tmp_path):
    package = shutil.copytree(odd / "out/model", tmp_path / "model")
    norm = structure.decoder_of(outputs_of(on(package).model, "decoder")).norm
    on(package).model.changed(hashes={}).save_manifest()  # as in the first release
    with (package / "weights.bin").open("r+b") as file:
        file.seek(int(norm.gain.attributes["offset"]))
        file.write(b"\xff" * 4)
    with pytest.raises(stt_workflows.WorkError, match="damaged"):
        on(package).transcribe(speech, language="en", keywords=["bakery"])


def test_an_unknown_instruction_set_is_refused(odd, on):
    with pytest.raises(stt_workflows.InputError, match=r'STT_WORKFLOWS_KERNELS is "sse".*plain'):
        on(odd / "out/model", "sse")


def test_a_package_carries_the_kernels_of_every_system(odd):
    (wheel,) = (odd / "out/model/runtime").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist()}
    assert {f"{each}.{suffix}" for each in ("x86_64-avx2", "aarch64-neon-dot") for suffix in ("so", "dll")} <= names


@pytest.mark.slow
def test_a_calibrated_encoder_runs_in_openvino_and_the_decoder_on_the_kernels(odd, on, speech, tmp_path):
    _, package = build(tmp_path, odd / "checkpoint", "OnnxConversion", "OpenVINOConversion", QUANTISE)
    model = on(package)
    assert model.placement.runtime.startswith("OpenVINO and native kernels, ")
    expected = whisper_logits(odd / "checkpoint", speech, TOKENS)
    assert relative_difference(expected, model.forced_logits(whole(speech), TOKENS)) < 0.06


def test_an_npus_package_that_falls_back_uses_the_kernels_and_says_what_openvino_says(npu_run, on, clips):
    native, openvino = on(npu_run / "model"), on(npu_run / "model", "none")
    assert native.fallback_reason
    assert native.placement.runtime.startswith("OpenVINO and native kernels, ")
    assert openvino.placement.runtime == "OpenVINO"
    assert wer(*(each.transcribe(clips[-1].audio, language="en").text for each in (openvino, native))) < 0.03
    assert not any(file.startswith(("decoder", "head")) for file in native.placement.compiled)


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", None])
def test_encoding_ahead_changes_no_word_and_no_time(cpu_package, clips, language):
    recording = np.tile(read_audio(clips[-1].audio), 3)
    alone, ahead = (stt_workflows.load(cpu_package, threads=count) for count in (1, 2))
    encode, threads = ahead.network.encode, []
    ahead.network.encode = lambda feeds: threads.append(threading.current_thread().name) or encode(feeds)
    found, expected = (each.transcribe(recording, language=language, word_times=True) for each in (ahead, alone))
    assert found == expected
    assert "stt-kernels" in threads or not ahead.network._workers._helpers
    assert not ahead._encodings


@pytest.mark.slow
def test_a_recording_that_is_abandoned_keeps_nothing_encoded(cpu_package, clips):
    model = stt_workflows.load(cpu_package, threads=2)
    gc.disable()
    try:
        next(iter(transcription := model.stream(clips[-1].audio, language="en")))
        assert model._encodings
        del transcription
        assert not model._encodings
    finally:
        gc.enable()


@pytest.mark.slow
def test_a_program_may_end_while_segments_are_being_encoded_ahead(cpu_package, clips):
    script = (
        "import sys, stt_workflows; model = stt_workflows.load(sys.argv[1]); stream = model.stream(sys.argv[2]); "
        "print(next(iter(stream)).text); assert model._encodings"
    )
    done = subprocess.run([sys.executable, "-c", script, cpu_package, clips[-1].audio], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.strip()


@pytest.mark.parametrize("options", [{}, {"timestamps": True}, {"beams": 3}, {"keywords": ("rye bread", "Castelli")}])
def test_screening_the_vocabulary_changes_no_token_and_hardly_a_probability(cpu_package, on, clips, options):
    screened, exact = on(cpu_package), on(cpu_package)
    everything, rescore = np.arange(exact.settings.vocabulary_size), exact.network.rescore
    exact.network.rescore = lambda hidden, logits, _: rescore(hidden, logits, everything)
    decoding = exact.decoding_options(Request("en", "transcribe", **options))
    if "timestamps" in options:
        prompt = exact.vocabulary.prompt("en", "transcribe", timestamps=True)
        decoding = dataclasses.replace(decoding, prompt=prompt, timestamps=True)
    for clip in clips[:4]:
        found, expected = (next(each.generate([whole(read_audio(clip.audio))], decoding)) for each in (screened, exact))
        assert found.tokens == expected.tokens
        assert found.confidence == pytest.approx(expected.confidence, abs=0.02)


def test_whisper_tiny_says_the_same_at_the_same_times_as_in_openvino(cpu_package, on, clips):
    native, openvino = on(cpu_package), on(cpu_package, "none")
    assert (native.placement.runtime.partition(",")[0], openvino.placement.runtime) == ("native kernels", "OpenVINO")
    assert wer(*(each.transcribe(clips[-1].audio, language="en").text for each in (openvino, native))) < 0.03
    found, expected = (
        [word.start for segment in each.transcribe(clips[1].audio, word_times=True).segments for word in segment.words]
        for each in (native, openvino)
    )
    assert found == pytest.approx(expected, abs=0.1)
