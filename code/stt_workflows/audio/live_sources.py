"""Blocks of samples from a microphone or a pipe, as they are recorded."""

import io
import logging
import queue
import wave
from collections.abc import Iterator, Mapping
from typing import Any

from stt_workflows.audio.raw_audio import RawAudio
from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.errors import InputError, WorkError, one_line

_BLOCKS_PER_S = 20
_MOST_WAITING_S = 60
_LONGEST_WITHOUT_A_BLOCK_S = 5
_CODED_FILES = (b"OggS", b"fLaC", b"ID3\x02", b"ID3\x03", b"ID3\x04", b"\x1aE\xdf\xa3")
PIPE_FORM = "Give 16 kHz 16-bit mono samples, as from `ffmpeg -i FILE -f s16le -ar 16000 -ac 1 -`."

log = logging.getLogger("stt_workflows.runtime")


def piped(pipe: io.BufferedReader) -> Iterator[Samples]:
    """A WAV header, as arecord writes one, is checked and passed over."""
    start = pipe.peek(8)
    if start[:4] in _CODED_FILES or start[4:8] == b"ftyp":
        raise InputError(f"Standard input holds a coded file. {PIPE_FORM}")
    if start.startswith(b"RIFF"):
        try:
            form = wave.open(_Unseekable(pipe)).getparams()[:3]  # type: ignore[call-overload]  # noqa: SIM115
        except (wave.Error, EOFError):
            form = None
        if form != (1, 2, RATE):
            raise InputError(f"Standard input holds a WAV file of another kind. {PIPE_FORM}")
    audio = RawAudio()
    while piece := pipe.read1(2 * RATE):
        yield audio.decode(piece)


class _Unseekable:
    """So that `wave` reads the header, and leaves the pipe at the samples."""

    def __init__(self, pipe: io.BufferedReader) -> None:
        self.read = pipe.read


def _chosen_microphone(sounddevice: Any, name: str | None) -> Mapping[str, Any]:
    """Windows lists each microphone once for each of its sound systems, so sounddevice finds every name ambiguous."""
    microphones = [each for each in sounddevice.query_devices() if each["max_input_channels"]]
    if not microphones:
        raise InputError("There is no microphone. Plug one in, or give - for a pipe.")
    if name is None:
        found = [each for each in microphones if each["index"] == sounddevice.default.device[0]]
    elif name.isdecimal():
        found = [each for each in microphones if each["index"] == int(name)]
    else:
        found = [each for each in microphones if each["name"].casefold() == name.casefold()]
        found = found or [each for each in microphones if name.casefold() in each["name"].casefold()]
    systems = [sounddevice.default.hostapi, *(each["hostapi"] for each in found)]
    systems_found = {each["hostapi"] for each in found}
    best_system = next((system for system in systems if system in systems_found), None)
    found = [each for each in found if each["hostapi"] == best_system]
    if len(found) == 1:
        chosen: Mapping[str, Any] = found[0]
        return chosen
    problem = "Several microphones have that name" if found else "There is no such microphone"
    listed = ", ".join(f"{each['index']} ({each['name']})" for each in found or microphones)
    raise InputError(f"{problem}. Choose with --microphone from: {listed}.")


class Microphone:
    def __init__(self, name: str | None) -> None:
        """`name` is the number of a device, or part of its name."""
        try:
            import sounddevice
        except ModuleNotFoundError:
            raise InputError(
                'A microphone needs sounddevice: pip install ".[microphone]" or, for a package on its own, pip install '
                "sounddevice. Or give - and pipe samples in."
            ) from None
        except OSError as error:
            raise InputError(f"{error}. Install it, as with: apt install libportaudio2") from None
        self._library = sounddevice
        about = _chosen_microphone(sounddevice, name)
        self._device = about["index"]
        self.name = about["name"]
        self._own_rate = round(about["default_samplerate"])
        self._blocks: queue.Queue[bytes] = queue.Queue(_MOST_WAITING_S * _BLOCKS_PER_S)
        self._has_lost_audio = False

    def __iter__(self) -> Iterator[Samples]:
        stream = self._opened()
        audio = RawAudio(rate=round(stream.samplerate))
        with stream:
            log.info("Listening to %s. Ctrl-C ends it.", self.name)
            while True:
                try:
                    block = self._blocks.get(timeout=_LONGEST_WITHOUT_A_BLOCK_S)
                except queue.Empty:
                    raise WorkError(f"{self.name} gives no more sound. Was it unplugged?") from None
                if self._has_lost_audio:
                    self._has_lost_audio = False
                    log.warning("Some of the microphone's audio was lost, since it was not read in time.")
                yield audio.decode(block)

    def _opened(self) -> Any:
        """Not every driver resamples."""
        for rate in (RATE, self._own_rate):
            try:
                return self._library.RawInputStream(
                    rate, rate // _BLOCKS_PER_S, self._device, channels=1, dtype="int16", callback=self._keep
                )
            except self._library.PortAudioError as error:
                reason = one_line(error)
        raise InputError(f"{self.name} cannot be opened ({reason}). Check that this program may use the microphone.")

    def _keep(self, block: Any, _frames: int, _time: object, status: Any) -> None:
        self._has_lost_audio |= status.input_overflow or self._blocks.full()
        if not self._blocks.full():
            self._blocks.put(bytes(block))
