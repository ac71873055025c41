"""What the report says of a vendor's emulator: words, and never a time."""

from collections.abc import Iterator, Sequence

from stt_workflows.building.evaluation.scoring import edits_between, pooled
from stt_workflows.building.report.records import EmulatedClip, Report
from stt_workflows.building.report.wording import Table, clock, counted


def differing_words(clips: Sequence[EmulatedClip]) -> tuple[int, int]:
    """How many differ from the CPU's, and how many those are."""
    score = pooled([edits_between(each.cpu_text, each.text, each.language) for each in clips])
    return score.errors, score.words


def emulation_sentence(report: Report) -> Iterator[str]:
    clips = report.emulation
    if clips:
        differing, words = differing_words(clips)
        yield (
            f"On {clips[0].vendor.title()}'s emulator of its NPU, {differing or 'none'} of the CPU's {words} words in "
            f"{counted(len(clips), 'clip')} came out differently; that is not a run on an NPU."
        )


def emulation_table(report: Report) -> Iterator[Table]:
    clips = report.emulation
    if not clips:
        return
    rows = [
        [each.audio + (f", from {clock(each.part_s[0])}" if each.part_s else ""), each.cpu_text, each.text]
        for each in clips
    ]
    notes = ["An emulator shows the NPU's arithmetic. It says nothing of its speed or its driver."]
    known = [(each, each.reference) for each in clips if each.reference]
    if known:
        cpu = pooled([edits_between(reference, each.cpu_text, each.language) for each, reference in known])
        emulated = pooled([edits_between(reference, each.text, each.language) for each, reference in known])
        notes.append(
            f"Against the references of {counted(len(known), 'clip')}, with {counted(cpu.words, 'word')}, the error "
            f"rate is {emulated.wer or 0:.2%} on the emulator and {cpu.wer or 0:.2%} on the CPU."
        )
    yield Table(f"Emulation of {clips[0].vendor.title()}'s NPU", ["Recording", "CPU", "Emulator"], rows, notes)
