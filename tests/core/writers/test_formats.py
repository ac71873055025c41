import html
import io

import pytest
import regex
import srt
import webvtt
from hypothesis import example, given
from hypothesis import strategies as st

from stt_workflows import Notice, Segment, Transcript, Word
from stt_workflows.writers.formats import renderer_for
from stt_workflows.writers.line_breaks import display_width

AWKWARD = st.lists(
    st.sampled_from(["-->", "\n\n", "<script>", "&", "1", "00:00:01,000", " ", "天气", "word", "NOTE", "{\\an8}"]),
    min_size=1,
    max_size=40,
)


def rendered(form, *segments):
    return renderer_for(form).whole(Transcript("", "en", segments, 0))


def letters(text):
    return "".join(text.replace("\u2060", "").split())


@given(AWKWARD.map("".join))
@example("1\n00:00:01,000 --> 00:00:02,000\n\n<b>x")
def test_independent_parsers_read_back_whatever_the_text_holds(text):
    segments = [Segment(1, 9, text), Segment(10, 11, "end")]
    assert letters("".join(cue.content for cue in srt.parse(rendered("srt", *segments)))) == letters(text) + "end"
    cues = webvtt.from_buffer(io.StringIO(rendered("vtt", *segments)))
    assert letters(html.unescape("".join(cue.text for cue in cues))) == letters(text) + "end"


def test_cues_have_a_readable_length_and_keep_time_past_an_hour():
    cues = list(srt.parse(rendered("srt", Segment(3660, 3685, "the quick brown fox, jumps over it " * 9))))
    assert (cues[0].start.total_seconds(), cues[-1].end.total_seconds()) == (3660, 3685)
    for cue in cues:
        lines = cue.content.splitlines()
        assert len(lines) <= 2
        assert max(map(len, lines)) <= 42
        assert (cue.end - cue.start).total_seconds() <= 7


def test_no_speech_is_still_a_valid_file():
    assert rendered("vtt") == "WEBVTT\n\n"


def test_word_times_add_no_spaces_to_chinese():
    words = tuple(Word(index, index + 1, text) for index, text in enumerate(["我", "用", "iPhone", "打", "电话"]))
    (cue,) = srt.parse(rendered("srt", Segment(0, 5, "我用 iPhone 打电话", words=words)))
    assert cue.content == "我用 iPhone 打电话"


@pytest.mark.parametrize("by_letter", [False, True], ids=["no word times", "a word for each letter"])
def test_thai_breaks_inside_no_syllable_and_its_marks_take_no_column(by_letter):
    text = "เมื่อวานนี้ผู้ใหญ่บ้านได้ไปซื้อน้ำแข็งที่ตลาดแล้วก็เดินกลับ" * 4
    words = tuple(Word(index / 20, (index + 1) / 20, each) for index, each in enumerate(text)) * by_letter
    cues = srt.parse(rendered("srt", Segment(0, len(text) / 20, text, words=words)))
    lines = [line for cue in cues for line in cue.content.splitlines()]
    assert "".join(lines) == text
    assert not any(regex.search(r"^[\p{M}ะาำ]|[เแโใไ]$", line) for line in lines)
    assert display_width("ผู้ใหญ่") == 4
    assert max(map(display_width, lines)) <= 42


def test_a_warning_in_webvtt_is_a_note_that_no_player_shows():
    notices = (Notice(2, 4, "invented", "a --> b\n\nc"), Notice(4, 9, "not_speech"))
    text = renderer_for("vtt").whole(Transcript("", "en", (Segment(0, 1, "said"),), 9, notices))
    assert [cue.text for cue in webvtt.from_buffer(io.StringIO(text))] == ["said"]
    assert text.count("NOTE") == text.count("NOTE 2.0 to 4.0 s: text was dropped") == 1
    assert text.count("\n\n") == 3


def cues_of(*segments):
    return [
        (cue.start.total_seconds(), cue.end.total_seconds(), cue.content)
        for cue in srt.parse(rendered("srt", *segments))
    ]


def test_a_brief_cue_stays_on_screen_in_a_pause_or_joins_the_next():
    cues = cues_of(
        Segment(1, 1.1, "Yeah."), Segment(5, 5.2, "No."), Segment(5.3, 7, "Not that one."), Segment(9, 12, "Go.")
    )
    assert cues == [(1, 2, "Yeah."), (5, 7, "No. Not that one."), (9, 12, "Go.")]


def test_two_speakers_never_share_a_cue():
    cues = cues_of(Segment(1, 1.1, "Yes.", channel=0), Segment(1.2, 3, "Good.", channel=1))
    assert [text for _, _, text in cues] == ["Channel 1: Yes.", "Channel 2: Good."]


def test_a_speakers_label_counts_in_the_width_of_a_cue():
    text = "We should really have a look at the numbers before the meeting on Thursday."
    for cue in srt.parse(rendered("srt", Segment(0, 5, text, channel=0))):
        assert len(cue.content.splitlines()) <= 2


def test_no_cue_ends_with_an_abbreviation():
    text = "The court has at last come to a decision in Smith vs. Jones and everyone was glad of it"
    assert not any(cue.endswith("vs.") for _, _, cue in cues_of(Segment(0, 6, text)))


def test_japanese_breaks_between_words():
    words = ["コンピューター", "プログラミング", "図書館", "勉強", "インターネット", "しています"]
    text = "私は毎日コンピューターのプログラミングを図書館で勉強しながらインターネットで仕事をしています" * 3
    lines = [line for _, _, cue in cues_of(Segment(0, 25, text)) for line in cue.splitlines()]
    assert "".join(lines) == text
    assert [sum(line.count(word) for line in lines) for word in words] == [3] * len(words)
