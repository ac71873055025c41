"""Parakeet from a checkpoint to a package, with a tiny random model."""

import json
import math
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import stt_workflows
from helpers import QUANTISE, RATE, build, pinned, whole, write_json, write_wav
from random_parakeet import save_parakeet
from stt_backends.native import library
from stt_families.timed_tokens import TimedToken, segment_of
from stt_workflows import InputError
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.report.records import Report
from stt_workflows.building.runs.chain.input_model import open_checkpoint
from stt_workflows.loading.packages import load_model
from stt_workflows.model.manifest import CPU
from stt_workflows.plugin import Placement, Request, relative_difference

CONVERT = ("OnnxConversion", "OpenVINOConversion")
WEIGHTS_ONLY = {"type": "OpenVINOQuantization", "activations": False}
LENGTHS = (1_600, 15_999, 16_640, 30_123, 48_000)


@pytest.fixture(scope="module", params=["tdt", "ctc"])
def checkpoint(request, once, random_parakeet):
    return random_parakeet if request.param == "tdt" else once("parakeet-ctc", lambda to: save_parakeet(to, "ctc"))


@pytest.fixture(scope="module")
def package_of(once):
    def package(checkpoint, name, *passes):
        return once(f"{checkpoint.name}-{name}", lambda folder: build(folder, checkpoint, *passes)) / "out/model"

    return package


@pytest.fixture(scope="module")
def int8(package_of, checkpoint):
    return package_of(checkpoint, "int8", *CONVERT, WEIGHTS_ONLY)


@pytest.fixture
def speech(clips):
    return read_audio(clips[0].audio)


def in_pytorch(checkpoint):
    return load_model(open_checkpoint(str(checkpoint)), CPU, None)


def source_text(checkpoint, samples):
    model = open_checkpoint(str(checkpoint))
    return " ".join(model.family.load_source(model, Placement(checkpoint, CPU, None))(samples, Request())[0].split())


def text_of(model, samples):
    """As one chunk, and with no speech detected, so that nothing is left out or tried again."""
    chunk = whole(samples)
    vars(chunk)["voice"] = np.zeros_like(chunk.voice)
    return " ".join(segment.text for segment in model.decoder(Request()).feed([chunk]))


def test_the_input_row_and_the_export_give_what_transformers_gives(checkpoint, package_of, speech):
    processor = transformers.AutoProcessor.from_pretrained(checkpoint)
    inputs = processor(speech, sampling_rate=RATE)
    is_ctc = transformers.AutoConfig.from_pretrained(checkpoint).model_type == "parakeet_ctc"
    original = (transformers.ParakeetForCTC if is_ctc else transformers.ParakeetForTDT).from_pretrained(checkpoint)
    with torch.no_grad():
        generated = original.generate(**inputs)
        encoded = original(**inputs).logits if is_ctc else original.get_audio_features(**inputs).pooler_output
    (text,) = processor.batch_decode(generated if is_ctc else generated.sequences, skip_special_tokens=True)

    model = stt_workflows.load(package_of(checkpoint, "onnx", CONVERT[0]))
    assert len(set(text)) > 8
    assert source_text(checkpoint, speech) == text_of(model, speech) == " ".join(text.split())
    positions = math.ceil(int(inputs.attention_mask.sum()) / 8)
    assert relative_difference(encoded[0, :positions].numpy(), model.encode(speech)) < 1e-4


def test_padding_to_a_bucket_changes_nothing(checkpoint, package_of, speech):
    reference, static = in_pytorch(checkpoint), package_of(checkpoint, "static", *CONVERT, pinned(seconds=[1, 3]))
    assert len(list(static.glob("*.bin"))) == 1
    for model in map(stt_workflows.load, (static, package_of(checkpoint, "onnx", CONVERT[0]))):
        for chunk in (whole(speech[:length]) for length in LENGTHS):
            assert model.logits(chunk) == pytest.approx(reference.logits(chunk), abs=1e-3)
        assert text_of(model, speech[:40_000]) == source_text(checkpoint, speech[:40_000]) != ""


def test_every_instruction_set_and_openvino_run_the_int8_package(checkpoint, int8, speech, monkeypatch):
    reference = in_pytorch(checkpoint)
    for name in [*library.instruction_sets(), "none"]:
        monkeypatch.setenv(library.CHOICE, name)
        model = stt_workflows.load(int8, threads=2)
        for chunk in (whole(speech[:length]) for length in LENGTHS[1::2]):
            assert relative_difference(reference.logits(chunk), model.logits(chunk)) < 0.06
        assert model.placement.runtime == ("OpenVINO" if name == "none" else f"native kernels, {library.NAMES[name]}")


