"""The report's sentences and tables as plain text. Markdown, HTML and the terminal each lay them out."""

import itertools
import json
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stt_workflows.evaluation.records import INPUT_MODEL, Change, Result, Speedup
from stt_workflows.evaluation.results import speedup_between
from stt_workflows.evaluation.statistics import paired_change
from stt_workflows.report.records import Report

NOTHING = "-"
_GROUPS_SHOWN = 30


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def verdict(report: Report) -> str:
    delivered = next((each for each in report.results if each.delivered and each.status == "ok"), None)
    if delivered is None:
        return "The package was not measured" + (": it could not run on the devices named." if report.results else ".")
    where = f"On the {str(delivered.device).upper()}"
    if delivered.device != delivered.device_requested:
        where += f" (not the {delivered.device_requested.upper()}, which was asked for)"
    speed = delivered.speed_vs_input
    how_fast = f"at {delivered.rtfx} times real time" if delivered.rtfx else "without error"
    if speed:
        how_fast = f"{speed.ratio:.1f} times as fast as the input model"
    sentence = f"{where} the package runs {how_fast}"
    if delivered.wer is not None:
        sentence += f", with {_rate_name(delivered)} {delivered.wer:.1%}"
        if delivered.wer_vs_input:
            sentence += f" ({100 * delivered.wer_vs_input.delta:+.2f} points)"
        sentence += " on synthetic speech" if delivered.synthetic else ""
    if delivered.difference_from_input is not None:
        sentence += f", and its outputs differ by {delivered.difference_from_input:.2g} of their size"
    if report.search and not report.search.winners:
        return f"{sentence}; no candidate meets the goals."
    verdicts = {goal.verdict for goal in report.goals}
    endings = {"missed": "a goal is missed", "undecided": "a goal is undecided", "met": "every goal is met"}
    return "; ".join([sentence, *[ending for word, ending in endings.items() if word in verdicts][:1]]) + "."


def result_tables(report: Report) -> Iterator[Table]:
    for data in dict.fromkeys(result.data for result in report.results):
        results = [result for result in report.results if result.data == data]
        measured = next((result for result in results if result.status == "ok"), results[0])
        custom = list(dict.fromkeys(name for result in results for name in result.custom))
        header = ["Model", "Device", f"{_rate_name(measured)} % (95%)", "Change, points", "RTFx", "Speed-up"]
        header += ["ms avg/p50/p95", "Load s", "Peak MiB", "Size MiB", *custom]
        notes = list(dict.fromkeys(f"{result.model}: {result.note}" for result in results if result.note))
        if measured.synthetic and measured.utterances:
            notes.append("This speech is synthetic. Before you ship, measure on your own with --data.")
        notes += dict.fromkeys(f"Measured on {result.machine}." for result in results if result.machine)
        if report.search and data == report.results[0].data:
            notes.append("These recordings were kept from the search, to confirm its winner.")
        if measured.normalisers:
            notes.append(f"Normaliser: {'; '.join(measured.normalisers)}.")
        count = len(measured.utterances)
        title = (
            f"Results on {data}"
            + f": {count} {'synthetic ' * measured.synthetic}recording{'s' * (count > 1)}" * bool(count)
        )
        yield Table(title, header, [_result_row(result, custom) for result in results], notes)


def goal_table(report: Report) -> Iterator[Table]:
    rows = [
        [goal.metric, goal.device or goal.device_requested, goal.verdict, goal.explanation] for goal in report.goals
    ]
    if rows:
        yield Table("Goals", ["Metric", "Device", "Verdict", "Why"], rows)


