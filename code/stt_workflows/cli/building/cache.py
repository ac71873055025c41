"""List or clear the cache: the results of passes, and the transcripts of your recordings."""

from argparse import ArgumentParser, Namespace

from stt_workflows.cli.building.arguments import add_cache_dir


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "clear"), default="list")
    parser.add_argument("--transcripts", action="store_true", help="only the transcripts, and not the models")
    parser.add_argument("--answers", action="store_true", help="only the answers of `review`, which otherwise stay")
    add_cache_dir(parser)


def execute(arguments: Namespace) -> None:
    from stt_workflows.building.evaluation.transcript_cache import KEPT_DAYS
    from stt_workflows.building.runs.chain.cache import Cache
    from stt_workflows.files import MIB

    cache = Cache(arguments.cache_dir)
    transcripts = cache.transcripts
    if arguments.answers:
        _answers(arguments.action)
        if not arguments.transcripts:
            return
    if arguments.action == "clear":
        print(f"Removed {transcripts.clear()} files of transcripts from {transcripts.folder}")
        if not arguments.transcripts:
            print(f"Removed {cache.clear()} entries from {cache.folder}")
        return
    if not arguments.transcripts:
        entries = [(entry, entry.size_mib()) for entry in cache.entries()]
        for entry, size_mib in entries:
            print(f"{entry.folder.name}  {size_mib:7.1f} MiB  {entry.record.type}  {entry.record.source}")
        print(f"{len(entries)} entries, {sum(size for _, size in entries):.0f} MiB, in {cache.folder}")
    files = transcripts.files()
    size_mib = sum(file.stat().st_size for file in files) / MIB
    print(f"{len(files)} files of transcripts of your recordings, {size_mib:.1f} MiB, in {transcripts.folder}")
    print(f"Each goes once it has not been used for {KEPT_DAYS} days. `cache clear --transcripts` removes them now.")


def _answers(action: str) -> None:
    from stt_workflows.building.evaluation.answers import Answers

    answers = Answers()
    files = answers.files()
    if action == "clear":
        for file in files:
            file.unlink(missing_ok=True)
    print(
        f"{'Removed the answers' if action == 'clear' else 'Answers'} for {len(files)} recordings, in {answers.folder}"
    )
