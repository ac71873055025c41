"""Runs a report's workflow again, and says what agrees."""

import copy
from collections.abc import Iterator
from pathlib import Path

from stt_workflows.building.evaluation.records import INPUT_MODEL
from stt_workflows.building.evaluation.scoring import pooled
from stt_workflows.building.report.pairing import input_row_notice, pair_results, recorded_differences, scoring_notice
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import NOTHING, Table, change_text
from stt_workflows.building.runs.run import run_workflow
from stt_workflows.building.workflow.loading import checked_workflow
from stt_workflows.building.workflow.overrides import Overrides
from stt_workflows.building.workflow.paths import resolve_paths
from stt_workflows.building.workflow.spec import NO_REFEREE
from stt_workflows.errors import InputError

AGREES = "agrees"
DIFFERS = "differs"


def reproduce(path: Path, overrides: Overrides) -> tuple[Table, bool]:
    """The findings, and whether everything but the timings agrees."""
    old = Report.read(path)
    if old.redacted:
        raise InputError(f"{path}: this report is redacted, and holds no workflow. Run that again, and use `compare`.")
    if old.workflow is None:
        raise InputError(
            f"{path}: this report is from `evaluate`, and holds no workflow. Evaluate again, and use `compare`."
        )
    report_folder = path if path.is_dir() else path.parent
    if Path(overrides.output_dir or "").resolve() == report_folder.resolve():
        raise InputError(
            f"{overrides.output_dir}: it holds the report that is being checked. Give another --output-dir."
        )
    document = copy.deepcopy(old.workflow)
    document.pop("cache_dir", None)  # it is a path on the machine that made the report
    if old.source.revision and isinstance(document["input_model"]["model_path"], str):
        document["input_model"]["revision"] = old.source.revision
    if not any(each.referee for each in old.results):
        document["referee"] = NO_REFEREE
    resolve_paths(document, Path.cwd())  # a report says ~ for the home folder
    overrides.apply(document)
    new, _ = run_workflow(checked_workflow(str(path), document))

    rows = list(_findings(old, new))
    agrees = all(row[1] != DIFFERS for row in rows)
    causes = list(recorded_differences(old, new))
    if agrees:
        notes = [f"It agrees in spite of a difference in {cause}." for cause in causes] or ["Everything agrees."]
    else:
        notes = [f"A possible cause: {cause}." for cause in causes] or [
            "Nothing that was recorded differs, so a library is not deterministic."
        ]
    notes += filter(None, [input_row_notice(old, "The report"), scoring_notice(old, new, ("the report", "this run"))])
    if any(row.cached for row in new.passes):
        notes.append("Some passes came from the cache. To rebuild them too, give an empty --cache-dir.")
    return Table(f"Reproduction of {path}", ["What", "Result", "Detail"], rows, notes), agrees


def _findings(old: Report, new: Report) -> Iterator[list[str]]:
    def row(what: str, same: bool, detail: str) -> list[str]:
        return [what, AGREES if same else DIFFERS, detail]

    hashes = {each.name: each.sha256 for each in new.passes}
    for each in old.passes:
        now = hashes.get(each.name, "absent")
        yield row(f"model after {each.name}", now == each.sha256, f"{each.sha256[:12]}, then {now[:12]}")
    hashes = {each.name: each.sha256 for each in new.speaker_passes}
    for each in old.speaker_passes:
        now = hashes.get(each.name, "absent")
        yield row(f"speaker encoder after {each.name}", now == each.sha256, f"{each.sha256[:12]}, then {now[:12]}")
    results = {(each.model, each.data, each.device_requested): each for each in new.results}
    for before in old.results:
        label = f"{before.model} on {before.data} ({before.device_requested})"
        after = results.get((before.model, before.data, before.device_requested))
        if after is None or (after.status, after.device) != (before.status, before.device):
            yield row(
                label, False, f"{before.device or before.status}, then {after and (after.device or after.status)}"
            )
        elif before.model == INPUT_MODEL and before.implementation is None and after.is_independent:
            yield [f"transcripts of {label}", "not judged", "it was measured in another way"]
        elif before.utterances:
            pairing = pair_results(before, after)
            same = len(pairing.before) - pairing.differing
            total = len(before.utterances)
            detail = f"{same} of {total} are the same"
            same_recordings = len(pairing.before) == total == len(after.utterances)
            yield row(f"transcripts of {label}", same == total and same_recordings, detail)
            if before.wer is not None and after.wer is not None:
                edited = f"; {pairing.edited_references} references were edited" if pairing.edited_references else ""
                rates = [pooled(each).wer or 0 for each in (pairing.before, pairing.after)]
                detail = f"{rates[0]:.2%}, then {after.wer if edited else rates[1]:.2%}{edited}"
                yield row(f"WER of {label}", rates[0] == rates[1] and same_recordings and not edited, detail)
            old_estimate = before.estimated_wer_vs_input
            new_estimate = after.estimated_wer_vs_input
            if old_estimate and new_estimate:
                detail = f"{change_text(old_estimate)}, then {change_text(new_estimate)}"
                if old_estimate.answers or new_estimate.answers:
                    yield [f"estimate for {label}", "not judged", f"{detail}; it rests on a listener's answers"]
                else:
                    yield row(f"estimate for {label}", old_estimate.delta == new_estimate.delta, detail)
            if before.speakers:
                labels = [[each.labels for each in result.utterances] for result in (before, after)]
                wrong = [sum(each.wrong_words for each in own if each) for own in labels]
                yield row(f"speakers of {label}", labels[0] == labels[1], f"{wrong[0]} wrong words, then {wrong[1]}")
            yield [f"speed of {label}", "not judged", f"RTFx {before.rtfx or NOTHING}, then {after.rtfx or NOTHING}"]