def search_table(report: Report) -> Iterator[Table]:
    if not (search := report.search):
        return
    rows = []
    for row in search.candidates:
        result = row.result if row.result and row.result.status == "ok" else None
        marks = ["winner"] * (search.winners.get(row.device_requested) == row.name) + ["front"] * row.on_front
        verdicts = {goal.verdict for goal in row.goals}
        goals = next((word for word in ("missed", "undecided", "met") if word in verdicts), NOTHING)
        rows.append(
            [
                row.name + f" ({', '.join(marks)})" * bool(marks),
                ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in row.picks.items()),
                result.device or NOTHING if result else row.device_requested,
                goals if row.status == "ok" else row.status,
                _number(result.wer if result else None, ".2%"),
                change_text(result.wer_vs_input if result else None),
                _number(result.rtfx if result else None, ".1f") + " (reused)" * bool(result and result.timing_reused),
                _number(result.size_mib if result else None, ".0f"),
            ]
        )
    notes = [f"{row.name}: {row.note}" for row in search.candidates if row.status in ("failed", "unavailable")]
    notes.append(
        "A candidate that is shown to meet the goals beats a faster one that is undecided; more data may change the "
        "winner."
    )
    notes.append("Candidates were timed one after another. Those that could win were timed again, taking turns.")
    header = ["Candidate", "Choices", "Device", "Goals", "WER", "Change, points", "RTFx", "Size MiB"]
    yield Table(f"Search on {search.recordings} recordings", header, rows, notes)


def effect_tables(report: Report) -> Iterator[Table]:
    """Each pass against the model before it, where the workflow had them all measured."""
    names = [INPUT_MODEL, *(row.name for row in report.passes)]
    for data in dict.fromkeys(result.data for result in report.results):
        on_cpu = {each.model: each for each in report.results if each.data == data and each.device == "cpu"}
        chain = [on_cpu[name] for name in names if name in on_cpu]
        rows = []
        for before, after in itertools.pairwise(chain):
            speed = speedup_between(before, after) if after.speed_vs_input and after.utterances else None
            change = change_text(paired_change(before.utterances, after.utterances))
            rows.append([after.model, speedup_text(speed), f"{after.size_mib - before.size_mib:+.0f}", change])
        if len(rows) > 1:
            header = ["Pass", "Speed-up", "Size, MiB", "Error rate, points"]
            yield Table(f"What each pass did, on {data} and the CPU", header, rows)


def pass_table(report: Report) -> Iterator[Table]:
    rows = []
    for row in report.passes:
        time = "cached" if row.cached else f"{row.seconds:.1f} s"
        kept = {key: value for key, value in row.notes.items() if key != "npu_compilation"}
        notes = [f"{key.replace('_', ' ')}: {_note(each)}" for key, each in kept.items()]
        rows.append([row.name, row.type, time, f"{row.size_mib:.1f}", "; ".join(notes)])
    if rows:
        yield Table("Passes", ["Pass", "Type", "Time", "Size MiB", "Notes"], rows)


def compilation_table(report: Report) -> Iterator[Table]:
    compilations = report.npu_compilation
    words = {True: "accepted", False: "refused", None: "not compiled"}
    rows = [[each.graph, each.platform, words[each.ok], _number(each.estimated_ms, ".2f")] for each in compilations]
    notes = list(dict.fromkeys(each.message for each in compilations if each.message))
    if any(each.estimated_ms for each in compilations):
        notes.append("Estimates come from the compiler's cost model. They are not measurements on an NPU.")
    if any(row.type == "FoldPadding" for row in report.passes) and any(each.ok for each in compilations):
        notes.append(
            "The number in a graph's name is its bucket. With 1500 positions nothing is folded: that is the unfolded "
            "model."
        )
    if rows:
        yield Table("NPU compilation", ["Graph", "Platform", "Compiler", "Estimated ms"], rows, notes)


def breakdown_tables(report: Report) -> Iterator[Table]:
    for result in report.results:
        if not (result.delivered and result.score):
            continue
        groups = {"all": result.score}
        for kind, scores in (("language", result.by_language), ("speaker", result.by_speaker)):
            worst = sorted(scores.items(), key=lambda pair: -(pair[1].wer or 0))[:_GROUPS_SHOWN]
            groups |= {f"{kind} {label}": score for label, score in worst if len(scores) > 1}
        counts = operator.attrgetter("recordings", "words", "substitutions", "deletions", "insertions")
        rows = [[label, *map(str, counts(score)), _number(score.wer, ".1%")] for label, score in groups.items()]
        cut = [f"The {_GROUPS_SHOWN} worst speakers are shown; report.json has all."] * (
            len(result.by_speaker) > _GROUPS_SHOWN
        )
        header = ["Group", "Recordings", "Words", "Substituted", "Deleted", "Inserted", "Error rate"]
        yield Table(f"Errors of {result.model} on {result.data} ({result.device})", header, rows, cut)


