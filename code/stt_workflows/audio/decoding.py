"""From a file's packets to mono samples that keep its time, through damage, gaps and changes of format."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from stt_workflows.audio.downmix import downmixed
from stt_workflows.audio.limits import MOST_HOURS, check_form
from stt_workflows.audio.media_file import REMEDY, MediaFile
from stt_workflows.audio.samples import RATE, STILL_READING, Samples
from stt_workflows.errors import InputError
from stt_workflows.transcript.notices import Notice, Notices

if TYPE_CHECKING:
    from av import AudioFrame

# Beyond jitter, a jump in the timestamps is a gap that subtitles must follow. Beyond an hour it is itself damage.
_SHORTEST_GAP_S = 0.2
_LONGEST_GAP_S = 3600.0
_MOST_GAP_FOR_A_SECOND = 100  # of sound, after the first hour of gaps: a few bytes must not make days of silence
_PACKETS_IN_A_STEP = 5000
_MOST_IN_HEADERS = 16_384  # bytes, of a file that holds no sound
_LONGEST_FRAME_S = 2  # a longer one is resampled in parts
_SEEK_LEAD_S = 1.0  # lossy decoders need a run-up
_ONE_DAMAGE_S = 1.0  # faults this close together are one stretch
_TIMED_BY_SIZE = ("mp3", "ac3", "eac3")  # no timestamps, and the parser hands on all that it cannot read


class Decoding:
    def __init__(self, media: MediaFile, channel: int | None, notices: Notices) -> None:
        self._media = media
        self._notices = notices
        self._resampler = _Resampler(channel)
        self._position_s = 0.0
        self._damage: Notice | None = None
        self._opens_with_failures = False
        self._places: tuple[int, int] | None = None  # in the file, of the first and last packets that gave sound

    def blocks(self, offset_s: float) -> Iterator[Samples]:
        to_skip = None
        try:
            for start_s, block in self._timed_blocks(max(0, offset_s - _SEEK_LEAD_S)):
                if block is STILL_READING:
                    yield block
                    continue
                if self._position_s > 3600 * MOST_HOURS:
                    raise InputError(f"{self._media.name}: it is over the limit of {MOST_HOURS} hours. Split it.")
                to_skip = max(0, round((offset_s - start_s) * RATE)) if to_skip is None else to_skip
                yield block[to_skip:]
                to_skip = max(0, to_skip - len(block))
        finally:
            self._report_damage()
        if to_skip or (to_skip is None and offset_s):
            raise InputError(
                f"{self._media.name}: it ends before the offset of {offset_s} s. Give seconds, or no offset for a "
                "cut clip."
            )
        self._check_length(is_from_the_start=not offset_s)

    def _timed_blocks(self, from_s: float) -> Iterator[tuple[float, Samples]]:
        """Each with the time at which the first one starts."""
        origin_s = (self._media.container.start_time or 0) / 1e6
        if from_s:
            self._media.container.seek(round((origin_s + from_s) * 1e6))
        start_s = None if from_s else 0.0
        has_sound = False
        fillable_s = _LONGEST_GAP_S
        for frame, lost_s in self._frames(after_seek=bool(from_s)):
            if frame is None:
                yield 0, STILL_READING
                continue
            check_form(self._media.name, frame.sample_rate, frame.layout.nb_channels)
            jump_s = 0.0 if frame.time is None else frame.time - origin_s - self._position_s
            gap_s = max(jump_s, lost_s)
            if start_s is None:
                start_s = jump_s
                self._position_s = jump_s
            elif _SHORTEST_GAP_S < gap_s < min(_LONGEST_GAP_S, fillable_s):
                if has_sound or self._opens_with_failures:  # a video's sound may start after its picture
                    self._note_damage(gap_s)
                self._position_s += gap_s
                fillable_s -= gap_s
                yield from ((start_s, block) for block in self._resampler.silence(gap_s))
            length_s = frame.samples / frame.sample_rate
            self._position_s += length_s
            fillable_s += _MOST_GAP_FOR_A_SECOND * length_s
            has_sound = True
            yield from ((start_s, block) for block in self._resampler.convert(frame))
        yield from ((start_s or 0, block) for block in self._resampler.flush())

    def _frames(self, after_seek: bool) -> Iterator[tuple["AudioFrame | None", float]]:
        """Each with the time that was lost before it, where no timestamp tells that. None lets others go on."""
        import av

        media = self._media
        failures = 0
        lost_bytes = 0
        has_sound = False
        for count, packet in enumerate(media.packets(), 1):
            if count % _PACKETS_IN_A_STEP == 0:
                yield None, 0
            try:
                frames = None if packet is None else packet.decode()
            except av.FFmpegError:
                frames = None
            if frames is None:
                failures = failures + 1
                lost_bytes = lost_bytes + (packet.size if packet else 0)
            if frames and packet and packet.pos is not None:
                self._places = (self._places[0] if self._places else packet.pos, packet.pos)
            for frame in frames or ():
                lost_s = 0.0
                self._opens_with_failures |= bool(failures) and not has_sound
                if failures and has_sound:
                    self._note_damage(0)
                    if media.container.format.name in _TIMED_BY_SIZE and media.stream.bit_rate:
                        lost_s = 8 * lost_bytes / media.stream.bit_rate
                failures = 0
                lost_bytes = 0
                has_sound = True
                yield frame, lost_s
        if failures and not has_sound and not after_seek:
            raise InputError(f"{media.name}: corrupt, none of its audio can be decoded. {REMEDY}")
        if failures > 1:  # a single one is the tag at the end of an MP3, or a last frame that was cut
            self._note_damage(max(0, (media.duration_s or 0) - self._position_s))

    def _note_damage(self, length_s: float) -> None:
        if self._damage and self._position_s > self._damage.end + _ONE_DAMAGE_S:
            self._report_damage()
        start_s = self._damage.start if self._damage else self._position_s
        self._damage = Notice(start_s, self._position_s + length_s, "damaged")

    def _report_damage(self) -> None:
        if self._damage:
            self._notices.add(self._damage)
        self._damage = None

    def _check_length(self, is_from_the_start: bool) -> None:
        stated_s, least_s = self._media.shortest_whole_s()
        lost_start, lost_end = self._media.lost_ends(*self._places) if self._places else (False, False)
        if is_from_the_start and (lost_start or (not self._position_s and self._media.size > _MOST_IN_HEADERS)):
            self._notices.add(Notice(0, 0, "damaged"))
        if self._media.wav and self._media.wav.is_stale:
            self._notices.add(Notice(stated_s, self._position_s, "beyond_header"))
        elif self._position_s < least_s:
            self._notices.add(Notice(self._position_s, stated_s, "cut_short"))
        elif lost_end:
            self._notices.add(Notice(self._position_s, self._position_s, "cut_short"))


class _Resampler:
    """Gives blocks of about a second. It follows changes of rate and layout, as in joined MP3 files."""

    def __init__(self, channel: int | None) -> None:
        self._channel = channel
        self._form: tuple[str, str, int] | None = None
        self._resampler: Any = None

    def convert(self, frame: "AudioFrame") -> Iterator[Samples]:
        import av

        form = (frame.format.name, frame.layout.name, frame.sample_rate)
        if form != self._form:
            yield from self.flush()
            self._form = form
            # FFmpeg's threads gain nothing here, and a forked process would wait for ever for them to end.
            self._resampler = av.AudioResampler("flt", frame.layout, RATE, frame_size=RATE, threads=1)
        frame.pts = None
        parts = [frame]
        if frame.samples > _LONGEST_FRAME_S * frame.sample_rate:
            queue = av.AudioFifo()
            queue.write(frame)
            parts = iter(lambda: queue.read(frame.sample_rate, partial=True), None)  # type: ignore[assignment]
        for part in parts:
            part.pts = None
            yield from map(self._mono, self._resampler.resample(part))

    def silence(self, length_s: float) -> Iterator[Samples]:
        yield from self.flush()
        for left in range(round(length_s * RATE), 0, -RATE):
            yield np.zeros(min(left, RATE), np.float32)

    def flush(self) -> Iterator[Samples]:
        if self._form is not None:
            self._form = None
            yield from map(self._mono, self._resampler.resample(None))

    def _mono(self, frame: "AudioFrame") -> Samples:
        channels = np.asarray(frame.to_ndarray().reshape(-1, frame.layout.nb_channels), np.float32)
        channels = np.clip(np.nan_to_num(channels, posinf=1, neginf=-1), -(2.0**31), 2.0**31)
        if self._channel is None:
            return downmixed(channels, [each.name for each in frame.layout.channels])
        return np.ascontiguousarray(channels[:, min(self._channel, channels.shape[1] - 1)])
