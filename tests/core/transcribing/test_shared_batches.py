"""Short recordings are heard together, and each gets the words that it gets alone."""

import asyncio
import io
import json
import shutil

import pytest

import stt_workflows
from helpers import RATE, build
from stt_workflows.audio.reading import read_audio
from stt_workflows.cli.main import main
from stt_workflows.serve.service import Limits, RefusalError, Service
from stt_workflows.transcribing import scheduler


@pytest.fixture
def batch_sizes(monkeypatch):
    sizes = []
    hear = scheduler.hear

    def counted(model, chunks, request):
        sizes.append(len(chunks))
        return hear(model, chunks, request)

    monkeypatch.setattr(scheduler, "hear", counted)
    return sizes


def test_a_folder_with_no_language_given_and_a_broken_file(cpu_package, clips, tmp_path, batch_sizes, capsys):
    chosen = [*clips[:9], clips[-1], *clips[9:12]]
    for number, clip in enumerate(chosen):
        shutil.copy(clip.audio, tmp_path / f"{number:02}.opus")
    (tmp_path / "02-broken.opus").write_bytes(b"no audio")
    assert main(["transcribe", str(cpu_package), str(tmp_path), "--format", "json", "--word-times"]) == 2
    assert batch_sizes[0] == 4
    printed = capsys.readouterr()
    assert printed.err.count("02-broken.opus") == 1

    model = stt_workflows.load(cpu_package)
    for clip, line in zip(chosen, printed.out.splitlines(), strict=True):
        alone = model.transcribe(clip.audio, word_times=True)
        words = [(word["start"], word["text"]) for each in json.loads(line)["segments"] for word in each["words"]]
        assert words == [(word.start, word.text) for each in alone.segments for word in each.words]


def test_callers_of_the_server_share_a_batch_and_one_fails_alone(cpu_package, clips, batch_sizes):
    model = stt_workflows.load(cpu_package)
    expected = [model.transcribe(clip.audio).text for clip in clips[:4]]
    batch_sizes.clear()

    def refused():
        raise RefusalError(413, "too long")
        yield

    async def all_at_once():
        service = Service(model, "model", Limits(10, 10, 10), None)
        works = [await service.start(io.BytesIO(clip.audio.read_bytes()), {}) for clip in clips[:5]]
        works[4].transcription._blocks = refused()
        return await asyncio.gather(*(service.finish(work, None) for work in works), return_exceptions=True)

    *transcripts, failure = asyncio.run(all_at_once())
    assert [each.text for each in transcripts] == expected
    assert failure.status == 413
    assert max(batch_sizes) > 1


@pytest.mark.parametrize("checkpoint", ["random_whisper", "random_parakeet"])
def test_a_search_that_runs_on_stops_where_it_would_alone(checkpoint, request, clips, tmp_path, batch_sizes):
    """A random model never ends its text, so every clip meets the limit that its own length sets."""
    int8 = {"type": "OpenVINOQuantization", "activations": False}
    build(tmp_path, request.getfixturevalue(checkpoint), "OnnxConversion", "OpenVINOConversion", int8)
    model = stt_workflows.load(tmp_path / "out/model")
    model.batch_size = 4
    audio = [read_audio(clip.audio)[: round(seconds * RATE)] for clip, seconds in zip(clips, (0.7, 2, 1), strict=False)]
    expected = [model.transcribe(samples, language="en") for samples in audio]
    batch_sizes.clear()
    first, *others = (model.stream(samples, language="en") for samples in audio)
    first.step(others)
    assert batch_sizes == [3]
    assert [each.finish() for each in (first, *others)] == expected


def test_a_recording_that_makes_the_model_fail_takes_no_other_with_it(cpu_package, clips, monkeypatch):
    model = stt_workflows.load(cpu_package)
    audio = [read_audio(clip.audio) for clip in clips[:3]]
    expected = [model.transcribe(samples).text for samples in audio]
    hear = scheduler.hear

    def failing(model, chunks, request):
        if any(len(chunk.samples) == len(audio[1]) for chunk in chunks):
            raise FloatingPointError("NaN")
        return hear(model, chunks, request)

    monkeypatch.setattr(scheduler, "hear", failing)
    first, bad, last = (model.stream(samples) for samples in audio)
    first.step([bad, last])
    with pytest.raises(stt_workflows.WorkError, match="NaN"):
        bad.step([last])
    last.step([bad])
    assert [first.finish().text, last.finish().text] == [expected[0], expected[2]]
