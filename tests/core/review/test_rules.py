"""Each rule of the review, on the toy family. It has no code of its own for any of them."""

import dataclasses
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
import srt

from helpers import RATE, STORED, silence
from stt_workflows.cutting.chunk import whole_chunk
from stt_workflows.cutting.silero.network import Silero
from stt_workflows.hearing.words import text_of, words_of
from stt_workflows.plugin import Request, Segment, Word
from stt_workflows.review.common_words import is_other_than, written_language
from stt_workflows.review.loops import compression_ratio
from stt_workflows.writers.formats import renderer_for
from tones import load_toy, mishear, script, tones

SENTENCES = ["red green", "blue black white red green", "white red"]
SPEECH = np.concatenate([part for text in SENTENCES for part in (tones(text, 0.04), silence(0.6))])
TEXT = " ".join(SENTENCES)
LEAVES_OUT_THE_SECOND = slice(2, 7)
PASSAGES = {
    "Tamil": "நேற்று காலையில் நாங்கள் எல்லோரும் கடற்கரைக்குச் சென்றோம். அங்கே குழந்தைகள் மணலில் வீடுகள் கட்டி விளையாடினார்கள். "
    "மீனவர்கள் படகுகளில் திரும்பி வந்து கொண்டிருந்தார்கள். மாலையில் மழை பெய்யத் தொடங்கியதால் அனைவரும் வீட்டுக்குத் "
    "திரும்பினோம். அம்மா எங்களுக்குச் சூடான தேநீர் கொடுத்தார்கள்.",
    "Thai": "เมื่อวานตอนเช้าพวกเราทุกคนไปเที่ยวทะเลด้วยกัน เด็กหลายคนก่อปราสาททรายอยู่ริมหาด "
    "ชาวประมงกำลังนำเรือกลับเข้าฝั่งพร้อมกับปลาจำนวนมาก พอถึงตอนเย็นฝนก็เริ่มตกหนัก พวกเราจึงรีบเดินทางกลับบ้าน "
    "แม่เตรียมอาหารเย็นและน้ำชาร้อนไว้ให้ทุกคนแล้ว หลังจากนั้นเราก็นั่งคุยกันจนดึกและเข้านอนด้วยความสุข",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    return load_toy(tmp_path, monkeypatch)


def kinds(transcript):
    return [notice.kind for notice in transcript.notices]


@pytest.mark.parametrize("skipped", [slice(0, 2), LEAVES_OUT_THE_SECOND, slice(2, 9), slice(0, 9)])
def test_a_skipped_sentence_is_heard_again_and_put_in_its_place(toy, skipped):
    def skipping(chunk, words, request):
        if len(chunk.samples) == len(SPEECH):
            del words[skipped]
        return words

    mishear(toy, skipping)
    transcript = toy.transcribe(SPEECH)
    assert (transcript.text, transcript.notices) == (TEXT, ())


def test_speech_that_is_heard_whole_is_heard_once(toy):
    heard = mishear(toy, lambda chunk, words, request: words)
    assert toy.transcribe(SPEECH).text == TEXT
    assert len(heard) == 1


def test_speech_that_never_gives_text_gets_a_notice_in_a_file_and_live(toy, caplog):
    mishear(toy, lambda chunk, words, request: [word for word in words if not 1 < word.start < 2.4])
    transcript = toy.transcribe(SPEECH)
    (notice,) = transcript.notices
    assert transcript.text == "red green white red"
    assert (notice.kind, notice.start, notice.end) == (
        "untranscribed",
        pytest.approx(1.1, abs=0.1),
        pytest.approx(2.3, abs=0.1),
    )
    caplog.clear()
    assert [caption.text for caption in toy.listen([SPEECH]) if caption.final] == ["red green", "white red"]
    assert "speech was detected, but the model gave no text" in caplog.text


def test_unsure_text_in_a_short_gap_is_kept_in_the_notice(toy):
    mishear(toy, lambda chunk, words, request: words[:2] + words[7:] if len(words) == 9 else words)
    make_decoder = toy.decoder

    def unsure_of_parts(request):
        decoder = make_decoder(request)
        feed = decoder.feed
        decoder.feed = lambda chunks: [
            dataclasses.replace(each, confidence=0.9 if len(each.words) == 4 else 0.3) for each in feed(chunks)
        ]
        return decoder

    toy.decoder = unsure_of_parts
    assert [(each.kind, each.detail) for each in toy.transcribe(SPEECH).notices] == [("untranscribed", SENTENCES[1])]


def test_the_rest_of_a_long_number_is_no_gap(toy):
    def as_digits(chunk, words, request):
        return [*words[:2], dataclasses.replace(words[2], text="$134"), *words[7:]]

    heard = mishear(toy, as_digits)
    assert (toy.transcribe(SPEECH).notices, len(heard)) == ((), 1)


def test_a_gap_is_heard_without_the_last_sound_of_the_word_before_it(toy):
    def timed_short_and_skipping(chunk, words, request):
        if len(chunk.samples) < len(SPEECH):
            return words
        return [words[0], dataclasses.replace(words[1], end=words[1].start + 0.04), *words[7:]]

    heard = mishear(toy, timed_short_and_skipping)
    assert toy.transcribe(SPEECH).text == TEXT
    assert heard[1].span.start > len(tones(SENTENCES[0], 0.04)) / RATE


def test_a_number_hides_no_sentence_that_is_skipped_after_it(toy):
    samples = np.concatenate([tones("red green", 0), silence(0.2), tones("blue black white red green", 0), silence(1)])

    def skipping_after_digits(chunk, words, request):
        return [words[0], dataclasses.replace(words[1], text="1999")] if chunk.start == 0 else words

    mishear(toy, skipping_after_digits)
    assert toy.transcribe(samples).text == "red 1999 blue black white red green"


def test_a_skipped_word_comes_back_even_if_the_next_word_is_the_same(toy):
    samples = np.concatenate([tones("red green", 0.04), silence(0.7), tones("blue blue", 0)[:6400], silence(0.7)])
    samples = np.concatenate([samples, tones("blue white", 0.04)])
    mishear(toy, lambda chunk, words, request: words[:2] + words[3:] if len(words) == 5 else words)
    assert toy.transcribe(samples).text == "red green blue blue white"


@pytest.mark.parametrize(("confidence", "stays"), [(0.7, "this is what we said"), (0.4, "this")])
def test_a_much_shorter_careful_text_replaces_only_doubtful_text(toy, confidence, stays):
    toy.thresholds = dataclasses.replace(toy.thresholds, careful_confidence=0.8)
    toy.has_careful_search = lambda request: True
    usual = ("this is what we said", confidence)
    script(toy, lambda chunk, request: ("this", 0.6) if request.effort == "careful" else usual)
    assert toy.transcribe(tones("red green blue black white", 0.1)[:-1600]).text == stays


def test_a_lone_word_that_is_only_a_guess_stays_in_its_notice(toy):
    samples = np.concatenate(
        [tones("red green", 0.04), silence(0.7), tones("blue blue", 0), silence(0.7), tones("red")]
    )
    mishear(toy, lambda chunk, words, request: [word for word in words if word.text != "blue" or len(words) == 1])
    make_decoder = toy.decoder

    def unsure(request):
        decoder = make_decoder(request)
        feed = decoder.feed
        decoder.feed = lambda chunks: [dataclasses.replace(each, confidence=0.7, tokens=()) for each in feed(chunks)]
        return decoder

    toy.decoder = unsure
    transcript = toy.transcribe(samples)
    assert transcript.text == "red green red"
    assert [(notice.kind, notice.detail) for notice in transcript.notices] == [("brief_sound", "blue")]


def test_a_retry_that_loops_does_not_replace_sound_text(toy):
    toy.thresholds = dataclasses.replace(toy.thresholds, careful_confidence=0.8)
    toy.has_careful_search = lambda request: True
    loop = "one two " * 30
    script(toy, lambda chunk, request: (loop, 0.99) if request.effort == "careful" else ("this is what we said", 0.78))
    transcript = toy.transcribe(tones("red green blue black white", 0))
    assert (transcript.text, transcript.notices) == ("this is what we said", ())


@pytest.mark.parametrize(("with_prompt", "notices"), [("", []), ("Acme Widgets", ["prompt_leak"])])
def test_only_a_repeated_prompt_is_called_a_leak(toy, with_prompt, notices):
    toy.accept = lambda request: request
    script(toy, lambda chunk, request: (with_prompt if request.prompt else "this is what we said", 0.9))
    transcript = toy.transcribe(tones("red green blue black white", 0), prompt="Acme Widgets")
    assert (transcript.text, kinds(transcript)) == ("this is what we said", notices)


def test_doubtful_speech_without_words_is_noted(toy, monkeypatch):
    monkeypatch.setattr(Silero, "probabilities", lambda _, frames: np.full(len(frames), 0.4, np.float32))
    script(toy, lambda chunk, request: ("", None))
    assert kinds(toy.transcribe(tones(TEXT))) == ["not_speech"]


def test_a_family_without_word_times_repeats_no_caption(toy):
    make_decoder = toy.decoder

    def untimed(request):
        decoder = make_decoder(request)
        feed = decoder.feed
        decoder.feed = lambda chunks: [
            Segment(chunk.span.start, chunk.span.end, segment.text)
            for chunk in chunks
            for segment in filter(None, feed([chunk]))
        ]
        return decoder

    toy.decoder = untimed
    assert [caption.text for caption in toy.listen([SPEECH]) if caption.final] == SENTENCES


@pytest.mark.parametrize(
    ("text", "timed"),
    [("Hello, world. How are you?", "hello world how are you"), ("我用 Python 写的。", "我 用 Python 写 的。")],
)
def test_a_familys_text_keeps_its_spaces_and_punctuation(text, timed):
    words = tuple(Word(index, index + 1, word) for index, word in enumerate(timed.split()))
    assert text_of(words_of(Segment(0, 5, text, words=words), whole_chunk(silence(5)), Request())) == text


def test_a_sentence_that_is_given_no_time_is_kept(toy):
    def with_an_instant(chunk, words, request):
        last = dataclasses.replace(words[-1], text="end.")
        return [*words[:-1], last, Word(chunk.span.end, chunk.span.end, "Да.")]

    mishear(toy, with_an_instant)
    assert toy.transcribe(tones("red green blue", 0), language="en").text == "red green end. Да."


def test_a_word_that_a_gaps_neighbour_has_is_not_doubled(toy):
    running = tones(TEXT, pause_s=0)

    def skipping_then_echoing(chunk, words, request):
        if len(chunk.samples) == len(running):
            return words[:2] + words[7:]
        whole_words = [word for word in words if word.text in SENTENCES[1].split() and word.start > 0.39]
        return [dataclasses.replace(whole_words[0], text="green", end=whole_words[0].start), *whole_words[:5]]

    mishear(toy, skipping_then_echoing)
    assert toy.transcribe(running).text == TEXT


def test_a_word_of_the_last_caption_that_is_timed_late_is_not_repeated(toy):
    def late(chunk, words, request):
        own_start = chunk.kept.start / RATE
        context = [word for word in words if word.end <= own_start]
        if len(context) < 2:
            return words
        moved = dataclasses.replace(context[-1], start=own_start, end=own_start + 0.1)
        return [*context[:-1], moved, *words[len(context) :]]

    mishear(toy, late)
    assert [caption.text for caption in toy.listen([SPEECH]) if caption.final] == SENTENCES


@pytest.mark.parametrize("phrase", [slice(3, 4), slice(2, 7)], ids=["a word", "a sentence"])
def test_repeats_that_there_was_no_time_for_are_taken_out_and_flagged(toy, phrase):
    def looping(chunk, words, request):
        moment = words[phrase][-1].end
        copy = [dataclasses.replace(word, start=moment, end=moment) for word in words[phrase]]
        return words[: phrase.stop] + copy * (20 // len(copy)) + words[phrase.stop :]

    mishear(toy, looping)
    transcript = toy.transcribe(SPEECH)
    assert (transcript.text, set(kinds(transcript))) == (TEXT, {"loop"})


def test_what_was_really_said_several_times_stays(toy):
    text = "red red red red red red blue blue"
    transcript = toy.transcribe(tones(text))
    assert (transcript.text, transcript.notices) == (text, ())


@pytest.mark.parametrize("text", PASSAGES.values(), ids=PASSAGES)
def test_a_script_of_three_bytes_a_letter_seems_a_loop_only_if_it_repeats(text):
    assert len(text.encode()) / len(zlib.compress(text.encode())) > 2.4  # where the usual test goes wrong
    assert compression_ratio(text) < 2.4 < compression_ratio(text[:30] * 9)


@pytest.mark.parametrize(("probability", "confidence", "text"), [(0.6, 0.5, ""), (0.6, 0.9, "yeah"), (1, 0.5, "yeah")])
def test_unsure_text_over_faint_and_even_sound_is_dropped(toy, monkeypatch, probability, confidence, text):
    monkeypatch.setattr(Silero, "probabilities", lambda _, frames: np.full(len(frames), probability, np.float32))
    script(toy, lambda chunk, request: ("yeah", confidence))
    noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
    transcript = toy.transcribe(noise)
    assert (transcript.text, kinds(transcript)) == (text, [] if text else ["invented"])
    assert "".join(caption.text for caption in toy.listen([noise]) if caption.final) == text


def test_one_clear_voice_is_kept_however_unsure_the_model_is(toy):
    toy.no_speech_probability = lambda chunk: 0.9
    script(toy, lambda chunk, request: ("see the sheep", 0.4))
    assert toy.transcribe(tones("red green blue black", pause_s=0.15)[:-2400]).text == "see the sheep"


FRENCH = "Nous ne sommes pas dans la rue."
DRIFTED = "For that test we have the phone and the line."


@pytest.mark.parametrize(
    ("alone", "expected", "notices"), [(FRENCH, FRENCH, []), (DRIFTED, DRIFTED, ["other_language"])]
)
def test_a_sentence_in_the_wrong_language_is_heard_alone_and_never_given_the_wrong_label(toy, alone, expected, notices):
    samples = tones("red green blue black white " * 3, pause_s=0)
    script(toy, lambda chunk, request: (alone, 0.95) if chunk.start else (f"{FRENCH} {DRIFTED}", 0.9))
    transcript = toy.transcribe(samples, language="fr")
    assert (transcript.text, kinds(transcript)) == (f"{FRENCH} {expected}", notices)
    assert [segment.language for segment in transcript.segments] == ["fr", "en" if notices else "fr"]


def test_a_drifted_sentence_and_the_speech_that_it_left_out_give_each_word_once(toy):
    text = "red green blue black white green red black blue white red blue green white black red"
    samples = np.concatenate([tones("red", pause_s=0.6), tones(text, pause_s=0)])
    drifted = [Word(0.8 + index * 0.2, 1 + index * 0.2, word) for index, word in enumerate(DRIFTED.split())]
    decoder = toy.decoder(Request())
    heard = []

    def feed(chunks):
        heard.extend(chunks)
        if len(heard) == 1:
            return [Segment(0, drifted[-1].end, f"Oui. {DRIFTED}", 0.7, (Word(0, 0.2, "Oui."), *drifted))]
        return [dataclasses.replace(segment, confidence=0.95) for segment in decoder.feed(chunks)]

    toy.decoder = lambda request: SimpleNamespace(feed=feed, finish=tuple)
    assert toy.transcribe(samples, language="fr").text == f"Oui. {text}"


@pytest.mark.parametrize("language", [None, "de"])
def test_unsure_gibberish_is_named_as_a_language_that_the_model_may_not_know(toy, language):
    script(toy, lambda chunk, request: ("Utilia jinko surra hobosorio hayishimas.", 0.4))
    transcript = toy.transcribe(tones("red green blue black white " * 2, pause_s=0), language=language)
    assert (transcript.language, kinds(transcript)) == (None, ["unknown_language"])


@pytest.mark.parametrize(
    ("text", "language", "is_other"),
    [
        ("Für die Aussicht sollten Sie die Insel verlassen.", "ru", True),
        ("Für die Aussicht sollten Sie die Insel verlassen und mit der Fähre fahren.", "en", True),
        ("Wir sehen heute The Lord of the Rings, und das ist nicht neu.", "de", False),
        ("Откройте Windows и нажмите Enter.", "ru", False),
        ("No, as long as we do.", "en", False),
        ("Okay.", "fr", False),
        ("1, 2, 3.", "ru", False),
        ("This is the end of it.", "xx", False),
    ],
)
def test_only_plain_evidence_contradicts_a_language(text, language, is_other):
    assert is_other_than(text, language) == is_other
    assert written_language("Okay, yes.") is None


@pytest.mark.parametrize("source", ["today's", "0.1.0"])
def test_the_toy_gets_subtitles_and_live_captions(tmp_path, monkeypatch, source):
    more = [STORED / "0.1.0/plug-in/tones_family.py"] if source == "0.1.0" else []
    toy = load_toy(tmp_path, monkeypatch, *more)
    samples = np.concatenate([SPEECH, silence(9), SPEECH])
    cues = list(srt.parse(renderer_for("srt").whole(toy.transcribe(samples, timestamps=True))))
    assert " ".join(cue.content for cue in cues).split() == TEXT.split() * 2
    second_start_s = len(SPEECH) / RATE + 9
    assert min(abs(cue.start.total_seconds() - second_start_s) for cue in cues) < 0.1
    assert [caption.text for caption in toy.listen([samples]) if caption.final] == SENTENCES * 2
