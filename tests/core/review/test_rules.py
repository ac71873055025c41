"""Each rule of the review, on the toy family. It has no code of its own for any of them."""

import dataclasses
import zlib

import numpy as np
import pytest
import srt

from helpers import RATE, STORED, silence
from stt_workflows.cutting.silero.network import Silero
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