def test_a_recording_of_any_length_gives_words_in_order_whatever_the_batch(int8, clips):
    model, samples = stt_workflows.load(int8), read_audio(clips[-1].audio)[: 70 * RATE]
    transcript = model.transcribe(samples, word_times=True)
    times = [time for each in transcript.segments for word in each.words for time in (word.start, word.end)]
    assert times == sorted(times)
    assert 0 <= times[0] < 5 < 65 < times[-1] <= 70
    assert all(0 < segment.confidence <= 1 for segment in transcript.segments)
    assert model.batch_size == 1
    model.batch_size = 3
    assert model.transcribe(samples, word_times=True) == transcript


@pytest.mark.parametrize("length", [0, 1, 200, 64 * RATE, 64 * RATE + 1])
def test_the_shortest_and_longest_chunks_go_through(int8, speech, length):
    model = stt_workflows.load(int8)
    model.model = model.model.changed(segmentation=model.model.manifest.segmentation.changed(skip_silence=False))
    for samples in (np.resize(speech, length), np.zeros(length, np.float32)):
        assert np.isfinite([each.confidence for each in model.transcribe(samples).segments]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "translate"}, "no translation"),
        ({"prompt": "Dr. Who"}, "no prompt. Give names and terms as keywords"),
        ({"beams": 4}, "no beam search"),
        ({"max_new_tokens": 5}, "no limit on new tokens"),
        ({"language": "Japanese"}, 'no language "Japanese", only en, ru'),
        ({"language": ["en", "ru"]}, "does not detect languages"),
        ({"keywords": ["\u6771\u4eac"]}, "cannot spell"),
    ],
)
def test_what_it_cannot_honour_is_refused(int8, speech, options, message):
    with pytest.raises(InputError, match=message):
        stt_workflows.load(int8).transcribe(speech, **options)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config.json", {"hidden_act": "tanh"}, "config.json, at hidden_act: only 'relu'"),
        ("config.json", {"encoder_config": {"num_key_value_heads": 1}}, "at encoder_config.num_key_value_heads"),
        ("config.json", {"encoder_config": {"num_hidden_layers": 3}}, "has no encoder.layers.2"),
        ("config.json", {"encoder_config": {"num_hidden_layers": 1}}, "has encoder.layers.1"),
        ("config.json", {"encoder_config": {"attention_bias": True}}, "has no encoder.layers.0.feed_forward1"),
        ("config.json", {"encoder_config": {"hidden_size": 64}}, "config.json calls for"),
        ("config.json", {"durations": [0, 1]}, "joint.head.weight has the shape"),
        ("config.json", {"durations": [-1, 1, 2, 3, 4]}, "config.json, at durations"),
        ("processor_config.json", {"feature_extractor": {"win_length": 999}}, "processor_config.json: hop_length"),
        ("config.json", {"vocab_size": 99}, "tokenizer.json: it has no token"),
        ("processor_config.json", {"feature_extractor": {"sampling_rate": 8000}}, "at sampling_rate: only 16000"),
        ("generation_config.json", {"num_beams": 4}, "generation_config.json, at num_beams"),
        ("tokenizer.json", {"decoder": None}, "only a BPE tokenizer"),
        ("model.safetensors", None, "model.safetensors: it cannot be read"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_with_the_place(random_parakeet, tmp_path, file, changes, message):
    path = shutil.copytree(random_parakeet, tmp_path / "checkpoint") / file
    if changes:
        content = json.loads(path.read_text("utf-8"))
        write_json(path, content | {k: content[k] | v if isinstance(v, dict) else v for k, v in changes.items()})
    else:
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=message):
        build(tmp_path, path.parent, "OnnxConversion")


@pytest.mark.parametrize(
    ("card", "languages"),
    [
        ("---\nlanguage: en  # the only one\n---\n", ("en",)),
        ("---\r\nlanguage: [de-CH, no, Maltese]\r\n---\r\n", ("de", "no", "mt")),
        ("---\nlanguage: [eng, deu]\n---\n", ("en", "de")),
        ("---\nlanguage: [\n---\n", ()),
        ("# Mine\nlanguage: Swiss German\n", ()),
    ],
)
def test_only_codes_in_the_cards_metadata_limit_the_languages(random_parakeet, tmp_path, card, languages):
    (shutil.copytree(random_parakeet, tmp_path / "checkpoint") / "README.md").write_bytes(card.encode())
    assert open_checkpoint(str(tmp_path / "checkpoint")).settings.languages == languages


