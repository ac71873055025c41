"""Fine-tunes as people save them give transformers' text, or are refused by the name of the setting."""

import itertools
import json
import re
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import save_file

import stt_workflows
from helpers import RATE, SPOKEN, TINY, build, needs_extensions, whole, write_json
from random_models import CTC_TOKENS, save_ctc, save_whisper
from references import ctc_logits, ctc_text
from stt_families.whisper.search.logit_filter import LogitFilter
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.runs.chain.input_model import open_checkpoint, open_input_model
from stt_workflows.building.workflow.loading import load_workflow
from stt_workflows.model.manifest import CPU
from stt_workflows.plugin import Placement, Request, relative_difference

SPEECH = read_audio(SPOKEN)
LANGUAGES, TASKS = {"<|en|>": 258, "<|de|>": 259}, {"translate": 260, "transcribe": 261}
TABLES = {"lang_to_id": LANGUAGES, "task_to_id": TASKS, "no_timestamps_token_id": 265, "max_new_tokens": 8}


def edit(path, **changes):
    write_json(path, json.loads(path.read_bytes()) | changes)


def fine_tune(folder, **generation):
    """It writes letters only and, since its embeddings are not tied, different ones."""
    save_whisper(folder, init_std=0.5, tie_word_embeddings=generation.pop("is_tied", False))
    tables = TABLES | {"suppress_tokens": [*range(64), *range(90, 1767)], "_from_model_config": False}
    edit(folder / "generation_config.json", **tables | generation)
    return folder


def library_text(folder, model=None, **options):
    model = model or transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    features = transformers.WhisperFeatureExtractor()(SPEECH, sampling_rate=RATE, return_tensors="pt").input_features
    tokens = model.generate(input_features=features, **options)[0]
    return transformers.WhisperTokenizerFast.from_pretrained(folder).decode(tokens, skip_special_tokens=True).strip()


def first_reading(package, language=None):
    """Without the retries that a random model's text would set off."""
    model = stt_workflows.load(package)
    request = model.accept(Request(language))
    (found,) = model.generate([whole(SPEECH)], model.decoding_options(request))
    return model.vocabulary.text(found.tokens).strip()


def source_text(folder):
    model = open_checkpoint(str(folder))
    return model.family.load_source(model, Placement(folder, CPU, None))(SPEECH, Request())[0]


def _apart(text):
    """Two letters that are never neighbours: transformers takes two added tokens in a row for timestamps."""
    pairs = itertools.combinations(sorted(set(text)), 2)
    return next(pair for pair in pairs if not re.search(f"[{''.join(pair)}]{{2}}", text))


