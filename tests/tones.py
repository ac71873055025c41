"""The toy family of docs/examples, with its words as tones, and a way to make any model mishear."""

import dataclasses
import itertools
import runpy
from types import SimpleNamespace

import numpy as np
from safetensors.numpy import save_file

from helpers import RATE, ROOT, silence, write_json
from stt_workflows.cutting.silero.network import Silero
from stt_workflows.model.manifest import CPU, Manifest, Source
from stt_workflows.plugin import Model, Placement, Segment, Word

EXAMPLE = ROOT / "docs/examples/tones"
PITCHES = {"red": 400, "green": 900, "blue": 1500, "black": 2100, "white": 2700}
WORD_S = 0.2


def tones(text, pause_s=0.2):
    time = np.arange(round(WORD_S * RATE)) / RATE
    words = [0.5 * np.sin(2 * np.pi * PITCHES[word] * time) for word in text.split()]
    return np.concatenate([part for word in words for part in (word, silence(pause_s))], dtype=np.float32)


def write_checkpoint(folder):
    folder.mkdir(exist_ok=True)
    write_json(folder / "config.json", {"model_type": "tones", "words": list(PITCHES)})
    angles = 2 * np.pi * np.outer(np.arange(320), list(PITCHES.values())) / RATE
    filters = np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(320, -1) / 160
    save_file({"filters": filters.astype(np.float32)}, folder / "model.safetensors")
    return folder


def load_toy(folder, monkeypatch, source=EXAMPLE / "tones_family.py"):
    """Tones are no speech to Silero, so here any sound counts as speech."""
    monkeypatch.setattr("stt_workflows.cutting.speech_detector._HUM_REMAINDER", 0)
    monkeypatch.setattr(Silero, "probabilities", lambda _, frames: (frames.std(axis=1) > 0.01).astype(np.float32))
    family = runpy.run_path(str(source))["Tones"]
    monkeypatch.setattr("stt_workflows.model.folder.load_plug_in", lambda *_: family)
    manifest = Manifest(
        family="tones", format="pytorch", settings={"words": list(PITCHES)}, source=Source(name="tones", sha256="")
    )
    return family().load_in_library(Model(write_checkpoint(folder), manifest), Placement(folder, CPU, None))


def mishear(model, change):
    """`change(chunk, words, request)` gives the words that the model then writes. Returns the chunks heard."""
    make_decoder = type(model).decoder
    heard = []

    def changed(request, chunks):
        for chunk in chunks:
            heard.append(chunk)
            for segment in filter(None, make_decoder(model, request).feed([chunk])):
                words = tuple(change(chunk, list(segment.words), request))
                if words == segment.words:
                    yield segment
                elif words:
                    text = " ".join(word.text for word in words)
                    yield dataclasses.replace(segment, text=text, words=words, tokens=())

    model.decoder = lambda request: SimpleNamespace(feed=lambda chunks: changed(request, chunks), finish=tuple)
    return heard


def script(model, write):
    """`write(chunk, request)` gives a text and its confidence, which the model spreads over the chunk's speech."""

    def feed(request, chunks):
        for chunk in chunks:
            text, confidence = write(chunk, request)
            edges = np.linspace(chunk.speech.start / RATE, chunk.speech.stop / RATE, len(text.split()) + 1)
            words = tuple(Word(*span, word) for span, word in zip(itertools.pairwise(edges), text.split(), strict=True))
            yield Segment(edges[0], edges[-1], text, confidence, words) if words else None

    model.decoder = lambda request: SimpleNamespace(feed=lambda chunks: feed(request, chunks), finish=tuple)