def test_shards_in_bfloat16_and_other_sizes_are_read(tmp_path, speech):
    sizes = {"subsampling_factor": 4, "conv_kernel_size": 5, "num_attention_heads": 3, "num_mel_bins": 32}
    folder = save_parakeet(tmp_path / "checkpoint", **sizes)
    tensors = {name: each.to(torch.bfloat16) for name, each in load_file(folder / "model.safetensors").items()}
    save_file({name: each.float() for name, each in tensors.items()}, folder / "model.safetensors")
    expected = in_pytorch(folder).logits(whole(speech))
    (folder / "model.safetensors").unlink()
    shard_of = {name: f"model-{index % 2 + 1:05}-of-00002.safetensors" for index, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        save_file({name: each for name, each in tensors.items() if shard_of[name] == shard}, folder / shard)
    write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": shard_of})
    model = stt_workflows.load(build(tmp_path, folder, *CONVERT, WEIGHTS_ONLY)[1])
    assert relative_difference(expected, model.logits(whole(speech))) < 0.06
    assert model.placement.runtime.startswith("native kernels")


@pytest.mark.parametrize(("sizes", "message"), [({"seconds": [65]}, "at most 64"), ({"positions": [9]}, "seconds")])
def test_sizes_that_cannot_be_pinned_are_refused(random_parakeet, tmp_path, sizes, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, random_parakeet, *CONVERT, pinned(**sizes))


@pytest.mark.parametrize(
    ("name", "device", "workflow"), [("tdt-0.6b-v3", "cpu", "for a CPU"), ("ctc-0.6b", "npu", "for an Intel NPU")]
)
def test_init_knows_it_by_its_name_on_the_hub(cli, tmp_path, hub_answers, name, device, workflow):
    hub_answers(None)
    assert cli("init", "--model", f"nvidia/parakeet-{name}", "--device", device).status == 0
    assert f"Parakeet {workflow}" in (tmp_path / "workflow.json").read_text("utf-8")


@pytest.mark.slow
def test_the_npu_workflow_compiles_credits_and_names_its_input_row(random_parakeet, shared, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("STT_WORKFLOWS_NPU_PYTHON", str(shared / "npu/npu-python"))
    settings = {"passes.pin.sizes": {"seconds": [4]}}
    report = stt_workflows.run("parakeet_npu.json", model=random_parakeet, limit=2, output_dir="out", settings=settings)
    assert [(row.platform, row.ok) for row in report.npu_compilation] == [("4000", True)] * 3
    assert report.results[0].implementation.startswith("transformers 5")
    assert report.results[1].runtime.startswith("native kernels")
    assert "creativecommons.org/licenses/by/4.0" in (tmp_path / "out/model/README.md").read_text("utf-8")

    monkeypatch.setenv("STT_WORKFLOWS_NPU_ON_CPU", "1")
    model, chunk = stt_workflows.load("out/model"), in_pytorch(random_parakeet).sample_chunk(3 * RATE)
    assert relative_difference(in_pytorch(random_parakeet).logits(chunk), model.logits(chunk)) < 0.06
    assert "NPU plugin" in model.placement.runtime
    subtitles = cli("transcribe", "out/model", write_wav(tmp_path / "a.wav", chunk.samples), "--format", "srt")
    assert subtitles.out.startswith("1\n00:00:0")


@pytest.mark.slow
def test_other_quantisers_take_it_too(random_parakeet, tmp_path, speech):
    expected = in_pytorch(random_parakeet).logits(whole(speech))
    calibrated = stt_workflows.load(build(tmp_path, random_parakeet, *CONVERT, QUANTISE)[1])
    assert relative_difference(expected, calibrated.logits(whole(speech))) < 0.2
    assert calibrated.placement.runtime.startswith("OpenVINO and native kernels")
    stt_workflows.run(
        "parakeet_onnx_int8.json", model=random_parakeet, output_dir=tmp_path / "onnx", settings={"evaluator": None}
    )
    assert 1e-3 < relative_difference(expected, stt_workflows.load(tmp_path / "onnx/model").logits(whole(speech))) < 0.1


@pytest.mark.slow
def test_one_report_chooses_between_it_and_whisper(cli, random_parakeet, cpu_package, manifest, tmp_path):
    models = ("--model", random_parakeet, "--model", "openai/whisper-tiny")
    cli("run", "whisper_cpu.json", *models, "--data", manifest, "--set=passes.quantize.subset_size=16")
    report = Report.read(tmp_path / "out")
    assert [row.status for row in report.search.candidates] == ["ok", "ok"]
    assert report.search.winners == {"cpu": "openai/whisper-tiny"}
    assert any("without the passes for others: fold, decode" in warning for warning in report.warnings)
    assert "FoldPadding" in [row.type for row in report.passes]


def test_a_full_stop_that_comes_late_does_not_lengthen_its_word():
    tokens = [
        TimedToken(" don", 0, 4000, 0, 1),
        TimedToken("'t", 4000, 8000, 0, 2),
        TimedToken(".", 16_000, 20_000, 0, 3),
    ]
    assert segment_of(tokens).words == (stt_workflows.Word(0, 0.5, "don't."),)


def test_last_letters_that_come_after_the_pause_do_not_lengthen_their_word():
    tokens = [TimedToken(" decis", 0, 8000, 0, 1), TimedToken("ion", 2 * RATE, 3 * RATE, 0, 2)]
    assert segment_of(tokens).words == (stt_workflows.Word(0, 0.5, "decision"),)
