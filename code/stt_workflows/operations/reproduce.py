"""Runs a report's workflow again, and says what agrees."""

import copy
from collections.abc import Iterator
from pathlib import Path

from stt_workflows.errors import InputError
from stt_workflows.evaluation.records import INPUT_MODEL
from stt_workflows.operations.run import run_workflow
from stt_workflows.report.pairing import input_row_notice, pair_results, recorded_differences
from stt_workflows.report.records import Report
from stt_workflows.report.wording import NOTHING, Table
from stt_workflows.workflow.loading import checked_workflow
from stt_workflows.workflow.overrides import Overrides
from stt_workflows.workflow.paths import resolve_paths

AGREES, DIFFERS = "agrees", "differs"


def reproduce(path: Path, overrides: Overrides) -> tuple[Table, bool]:
    """The findings, and whether everything but the timings agrees."""
    old = Report.read(path)
    if old.redacted:
        raise InputError(f"{path}: this report is redacted, and holds no workflow. Run that again, and use `compare`.")
    if old.workflow is None:
        raise InputError(
            f"{path}: this report is from `evaluate`, and holds no workflow. Evaluate again, and use `compare`."
        )
    if Path(overrides.output_dir or "").resolve() == (path if path.is_dir() else path.parent).resolve():
        raise InputError(
            f"{overrides.output_dir}: it holds the report that is being checked. Give another --output-dir."
        )
    document = copy.deepcopy(old.workflow)
    document.pop("cache_dir", None)  # it is a path on the machine that made the report
    if old.source.revision and isinstance(document["input_model"]["model_path"], str):
        document["input_model"]["revision"] = old.source.revision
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
    notes += filter(None, [input_row_notice(old, "The report")])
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
            yield row(f"transcripts of {label}", same == total == len(after.utterances), detail)
            if before.wer is not None and after.wer is not None:
                edited = f"; {pairing.edited_references} references were edited" * bool(pairing.edited_references)
                detail = f"{before.wer:.2%}, then {after.wer:.2%}{edited}"
                yield row(f"WER of {label}", before.wer == after.wer and not edited, detail)
            yield [f"speed of {label}", "not judged", f"RTFx {before.rtfx or NOTHING}, then {after.rtfx or NOTHING}"]