def provenance_table(report: Report) -> Iterator[Table]:
    machine, source = report.machine, report.source
    rows = [
        ["Model", f"{source.name}, revision {source.revision or 'unknown'}, licence {source.licence or 'not stated'}"],
        ["Model SHA-256", source.sha256],
        *(
            [f"Data: {row.name}", f"{row.recordings} {'synthetic ' * row.synthetic}recordings for {row.purpose}"]
            for row in report.data
        ),
        ["Machine", f"{machine.processor}, {machine.cores} cores, {machine.memory_gib} GiB, {machine.system}"],
        *([f"Driver: {name}", driver] for name, driver in machine.drivers.items()),
        ["Threads", str(report.threads or "each library's default")],
        ["Other load", f"{machine.cpu_busy_percent:.0f}% of the processor, just before the run"],
        [
            "Libraries",
            ", ".join(f"{name} {release}" for name, release in {"Python": machine.python, **machine.libraries}.items()),
        ],
        ["Made", report.created],
    ]
    method = (
        "Latency runs from decoded samples to text, after warm-up. A speed-up is against the input model, with its "
        "range over interleaved rounds. Intervals are bootstrapped, and a change is paired on the same recordings."
    )
    yield Table("How this was measured", ["What", "Value"], rows, [method])


def summary_tables(report: Report) -> list[Table]:
    return [*result_tables(report), *goal_table(report), *search_table(report), *effect_tables(report)]


def detail_tables(report: Report) -> list[Table]:
    return [*pass_table(report), *compilation_table(report), *breakdown_tables(report), *provenance_table(report)]


def change_text(change: Change | None) -> str:
    if change is None:
        return NOTHING
    return f"{100 * change.delta:+.2f}" + (
        " ({:+.2f} to {:+.2f})".format(*(100 * bound for bound in change.ci95)) if change.ci95 else ""
    )


def speedup_text(speed: Speedup | None) -> str:
    return f"{speed.ratio:.2f} ({speed.lowest:.2f} to {speed.highest:.2f})" if speed else NOTHING


def _result_row(result: Result, custom: Sequence[str]) -> list[str]:
    device = result.device or f"{result.device_requested}: {result.status}"
    if result.device and result.device != result.device_requested:
        device += f" (for {result.device_requested})"
    if result.runtime and "," in result.runtime:
        device += f",{result.runtime.partition(',')[2]}"
    wer = _number(result.wer and 100 * result.wer, ".2f")
    if result.wer_ci95:
        wer += " ({:.1f} to {:.1f})".format(*(100 * bound for bound in result.wer_ci95))
    latency = result.latency_ms
    return [
        result.model + " (delivered)" * result.delivered,
        device,
        wer,
        change_text(result.wer_vs_input),
        _number(result.rtfx, ".1f"),
        speedup_text(result.speed_vs_input),
        " / ".join(f"{latency[name]:.{int(latency[name] < 10)}f}" for name in ("avg", "p50", "p95"))
        if latency
        else NOTHING,
        _number(result.load_s, ".1f"),
        _number(result.peak_rss_mib, ".0f"),
        _number(result.size_mib, ".0f"),
        *(_number(result.custom.get(name), ".4g") for name in custom),
    ]


def _rate_name(result: Result) -> str:
    return {"character": "CER", "mixed": "WER/CER"}.get(result.unit or "", "WER")


def _number(value: float | None, form: str) -> str:
    return NOTHING if value is None else format(value, form)


def _note(value: object) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key} {_note(part)}" for key, part in value.items()) + ")"
    return ", ".join(map(_note, value)) if isinstance(value, list) else str(value)
