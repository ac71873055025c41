"""whisper-tiny on music, quiet speakers, skipped sentences, prompts, keywords and two languages."""

import dataclasses
import html
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
import srt
import webvtt

import stt_workflows
from helpers import RATE, silence, wer
from sounds import at_level, hum, knocks, said, spoken, tune
from stt_families.whisper.search.beam_search import BeamSearch
from stt_families.whisper.search.keywords import KeywordTrie, Match
from stt_workflows import InputError
from stt_workflows.audio.reading import read_audio


@pytest.fixture
def model(cpu_package):
    return stt_workflows.load(cpu_package)


def spy_on(model, monkeypatch, change=lambda chunk, options, hypothesis: hypothesis):
    """Returns the list that gets the seconds and the beams of each search."""
    generate, searches = model.generate, []

    def changed(chunks, options):
        searches.extend((chunk.duration_s, options.beams) for chunk in chunks)
        return (change(chunk, options, each) for chunk, each in zip(chunks, generate(chunks, options), strict=True))

    monkeypatch.setattr(model, "generate", changed)
    return searches


@pytest.mark.parametrize("sound", [tune, knocks])
def test_music_and_knocks_give_no_text_cost_less_than_speech_and_are_marked(model, monkeypatch, sound):
    searches = spy_on(model, monkeypatch)
    transcript = model.transcribe(sound(45))
    assert transcript.text == ""
    assert sum(seconds for seconds, _ in searches) < 45
    assert sum(notice.end - notice.start for notice in transcript.notices) > 40


def test_words_lie_neither_in_music_nor_in_a_pause(static_model, clips):
    first, second, third = (spoken([clips[index]], 0) for index in (1, 4, 15))
    parts = [tune(6), first, tune(5), second, silence(1.5), third]
    edges = np.cumsum([len(part) for part in parts]).reshape(3, 2) / RATE
    transcript = static_model.transcribe(np.concatenate(parts), word_times=True, timestamps=True)
    assert wer(said(clips[index] for index in (1, 4, 15)), transcript.text) < 0.1
    for word in (word for segment in transcript.segments for word in segment.words):
        assert any(start - 0.1 <= word.start < word.end <= end + 0.1 for start, end in edges), word


def test_a_speaker_30_db_quieter_is_heard(model, clips):
    turns = [clips[index] for index in (0, 8, 5, 13, 10, 18)]
    samples = np.concatenate([spoken([each]) * (0.063 if index % 2 else 2) for index, each in enumerate(turns)])
    assert wer(said(turns), model.transcribe(samples).text) < 0.1


def test_quiet_speech_under_loud_hum_is_heard(model, clips):
    speech = spoken([clips[8]]) / 5
    assert wer(clips[8].reference, model.transcribe(speech + hum(len(speech))).text) < 0.3


@pytest.mark.parametrize("timestamps", [False, True])
def test_a_sentence_said_three_times_stays_three_times(model, clips, timestamps):
    turns = [clips[0], *[clips[8]] * 3, clips[1]]
    transcript = model.transcribe(spoken(turns), timestamps=timestamps)
    assert transcript.text.count("large room") == 3
    assert wer(said(turns), transcript.text) < 0.1


def test_what_follows_an_early_end_is_decoded(model, clips, monkeypatch):
    turns, samples = [clips[8], clips[13], clips[18]], spoken([clips[8], clips[13], clips[18]])

    def stopping_early(chunk, options, hypothesis):
        if len(chunk.samples) < len(samples):
            return hypothesis
        count = 1 + [model.vocabulary.text([token]) for token in hypothesis.tokens].index(".")
        attention = dataclasses.replace(hypothesis.attention, queries=hypothesis.attention.queries[:, : count + 2])
        return dataclasses.replace(hypothesis, tokens=hypothesis.tokens[:count], attention=attention)

    searches = spy_on(model, monkeypatch, stopping_early)
    assert wer(said(turns), model.transcribe(samples, language="en").text) < 0.1
    assert len(searches) == 2