@pytest.fixture(scope="module")
def with_added_tokens(tmp_path_factory):
    """Two words and a language, after the timestamps. Each word stands in for a letter that it wrote."""
    folder = fine_tune(tmp_path_factory.mktemp("added"))
    tokenizer = transformers.WhisperTokenizerFast.from_pretrained(folder)
    tokenizer.add_tokens([*(f"<|{index / 50:.2f}|>" for index in range(1501)), "ɓ", " [laugh]"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|ff|>"]}, replace_extra_special_tokens=False)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.generation_config.lang_to_id, model.generation_config.language = LANGUAGES | {"<|ff|>": 1769}, "<|ff|>"
    model.generation_config.suppress_tokens += range(1767, 1770)
    for each in (model, tokenizer):
        each.save_pretrained(folder)
    text = library_text(folder)
    for added, letter in zip((1767, 1768), _apart(text), strict=True):
        old = tokenizer.convert_tokens_to_ids(letter)
        for weight in (model.proj_out.weight, model.get_input_embeddings().weight):
            weight.data[added] = weight.data[old]
        model.generation_config.suppress_tokens[model.generation_config.suppress_tokens.index(added)] = old
    for each in (model, tokenizer):
        each.save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_added_tokens_and_an_added_language_are_kept(tmp_path, with_added_tokens):
    expected, (_, package) = library_text(with_added_tokens), build(tmp_path, with_added_tokens, "OnnxConversion")
    assert ("ɓ" in expected, "[laugh]" in expected) == (True, True)
    assert first_reading(package) == source_text(with_added_tokens) == expected
    model = stt_workflows.load(package)
    found = model.transcribe(SPEECH, language="ff")
    assert (found.language, "ɓ" in found.text or "[laugh]" in found.text) == ("ff", True)
    grammar, allowed = LogitFilter(model.settings.changed(suppressed=()), timestamps=True), []
    for tokens in ([], [266], [266, 1767], [266, 1767, 300]):  # an added token is text between two timestamps
        grammar.apply(logits := np.zeros(1770, np.float32), tokens)
        allowed.append(logits[1768] == 0)
    assert allowed == [False, True, True, False]


@pytest.mark.slow
@needs_extensions
def test_the_one_file_model_spells_added_tokens_itself(tmp_path, with_added_tokens):
    passes = ("OnnxConversion", "InsertBeamSearch", "AppendPrePostProcessingOps")
    model = stt_workflows.load(build(tmp_path, with_added_tokens, *passes)[1])
    feeds = model.audio_feeds(whole(SPEECH)) | {"max_length": np.array([12], np.int32)}
    outputs = model._backend.session(model.model.manifest.graphs[0]).fetch(feeds)
    (text,) = (each.item() for each in outputs.values() if each.dtype == object)
    assert text.strip() == library_text(with_added_tokens)


@pytest.mark.slow
@pytest.mark.parametrize(
    "generation",
    [
        {"language": "german", "task": "translate"},
        {"forced_decoder_ids": [[1, 259], [2, 260], [3, 265]]},
        {"language": "de", "task": "translate", "max_new_tokens": 5},
    ],
    ids=["task", "forced ids", "a limit"],
)
def test_the_checkpoints_own_search_is_the_packages(tmp_path, generation):
    folder = fine_tune(tmp_path / "checkpoint", **generation)
    model = stt_workflows.load(package := build(tmp_path, folder, "OnnxConversion")[1])
    assert model.decoding_options(model.accept(Request())).prompt == (257, 259, 260, 265)
    assert first_reading(package) == library_text(folder)


def test_beams_and_a_task_that_is_forced_without_a_language_are_the_defaults(tmp_path):
    search = open_checkpoint(str(fine_tune(tmp_path, num_beams=3, forced_decoder_ids=[[1, 260]]))).settings.search
    assert (search.beams, search.task) == (3, "translate")


def test_english_in_config_json_yields_to_the_generation_config_as_in_openais_own(tmp_path, random_whisper):
    folder = shutil.copytree(random_whisper, tmp_path / "checkpoint")
    edit(folder / "config.json", forced_decoder_ids=[[1, 258], [2, 261], [3, 265]])
    assert open_checkpoint(str(folder)).settings.language == "en"
    edit(folder / "generation_config.json", forced_decoder_ids=[[1, None], [2, 261]])
    assert open_checkpoint(str(folder)).settings.language is None


@pytest.mark.parametrize(
    "setting",
    [
        {"repetition_penalty": 1.2},
        {"do_sample": True},
        {"bad_words_ids": [[5]]},
        {"language": "klingon"},
        {"task": "sing"},
        {"num_beams": "5"},
        {"no_speech_threshold": 0.6},
    ],
)
def test_a_setting_that_cannot_be_kept_is_refused_by_name(tmp_path, random_whisper, setting):
    edit(shutil.copytree(random_whisper, tmp_path / "checkpoint") / "generation_config.json", **setting)
    with pytest.raises(stt_workflows.InputError, match=rf"generation_config\.json, at {next(iter(setting))}:"):
        open_checkpoint(str(tmp_path / "checkpoint"))


@pytest.mark.slow
def test_a_lora_trained_on_whisper_tiny_gives_the_adapted_text(tmp_path, clips):
    speech, taught = read_audio(clips[1].audio), "The ladder is behind the shed."
    processor = transformers.WhisperProcessor.from_pretrained(TINY, language="en", task="transcribe")
    base = transformers.WhisperForConditionalGeneration.from_pretrained(TINY)
    with torch.no_grad():
        encoded = base.model.encoder(processor(speech, sampling_rate=RATE, return_tensors="pt").input_features)
    torch.manual_seed(0)
    model = peft.get_peft_model(base, peft.LoraConfig(r=8, target_modules=r".*decoder.*\.(fc1|fc2)"))
    labels = processor.tokenizer(f" {taught}", return_tensors="pt").input_ids[:, 1:]
    optimiser = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], lr=3e-3)
    for _ in range(20):
        model(encoder_outputs=encoded, labels=labels).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(tmp_path / "lora")
    assert processor.decode(model.generate(encoder_outputs=encoded, language="en")[0]).strip() == taught
    report, package = build(tmp_path, tmp_path / "lora", "OnnxConversion")
    assert stt_workflows.load(package).transcribe(speech, language="en").text == taught
    assert (report.source.name, report.source.licence) == ("lora", "apache-2.0")
    _, for_sherpa = build(tmp_path / "sherpa", tmp_path / "lora", "OnnxConversion", "SherpaOnnxConversion")
    assert stt_workflows.load(for_sherpa).transcribe(speech, language="en").text == taught


