"""A Parakeet package's WER beside transformers' in fp32, or beside another package's, and the most words that it lost.

transformers takes each recording whole, so it sits out the long ones. Its transcripts are kept in --work-dir.
"""

import json
import logging
import sys
from pathlib import Path

from rapidfuzz.distance import Levenshtein

import stt_workflows
from hard_speech import rows_of
from material import parser_for
from process_peers import ProcessPeer
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.evaluation.records import Utterance
from stt_workflows.building.evaluation.scoring import pooled, scored
from stt_workflows.building.evaluation.spelling.normalisers import normaliser_for
from stt_workflows.building.evaluation.tally import paired_change
from stt_workflows.building.report.markdown import table_markdown
from stt_workflows.building.report.wording import Table, change_text

SETS = ("librispeech-dev", "wild", "multilingual", "longform")


def package_texts(folder, rows, arguments):
    model = stt_workflows.load(folder, device="cpu", threads=arguments.threads)
    return [model.transcribe(row["path"], language=row["language"]).text for row in rows]


def transformers_texts(model, name, rows, arguments):
    path = arguments.work_dir / f"{Path(model).name}-transformers-{name}.json"
    texts = json.loads(path.read_text("utf-8")) if path.exists() else {}
    if missing := [row for row in rows if row["audio_filepath"] not in texts]:
        arguments.work_dir.mkdir(parents=True, exist_ok=True)
        peer = ProcessPeer("transformers", model, arguments)
        for row in missing:
            texts[row["audio_filepath"]] = peer.transcribe([read_audio(row["path"])])[0]
            path.write_text(json.dumps(texts), "utf-8")
    return [texts[row["audio_filepath"]] for row in rows]


def utterances(rows, texts):
    return [
        scored(
            Utterance(
                audio=row["audio_filepath"],
                reference=row["text"],
                hypothesis=text,
                language=row["language"],
                speaker=row.get("speaker"),
                duration_s=row["duration"],
                latency_ms=1,
            )
        )
        for row, text in zip(rows, texts, strict=True)
    ]


def words(text, language):
    return normaliser_for(language, text, "leaderboard").split(text)


def most_lost_in_a_row(each):
    expected, found = (words(text, each.language) for text in (each.reference, each.hypothesis))
    parts = Levenshtein.opcodes(expected, found)
    return max((part.src_end - part.src_start for part in parts if part.tag == "delete"), default=0)


def beside(own, other):
    pairs = zip(own, other, strict=True)
    same = sum(words(a.hypothesis, a.language) == words(b.hypothesis, b.language) for a, b in pairs)
    return [f"{pooled(other).wer:.2%}", change_text(paired_change(other, own)), str(same)]


def main():
    parser = parser_for(__doc__)
    add = parser.add_argument
    add("package", type=Path)
    add("--against", type=Path, help="another package, in place of transformers")
    add("--set", action="append", choices=SETS, help="may be repeated; default: all")
    add("--limit", type=int)
    add("--peers-python", default=sys.executable, help="a Python with transformers 5.6 or later")
    add("--work-dir", type=Path, default=Path.home() / "peer-models")
    arguments = parser.parse_args()
    logging.getLogger("stt_workflows").setLevel(logging.ERROR)
    model = stt_workflows.load(arguments.package, device="cpu").model
    source, table = model.manifest.source.name, []
    for name in arguments.set or SETS:
        folder = arguments.bench_dir / "speech" / name
        rows = [{"language": "en", **row} for row in rows_of(folder)]
        rows = [row for row in rows if row["language"] in model.settings.languages][: arguments.limit]
        if not rows:
            continue
        own, compared = utterances(rows, package_texts(arguments.package, rows, arguments)), [""] * 3
        if arguments.against:
            compared = beside(own, utterances(rows, package_texts(arguments.against, rows, arguments)))
        elif name != "longform":
            compared = beside(own, utterances(rows, transformers_texts(source, name, rows, arguments)))
        table.append(
            [name, str(len(rows)), f"{pooled(own).wer:.2%}", *compared, str(max(map(most_lost_in_a_row, own)))]
        )
    header = ["Speech", "Recordings", "WER", "The other's", "Change (95%)", "Same words", "Most lost in a row"]
    print(table_markdown(Table(f"{source}, beside {arguments.against or 'transformers'}", header, table, [])))


if __name__ == "__main__":
    main()
