"""Times `transcribe` on a folder of short clips against the same clips one by one, with no language given."""

import contextlib
import io
import time
from pathlib import Path

import stt_workflows
from material import parser_for, recordings_of
from stt_workflows.cli.transcript_files import FileTranscriber, find_inputs


def timed(transcriber, calls):
    """The seconds, and the text. Each call is a list of files."""
    printed = io.StringIO()
    started = time.perf_counter()
    with contextlib.redirect_stdout(printed):
        for files in calls:
            transcriber.transcribe_all(find_inputs(files))
    return time.perf_counter() - started, printed.getvalue()


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--limit", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=4, help="the clips are shared out among them")
    arguments = parser.parse_args()
    recogniser = stt_workflows.load(arguments.package, threads=arguments.threads)
    transcriber = FileTranscriber(recogniser, "json", None, False, None, {"word_times": True})
    files = [str(each.audio) for each in recordings_of(arguments.bench_dir, "under-30s", arguments.limit)]
    timed(transcriber, [files[:8]])

    seconds = {"together": [], "one by one": []}
    differing = 0
    for number in range(arguments.rounds):
        own = files[number :: arguments.rounds]
        ways = {"together": [own], "one by one": [[file] for file in own]}
        texts = []
        for way in list(ways)[:: -1 if number % 2 else 1]:
            taken_s, text = timed(transcriber, ways[way])
            seconds[way].append(taken_s)
            texts.append(text.splitlines())
        differing += sum(first != second for first, second in zip(*texts, strict=True))
    shares = [together / alone for together, alone in zip(*seconds.values(), strict=True)]
    together_s, alone_s = map(sum, seconds.values())
    print(
        f"{len(files)} clips take {together_s:.1f} s together and {alone_s:.1f} s one by one: "
        f"{together_s / alone_s:.0%} ({min(shares):.0%} to {max(shares):.0%}). "
        f"The words, times or confidences of {differing} differ."
    )


if __name__ == "__main__":
    main()
