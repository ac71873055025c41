"""Groups segments into paragraphs, for plain text."""

from stt_workflows.transcript.records import Segment
from stt_workflows.transcript.text import ends_sentence, is_unspaced
from stt_workflows.writers.line_breaks import display_width

_FINAL_MARKS = "\u3002\uff01\uff1f\uff0c,.!?"
_MOST_COLUMNS = 1200  # text without punctuation must break somewhere


class ParagraphWriter:
    def __init__(self) -> None:
        self._last: Segment | None = None
        self._text = ""

    def feed(self, segment: Segment) -> list[str]:
        """Returns the paragraph that this segment has ended, if any."""
        ended = self.finish() if self._opens_paragraph(segment) else []
        text = " ".join(segment.text.split())
        if not self._text:
            self._text = speaker_label(segment) + text
        elif is_unspaced(text[:1]) and is_unspaced(self._text.rstrip(_FINAL_MARKS)[-1:]):
            self._text += text
        else:
            self._text += f" {text}"
        self._last = segment
        return ended

    def finish(self) -> list[str]:
        text = self._text
        self._text = ""
        return [text] if text else []

    def _opens_paragraph(self, segment: Segment) -> bool:
        last = self._last
        if last is None:
            return False
        if speaker_label(segment) != speaker_label(last):
            return True
        columns = display_width(self._text)
        is_punctuated = any(ends_sentence(word) for word in self._text.split())
        if is_punctuated and not ends_sentence(last.text.split()[-1]):
            return columns > _MOST_COLUMNS
        return segment.start - last.end >= _ending_pause_s(columns)


def _ending_pause_s(columns: int) -> float:
    """The longer a paragraph has grown, the shorter the pause after a sentence that ends it."""
    if columns < 200:
        return 4.0
    if columns < 400:
        return 1.5
    if columns < 700:
        return 0.7
    return 0.0


def speaker_label(segment: Segment) -> str:
    if segment.speaker:
        return f"Speaker {segment.speaker}: "
    return "" if segment.channel is None else f"Channel {segment.channel + 1}: "
