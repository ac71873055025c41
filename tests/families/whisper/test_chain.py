"""Export, folding, quantisation and pinning keep Whisper's results."""

import huggingface_hub
import pytest

import stt_workflows
from helpers import QUANTISE, TINY, build, load_graphs, pinned, wer, whole
from random_models import save_whisper
from references import whisper_logits, whisper_tokens
from stt_workflows.audio.reading import read_audio
from stt_workflows.model.folder import Model
from stt_workflows.plugin import Request, relative_difference


@pytest.mark.slow
def test_in_f32_and_unfolded_the_static_model_gives_transformers_tokens(tmp_path, clips):
    _, package = build(tmp_path, TINY, "OnnxConversion", "OpenVINOConversion", "OpenVINOIoUpdate")
    model = stt_workflows.load(package)
    for clip, beams in zip(clips, (1, 1, 3), strict=False):
        samples = read_audio(clip.audio)
        options = model.decoding_options(Request("en", "transcribe", beams=beams))
        (found,) = model.generate([whole(samples)], options)
        assert list(found.tokens) == whisper_tokens(samples, language="en", num_beams=beams)


@pytest.mark.slow
def test_128_mel_bins_and_fewer_decoder_layers_pass_through_the_chain(tmp_path, clips):
    checkpoint = save_whisper(tmp_path / "checkpoint", num_mel_bins=128, encoder_layers=3, decoder_layers=2)
    report, package = build(
        tmp_path, checkpoint, "OnnxConversion", "OpenVINOConversion", "FoldPadding", QUANTISE, pinned(positions=[384])
    )
    assert report.passes[0].notes["difference_from_input"] < 1e-4
    assert Model.open(package).graphs("encoder")[0].inputs["features"].shape == (1, 128, 768)
    samples, tokens = read_audio(clips[1].audio), [257, 258, 261, 265, 70, 71]
    found = load_graphs(package).forced_logits(whole(samples), tokens)
    assert relative_difference(whisper_logits(checkpoint, samples, tokens), found) < 0.05


@pytest.mark.slow
def test_a_wide_model_gets_more_stand_ins_for_its_padding(tmp_path):
    checkpoint = save_whisper(tmp_path / "checkpoint", d_model=1024, encoder_layers=1, init_std=0.02)
    _, package = build(tmp_path, checkpoint, "OnnxConversion", "FoldPadding")
    assert Model.open(package).settings.folding.stand_ins == 128


@pytest.mark.slow
def test_an_english_only_model_passes_through_the_chain(tmp_path, clips):
    source = {"model_path": f"{TINY}.en", "revision": "87c7102498dcde7456f24cfd30239ca606ed9063"}
    url = huggingface_hub.hf_hub_url(source["model_path"], "model.safetensors", revision=source["revision"])
    try:  # the Hub's own client decides this, so that a fault in our download fails the test
        huggingface_hub.get_hf_file_metadata(url)
    except huggingface_hub.errors.HfHubHTTPError as error:
        if error.response.status_code not in (401, 403, 404):
            raise
        pytest.skip("needs whisper-tiny.en, which this mirror of the Hub lacks")
    weights_only = {"type": "OpenVINOQuantization", "activations": False}
    _, package = build(
        tmp_path,
        source,
        "OnnxConversion",
        "OpenVINOConversion",
        "FoldPadding",
        weights_only,
        pinned(positions=[384]),
    )
    model = load_graphs(package)
    assert wer(clips[1].reference, model.transcribe(clips[1].audio).text) == 0
    with pytest.raises(stt_workflows.InputError, match='no language "de"'):
        model.transcribe(clips[1].audio, language="de")