def test_a_cut_just_past_the_window_costs_next_to_nothing(model, clips):
    turns = clips[:6]
    whole, cut = (model.transcribe(np.pad(spoken(turns), (0, RATE * 9))[: round(s * RATE)]) for s in (30, 30.1))
    assert wer(said(turns), cut.text) <= wer(said(turns), whole.text) + 0.03 < 0.15


def test_beams_are_spent_on_an_unsure_segment_only(model, clips, monkeypatch):
    searches, speech = spy_on(model, monkeypatch), spoken([clips[13]])
    model.transcribe(speech)
    assert [beams for _, beams in searches] == [1]
    noisy = speech + at_level(np.random.default_rng(0).normal(size=len(speech)), 0.06)
    model.transcribe(noisy, language="en")
    model.transcribe(noisy, language="en", beams=1)
    assert [beams for _, beams in searches[1:]] == [1, 4, 1]


def test_a_leaked_prompt_is_caught(model, clips, monkeypatch):
    prompt = "Grignard, Knob Noster, Castelli, Barnstaple"

    def leaking(chunk, options, hypothesis):
        tokens = tuple(model.vocabulary.tokens(prompt))
        leaked = dataclasses.replace(hypothesis, tokens=tokens, logprobs=(-0.1,) * (len(tokens) + 1), attention=None)
        return leaked if len(options.prompt) > 4 else hypothesis

    spy_on(model, monkeypatch, leaking)
    transcript = model.transcribe(clips[1].audio, prompt=prompt)
    assert wer(clips[1].reference, transcript.text) == 0
    assert [(each.kind, each.detail) for each in transcript.notices] == [("prompt_leak", prompt)]


def test_an_overlong_prompt_with_beams_and_word_times_loses_no_sentence(static_model, clips):
    turns = [clips[8], clips[13], clips[18]]
    transcript = static_model.transcribe(spoken(turns), prompt=clips[-1].reference, beams=3, word_times=True)
    assert wer(said(turns), transcript.text) < 0.1


def test_keywords_are_written_where_they_are_said_and_nowhere_else(static_model, clips):
    keywords = ["Grignard", "Knob Noster", *(f"Castelli {number}" for number in range(500))]
    assert "rye bread" not in static_model.transcribe(clips[0].audio).text.lower()
    for term in ("rye bread", "RYE BREAD"):
        assert "rye bread" in static_model.transcribe(clips[0].audio, keywords=[*keywords, term]).text.lower()
    for each in clips[1:5]:
        assert static_model.transcribe(each.audio, keywords=keywords).text == static_model.transcribe(each.audio).text
    assert static_model.transcribe(knocks(5), keywords=keywords).text == ""


@pytest.mark.parametrize("logprob", [-0.01, -1, -6])
def test_writing_a_keyword_again_is_never_a_gain_however_easy_the_model_finds_it(model, logprob):
    trie, score = KeywordTrie(["Dmitri"], model.vocabulary), 0
    match, tokens = Match(trie.root), model.vocabulary.tokens(" ".join(["Dmitri"] * 7))
    for token in tokens:
        match, bonus = trie.step(match, token, logprob)
        score += logprob + bonus
    assert len(tokens) * logprob < score < 0


def test_an_opening_jingle_does_not_set_the_language_and_a_list_limits_it(model, clips):
    samples = np.concatenate([knocks(3), silence(3), tune(12), spoken(clips[:2])])
    assert {segment.language for segment in model.transcribe(samples).segments} == {"en"}
    assert model.transcribe(clips[0].audio, language=["de", "en"]).language == "en"
    assert model.transcribe(clips[0].audio, language="de,fr").language in ("de", "fr")
    with pytest.raises(InputError, match='no language "xx"'):
        model.transcribe(samples, language="en,xx")


