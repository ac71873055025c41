"""WER on real recordings, on speech over beds and in two languages, and the words invented on the beds alone.

The other runtimes need: pip install faster-whisper. Their transcripts are kept in --work-dir, and made only once.
"""

import json
import logging
from pathlib import Path

import hard_speech
import stt_workflows
from material import HALVES, parser_for
from other_runtimes import RUNTIMES
from stt_workflows.building.evaluation.scoring import edits_between
from stt_workflows.building.evaluation.spelling.normalisers import UNKNOWN_LANGUAGE
from stt_workflows.building.report.markdown import table_markdown
from stt_workflows.building.report.wording import Table

SETS = {
    "wild": hard_speech.wild,
    "mixed": hard_speech.mixed,
    "beds": hard_speech.beds,
    "two-languages": hard_speech.two_languages,
}


def package_texts(folder, cases, arguments):
    model = stt_workflows.load(folder, threads=arguments.threads)
    return [model.transcribe(case.samples, language=case.language).text for case in cases]


def peer_texts(name, cases, arguments):
    path = arguments.work_dir / f"{Path(arguments.model).name}-{name}.json"
    texts = json.loads(path.read_text("utf-8")) if path.exists() else {}
    if missing := [case for case in cases if case.name not in texts]:
        arguments.work_dir.mkdir(parents=True, exist_ok=True)
        transcribe = RUNTIMES[name](arguments.model, arguments.threads, arguments.work_dir)
        for case in missing:
            texts[case.name] = transcribe(case.samples, case.language)
            path.write_text(json.dumps(texts), "utf-8")
    return [texts[case.name] for case in cases]


def cell(pairs):
    edits = [
        edits_between(case.reference, text, case.language or UNKNOWN_LANGUAGE, "leaderboard") for case, text in pairs
    ]
    words, substituted, deleted, inserted = (
        sum(getattr(each, name) for each in edits) for name in ("words", "substitutions", "deletions", "insertions")
    )
    if not words:
        return f"{inserted} words"
    wer, deletions, insertions = (100 * each / words for each in (substituted + deleted + inserted, deleted, inserted))
    return f"{wer:.1f} ({deletions:.1f}, {insertions:.1f})"


def table(title, cases, texts):
    rows = [
        [
            condition or "all",
            *(
                cell(pair for pair in zip(cases, own, strict=True) if condition in (None, pair[0].condition))
                for own in texts.values()
            ),
        ]
        for condition in [*dict.fromkeys(case.condition for case in cases), None]
    ]
    return Table(title, ["Condition", *texts], rows, ["WER in percent (deletions, insertions)."])


def main():
    parser = parser_for(__doc__)
    add = parser.add_argument
    add("packages", nargs="*", type=Path, help="model/ folders")
    add("--set", action="append", choices=SETS, help="may be repeated; default: all")
    add("--half", choices=HALVES, default="both", help="every second recording is for tuning")
    add("--peer", nargs="*", choices=RUNTIMES, default=list(RUNTIMES))
    add("--model", default="openai/whisper-base", help="what the other runtimes run")
    add("--work-dir", type=Path, default=Path.home() / "peer-models")
    arguments = parser.parse_args()
    logging.getLogger("stt_workflows").setLevel(logging.ERROR)

    for name in arguments.set or SETS:
        cases = SETS[name](arguments.bench_dir / "speech")[HALVES[arguments.half]]
        texts = {str(folder): package_texts(folder, cases, arguments) for folder in arguments.packages}
        texts |= {peer: peer_texts(peer, cases, arguments) for peer in arguments.peer}
        print(table_markdown(table(f"{name}: {len(cases)} recordings", cases, texts)), flush=True)


if __name__ == "__main__":
    main()
