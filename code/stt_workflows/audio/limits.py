"""The most that any audio may ask of time and memory. They hold for what is decoded, whatever a header claims."""

from stt_workflows.errors import InputError

SAMPLE_RATES = range(4000, 768_001)
MOST_CHANNELS = 64
MOST_IN_A_FRAME = 2**23
"""Samples, of all channels together."""
MOST_HOURS = 100


def check_form(name: str, sample_rate: int, channels: int) -> None:
    if sample_rate not in SAMPLE_RATES:
        raise InputError(
            f"{name}: its sample rate is {sample_rate:,} Hz, outside the limits of {SAMPLE_RATES[0]:,} to "
            f"{SAMPLE_RATES[-1]:,}. Its header may be damaged; if not, convert it to 16 kHz."
        )
    if not 1 <= channels <= MOST_CHANNELS:
        raise InputError(
            f"{name}: it has {channels:,} channels, and the limit is {MOST_CHANNELS}. Its header may be damaged; if "
            "not, save the channels that hold speech."
        )