@pytest.mark.parametrize("pause_s", [0.6, 3])
def test_each_segment_has_its_own_language(model, clips, shared, pause_s):
    folder = shared / "speech/multilingual"
    rows = map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines())
    german = [at_level(read_audio(folder / row["audio_filepath"])) for row in rows if row["language"] == "de"]
    parts = [spoken(clips[:3], 0.2), german[0], spoken([clips[5]], 0), german[1]]
    starts = np.cumsum([0, *(len(part) / RATE + pause_s for part in parts)])
    transcript = model.transcribe(np.concatenate([np.pad(part, (0, round(pause_s * RATE))) for part in parts]))
    heard = {(int(starts.searchsorted((each.start + each.end) / 2)), each.language) for each in transcript.segments}
    assert heard == {(1, "en"), (2, "de"), (3, "en"), (4, "de")}


class TornAtTheEnd:
    """A search whose model is fairly sure of a sentence, then nearly as ready to start again, and sure of a copy."""

    sentence, end_token, max_new_tokens = tuple(range(1, 9)), 0, 30
    prompt = SimpleNamespace(queries=np.zeros((8, 1)))
    network = SimpleNamespace(likeliest=lambda logits: (logits.argmax(), logits.max()))

    def __init__(self):
        self.state = SimpleNamespace(keep=lambda rows: None, advance=lambda tokens: self.prompt)

    def logits(self, steps, beams, boosted):
        return np.log([self._probabilities(tuple(tokens)) for tokens in beams])

    def _probabilities(self, tokens):
        twice, count = (*self.sentence * 2, self.end_token), len(tokens)
        likely = {}
        if tokens == self.sentence:
            likely = {self.end_token: 0.54, twice[count]: 0.45}
        elif tokens == twice[:count]:
            likely = {twice[count]: 0.7 if count < len(self.sentence) else 0.999}
        found = np.full(100, (1 - sum(likely.values())) / 100)
        found[self.end_token] = 1e-9
        found[list(likely)] = list(likely.values())
        return found

    def loops(self, tokens):
        return False

    def hypothesis(self, row, tokens, logprobs, queries):
        return tokens[:-1]


@pytest.mark.parametrize(("is_pruned", "times"), [(False, 2), (True, 1)])
def test_a_pruned_search_does_not_say_a_sentence_twice_as_a_plain_one_would(is_pruned, times):
    options = SimpleNamespace(beams=3, keywords=None, is_pruned=is_pruned)
    assert BeamSearch(TornAtTheEnd(), options).best() == TornAtTheEnd.sentence * times


def test_every_format_has_the_same_words(cli, cpu_package, clips):
    def output(form):
        return cli("transcribe", cpu_package, clips[-1].audio, "--language", "en", "--format", form).out

    words = output("txt").split()
    assert json.loads(output("json"))["text"].split() == words
    assert " ".join(cue.content for cue in srt.parse(output("srt"))).split() == words
    assert html.unescape(" ".join(cue.text for cue in webvtt.from_buffer(io.StringIO(output("vtt"))))).split() == words


def test_a_doubtful_language_loses_to_one_whose_text_is_surer(model, clips):
    in_doubt = {"de": 0.5, "en": 0.4}
    model.language_probabilities = lambda chunk, codes, phrase=None: np.array([in_doubt.get(c, 0) for c in codes])
    transcript = model.transcribe(clips[1].audio)
    assert (transcript.language, wer(clips[1].reference, transcript.text)) == ("en", 0)


def test_a_careful_search_that_ends_early_does_not_replace_the_text(model, clips, monkeypatch):
    def ending_early(chunk, options, hypothesis):
        return dataclasses.replace(hypothesis, tokens=hypothesis.tokens[:1]) if options.beams > 1 else hypothesis

    model.thresholds = dataclasses.replace(model.thresholds, careful_confidence=1)
    searches = spy_on(model, monkeypatch, ending_early)
    assert wer(clips[1].reference, model.transcribe(clips[1].audio, language="en").text) == 0
    assert [beams for _, beams in searches] == [1, 4]
