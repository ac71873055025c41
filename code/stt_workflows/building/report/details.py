"""The tables that say how the report's figures came about."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stt_workflows.building.evaluation.groups import group_of
from stt_workflows.building.evaluation.records import Edits, Group, Result, input_row
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import (
    CHANGE,
    DIFFERING,
    ERRORS,
    ESTIMATE,
    NOTHING,
    SIZE,
    Table,
    change_text,
    counted,
    number_text,
    rate_text,
    row_name,
)

_GROUPS_SHOWN = 30
_SPEAKERS_SHOWN = 10
_FILES_SHOWN = 6
_FEWEST_FOR_A_RANGE = 5
# Our passes' notes, in a reader's words. Any other is shown as it is.
_NOTES: dict[str, Callable[[Any], str]] = {
    "difference_from_input": lambda value: f"on a test input its raw outputs moved by {value:.2%}",
    "difference_when_padded": lambda value: f"padding moves its raw outputs by {value:.2%}",
    "left_in_float": lambda names: (
        f"{counted(len(names), 'layer')} kept at full precision, since 8 bits harm them most"
    ),
    "graphs": lambda count: f"{counted(count, 'graph')} of fixed size",
    "largest_activation": lambda text: f"the largest value that it computed is {text}, the most that an NPU holds",
    "difference_in_fp16": lambda value: f"computing in 16 bits, as an NPU does, moves its raw outputs by {value:.2%}",
    "rescaled_for_fp16": lambda names: f"{counted(len(names), 'normalisation')} rescaled, to stay inside 16 bits",
    "calibrated_on": lambda text: f"8-bit ranges set on {text}",
}


def detail_tables(report: Report) -> list[Table]:
    return [*breakdown_tables(report), *_pass_table(report), *_compilation_table(report), *_provenance_table(report)]


def breakdown_tables(report: Report) -> Iterator[Table]:
    for result in report.results:
        if result.delivered and (result.score or result.disagreement_score):
            yield _breakdown(result, input_row(report.results, result.data), row_name(result, report.results))


def _breakdown(result: Result, baseline: Result | None, name: str) -> Table:
    rows = list(_rows_of_all(result, baseline))
    notes = []
    for column in sorted(dict.fromkeys(group.column for group in result.groups), key=lambda each: each == "speaker"):
        groups = [group for group in result.groups if group.column == column]
        groups.sort(key=lambda each: (not each.got_worse, -((each.score and each.score.wer) or each.disagreement or 0)))
        shown = _SPEAKERS_SHOWN if column == "speaker" else _GROUPS_SHOWN
        rows += [_group_row(f"{column} {group.value}", group) for group in groups[:shown] if len(groups) > 1]
        if len(groups) > shown:
            notes.append(f"The worst {shown} of {len(groups)} values of {column} are shown; report.json has all.")
    score = result.disagreement_score
    if score and any(each.recordings < _FEWEST_FOR_A_RANGE for each in result.groups) and len(rows) > 1:
        notes.append(f"A group of fewer than {_FEWEST_FOR_A_RANGE} short recordings is too small for a range.")
    units = _units(result)
    if score and len(units) == 1:
        (unit,) = units
        notes.append(
            f"Of the original model's {counted(score.words, unit)}, the package replaces {score.substitutions:,} and "
            f"drops {score.deletions:,}, and it adds {score.insertions:,}."
        )
    header = ["Group", "Recordings", "Words", "Substituted", "Deleted", "Inserted", ERRORS, CHANGE, ESTIMATE, DIFFERING]
    return Table(f"{name} on {result.data}, by group", header, rows, notes).without_empty_columns()


def _units(result: Result) -> dict[str, list[int]]:
    """The recordings that are counted in words, and those in characters."""
    members: dict[str, list[int]] = {}
    for index, each in enumerate(result.utterances):
        members.setdefault((each.vs_yardstick or each.vs_input or each).unit, []).append(index)
    return members


def _rows_of_all(result: Result, baseline: Result | None) -> Iterator[list[str]]:
    units = _units(result)
    if len(units) <= 1:
        names = ("score", "wer_vs_input", "estimated_wer_vs_input", "disagreement", "disagreement_ci95")
        shared = {name: getattr(result, name) for name in names}
        yield _group_row("all", Group(column="", value="", recordings=len(result.utterances), **shared))
        return
    for unit, indices in units.items():
        own = [result.utterances[index] for index in indices]
        before = [baseline.utterances[index] for index in indices] if baseline and baseline.utterances else None
        yield _group_row(f"all, by {unit}", group_of("", "", own, before, result.referee))


def _group_row(label: str, group: Group) -> list[str]:
    changes = [group.wer_vs_input, group.estimated_wer_vs_input]
    has_blocks = any(each and each.resampled_by == "block" for each in changes)
    if group.recordings < _FEWEST_FOR_A_RANGE and not has_blocks:  # it would span hundreds of points
        changes = [each and each.changed(ci95=None) for each in changes]
        group = group.changed(disagreement_ci95=None)
    counts = [f"{getattr(group.score, kind):,}" if group.score else NOTHING for kind in Edits.model_fields]
    rates = [rate_text(group.score.wer if group.score else None), *map(change_text, changes)]
    differing = rate_text(group.disagreement, group.disagreement_ci95)
    if group.got_worse:
        label += " (clearly worse)"
    return [label, f"{group.recordings:,}", *counts, *rates, differing]


def _pass_table(report: Report) -> Iterator[Table]:
    rows = []
    of_speakers = [row.changed(name=f"speaker encoder: {row.name}") for row in report.speaker_passes]
    for row in [*report.passes, *of_speakers]:
        time = "cached" if row.cached else f"{row.seconds:.1f} s"
        notes = [
            _note(key, value) for key, value in row.notes.items() if key != "npu_compilation" and value is not None
        ]
        rows.append([row.name, row.type, time, f"{row.size_mib:.1f}", "; ".join(notes) or NOTHING])
    if rows:
        yield Table("The steps that made the package", ["Step", "Type", "Time", SIZE, "Notes"], rows)


def _note(key: str, value: object) -> str:
    try:
        return _NOTES[key](value)
    except (KeyError, TypeError, ValueError):  # another's pass may use the key for something else
        return f"{key.replace('_', ' ')}: {_plain(value)}"


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key} {_plain(part)}" for key, part in value.items()) + ")"
    return ", ".join(map(_plain, value)) if isinstance(value, list) else str(value)


def _compilation_table(report: Report) -> Iterator[Table]:
    compilations = report.npu_compilation
    words = {True: "accepted", False: "refused", None: "not compiled"}
    rows = [
        [each.graph, f"{each.vendor.title()} {each.platform}", words[each.ok], number_text(each.estimated_ms, ".2f")]
        for each in compilations
    ]
    notes = list(dict.fromkeys(each.message for each in compilations if each.message))
    if any(each.estimated_ms for each in compilations):
        notes.append("Estimates come from the compiler's cost model. They are not measurements on an NPU.")
    is_folded = any(row.type == "FoldPadding" for row in report.passes)
    if is_folded and any(each.ok for each in compilations):
        notes.append(
            "The number in a graph's name says how much audio it holds, at 50 to a second; 1500 is the unfolded model."
        )
    if rows:
        header = ["Graph", "NPU generation", "Compiler", "Estimated ms"]
        yield Table("What the NPU's compiler says", header, rows, notes).without_empty_columns()


def _listed(files: Sequence[str]) -> str:
    more = len(files) - _FILES_SHOWN
    listed = ", ".join(files[:_FILES_SHOWN])
    return f"{listed} and {more:,} more, which report.json lists" if more > 0 else listed


def _provenance_table(report: Report) -> Iterator[Table]:
    machine = report.machine
    source = report.source
    rows = [
        ["Model", f"{source.name}, revision {source.revision or 'unknown'}, licence {source.licence or 'not stated'}"],
        ["Model SHA-256", source.sha256],
        *(
            [
                f"Data: {row.name}",
                f"{row.recordings} {'synthetic ' if row.synthetic else ''}recordings for {row.purpose}"
                + (f", from {row.origin}" if row.origin else ""),
            ]
            for row in report.data
        ),
        *([f"Files of {row.name}", _listed(row.files)] for row in report.data if row.files),
        ["Machine", f"{machine.processor}, {machine.cores} cores, {machine.memory_gib} GiB, {machine.system}"],
        *([f"Driver: {name}", driver] for name, driver in machine.drivers.items()),
        *([f"Decoding: {name}", str(value)] for name, value in report.decoding.items()),
        ["Threads", str(report.threads or "each library's default")],
        ["Other load", f"{machine.cpu_busy_percent:.0f}% of the processor, just before the run"],
        [
            "Libraries",
            ", ".join(f"{name} {release}" for name, release in {"Python": machine.python, **machine.libraries}.items()),
        ],
        ["Made", report.created],
    ]
    method = "Times run from decoded samples to text, after warm-up. Each model had a process of its own."
    yield Table("How this was measured", ["What", "Value"], rows, [method])
