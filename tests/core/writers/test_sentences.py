import pytest

from stt_workflows import InputError, Segment, Transcript
from stt_workflows.cutting.span import Span
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.words import HeardWord
from stt_workflows.writers.formats import renderer_for
from stt_workflows.writers.sentences import SentenceWriter


def heard(texts, start_s=0, language="en"):
    return [
        HeardWord(text, Span(start_s + 0.3 * index, start_s + 0.3 * (index + 1)), language=language)
        for index, text in enumerate(texts)
    ]


def spaced(text, start_s=0):
    return heard([f" {word}" for word in text.split()], start_s)


def segments(*batches, **options):
    writer = SentenceWriter(Request.of(options))
    return [segment for words in batches for segment in writer.feed(words)] + writer.finish()


def texts(*batches, **options):
    return [segment.text for segment in segments(*batches, **options)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Yes.", "No.", "Ask Tom?", '"So he said."', "In 1984.", "So do I.", "¿Qué?"],
        ["Mr. Li, Prof. Day and J. R. Hall of the U.S. Navy, etc. and so on.", "It is Smith vs. Jones."],
        ["Am 3. Mai.", "Нет.", "Τι είναι;", "Un été; Paris.", "वह आया।", '"Why?" he asked.'],
    ],
)
def test_a_segment_ends_with_its_sentence(sentences):
    assert texts(spaced(" ".join(sentences))) == sentences


def test_a_sentence_is_whole_wherever_the_audio_was_cut():
    assert texts(spaced("Well, we went to"), spaced("the sea. It was", 1.5), spaced("cold.", 2.6)) == [
        "Well, we went to the sea.",
        "It was cold.",
    ]
    assert texts(heard(["行く", "。", "寒い"], language="ja")) == ["行く。", "寒い"]


def test_a_pause_ends_a_segment_and_a_shorter_one_without_punctuation():
    assert texts(spaced("Well, we went"), spaced("to", 1.8), spaced("the sea", 9)) == ["Well, we went to", "the sea"]
    assert texts(spaced("well we went"), spaced("to", 1.8)) == ["well we went", "to"]
    assert max(each.end - each.start for each in segments(spaced("on and " * 200))) <= 30


@pytest.mark.parametrize(
    ("language", "expected"),
    [("zh-CN", "头发后来长了"), ("zh_Hans", "头发后来长了"), ("zh-TW", "頭髮後來長了"), ("zh", "头发後來长了")],
)
def test_chinese_is_written_in_the_regions_characters(language, expected):
    (segment,) = segments(heard("头发後來长了", language="zh"), language=language, word_times=True)
    assert segment.text == "".join(word.text for word in segment.words) == expected


def test_two_regions_with_different_characters_are_refused():
    with pytest.raises(InputError, match="zh-CN and zh-TW"):
        Request.of({"language": "zh-CN,zh-TW"})


def test_plain_text_comes_in_paragraphs_that_end_with_a_sentence():
    sentence = "This sentence has a pause in it, and then it goes on for a while."
    halves = [Segment(5 * n + offset, 5 * n + offset + 2, text) for n in range(60) for offset, text in
              zip((0, 2.9), (sentence[:32], sentence[33:]), strict=True)]  # fmt: skip
    lines = renderer_for("txt").whole(Transcript("", "en", (*halves, Segment(400, 401, "Later.")), 401)).splitlines()
    assert " ".join(lines) == " ".join([sentence] * 60) + " Later."
    assert all(line.endswith(".") and len(line) < 800 for line in lines)
    assert 5 < len(lines) < 15
    assert lines[-1] == "Later."