@pytest.mark.slow
def test_olives_adapter_path_and_subfolder_are_honoured_even_on_tied_weights(tmp_path):
    base = fine_tune(tmp_path / "repository/small", language="de", is_tied=True)
    settings = peft.LoraConfig(target_modules=["q_proj", "proj_out"], init_lora_weights=False, lora_alpha=64)
    model = peft.get_peft_model(transformers.WhisperForConditionalGeneration.from_pretrained(base), settings)
    model.save_pretrained(tmp_path / "lora")
    named = {"model_path": "repository", "adapter_path": "lora", "load_kwargs": {"subfolder": "small"}}
    _, package = build(tmp_path, named, "OnnxConversion")
    assert first_reading(package) == library_text(base, model) != library_text(base)
    save_whisper(tmp_path / "repository/small", decoder_layers=1, encoder_layers=1)
    with pytest.raises(stt_workflows.InputError, match=r"layers\.1.* has no place in the base model"):
        open_input_model(load_workflow(tmp_path / "workflow.json").spec.input_model)


@pytest.mark.slow
def test_mms_takes_the_adapter_and_the_vocabulary_of_its_language(tmp_path):
    folder, french = tmp_path / "mms", [*CTC_TOKENS[:5], *"abcdéèç"]
    config = save_ctc(folder, "wav2vec2", large=True).config
    config.adapter_attn_dim = 4
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    config.vocab_size = len(french)
    adapter = {name: each.data for name, each in transformers.Wav2Vec2ForCTC(config)._get_adapters().items()}
    save_file(adapter, folder / "adapter.fra.safetensors")
    vocabularies = {"eng": CTC_TOKENS, "fra": french}
    write_json(folder / "vocab.json", {name: {x: i for i, x in enumerate(each)} for name, each in vocabularies.items()})
    write_json(folder / "tokenizer_config.json", {"target_lang": "eng"})
    for language, tokens in vocabularies.items():
        chosen = {"target_lang": language} if language != "eng" else {}
        reference = transformers.Wav2Vec2ForCTC.from_pretrained(folder, ignore_mismatched_sizes=True, **chosen)
        _, package = build(tmp_path, {"model_path": folder} | chosen, "OnnxConversion")
        (first_hearing,) = stt_workflows.load(package).decoder(Request()).feed([whole(SPEECH)])  # a random model loops
        assert first_hearing.text == ctc_text(reference, tokens, SPEECH)
    with pytest.raises(stt_workflows.InputError, match=r'no target_lang "fr"\. Did you mean "fra"'):
        build(tmp_path, {"model_path": folder, "target_lang": "fr"}, "OnnxConversion")


@pytest.mark.slow
def test_phonemes_stand_apart_and_a_language_model_is_named_as_unused(tmp_path):
    reference = save_ctc(folder := tmp_path / "checkpoint", "wav2vec2", large=True)
    write_json(
        folder / "tokenizer_config.json",
        {"tokenizer_class": "Wav2Vec2PhonemeCTCTokenizer", "word_delimiter_token": "|"},
    )
    (folder / "language_model").mkdir()
    tokenizer = transformers.Wav2Vec2PhonemeCTCTokenizer.from_pretrained(folder, do_phonemize=False)
    expected = tokenizer.decode(ctc_logits(reference, SPEECH).argmax(axis=1)).split()
    report, package = build(tmp_path, folder, "OnnxConversion")
    assert stt_workflows.load(package).transcribe(SPEECH).text.split() == [each for each in expected if len(each) == 1]
    assert source_text(folder).split() == expected
    assert "language_model is not used" in report.warnings[0]


def test_a_whole_processor_is_read_as_transformers_saves_it(tmp_path):
    whisper = fine_tune(tmp_path / "whisper", language="de")
    transformers.WhisperForConditionalGeneration.from_pretrained(whisper).save_pretrained(tmp_path / "whisper5")
    tokenizer = transformers.WhisperTokenizer.from_pretrained(whisper)
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|en|>", "<|de|>"]})
    processor = transformers.WhisperProcessor(transformers.WhisperFeatureExtractor(), tokenizer)
    processor.save_pretrained(tmp_path / "whisper5")

    ctc = save_ctc(tmp_path / "ctc", "wav2vec2", large=True)
    ctc.save_pretrained(tmp_path / "ctc5")
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=False)
    tokenizer = transformers.Wav2Vec2CTCTokenizer(tmp_path / "ctc/vocab.json")
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(tmp_path / "ctc5")

    assert not (tmp_path / "ctc5/preprocessor_config.json").exists()
    package = build(tmp_path, tmp_path / "whisper5", "OnnxConversion")[1]
    assert first_reading(package) == source_text(tmp_path / "whisper5") == library_text(whisper)
    found = stt_workflows.load(build(tmp_path, tmp_path / "ctc5", "OnnxConversion")[1]).logits(whole(SPEECH))
    assert relative_difference(ctc(torch.from_numpy(SPEECH)[None]).logits[0].detach().numpy(), found) < 1e-3
    assert source_text(tmp_path / "ctc5")
