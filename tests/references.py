"""What the source library says, which is where expected text comes from when no person wrote it down."""

import functools
import itertools

import numpy as np
import torch
import transformers

from helpers import RATE, TINY


@functools.cache
def _whisper():
    model = transformers.WhisperForConditionalGeneration.from_pretrained(TINY)
    return model, transformers.WhisperProcessor.from_pretrained(TINY)


def whisper_tokens(samples, **options):
    model, processor = _whisper()
    whole = {"truncation": False, "padding": "longest"} if len(samples) > 30 * RATE else {}
    inputs = processor(samples, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True, **whole)
    return model.generate(**inputs, **options)[0].tolist()


def whisper_text(samples, **options):
    return _whisper()[1].decode(whisper_tokens(samples, **options), skip_special_tokens=True).strip()


@torch.no_grad()
def whisper_logits(checkpoint, samples, tokens):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
    extractor = transformers.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    features = extractor(samples, sampling_rate=RATE, return_tensors="pt").input_features
    return model(features, decoder_input_ids=torch.tensor([tokens])).logits[0].numpy()


@torch.no_grad()
def ctc_logits(model, samples):
    return model(torch.from_numpy((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))[None]).logits[0].numpy()


def ctc_text(model, tokens, samples):
    best = [tokens[index] for index, _ in itertools.groupby(ctc_logits(model, samples).argmax(axis=1))]
    return " ".join("".join(token for token in best if len(token) == 1).replace("|", " ").split())
