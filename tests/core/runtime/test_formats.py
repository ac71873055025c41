import html
import io

import srt
import webvtt
from hypothesis import example, given
from hypothesis import strategies as st

from stt_workflows import Segment, Transcript, Word
from stt_workflows.runtime.formats import Renderer

AWKWARD = st.lists(
    st.sampled_from(["-->", "\n\n", "<script>", "&", "1", "00:00:01,000", " ", "天气", "word", "NOTE", "{\\an8}"]),
    min_size=1,
    max_size=40,
)


def rendered(form, *segments):
    return Renderer(form).whole(Transcript("", "en", segments, 0))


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
