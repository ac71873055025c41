"""List or clear the cache of pass results."""

from argparse import ArgumentParser, Namespace

from stt_workflows.cli.arguments import add_cache_dir


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "clear"), default="list")
    add_cache_dir(parser)


def execute(arguments: Namespace) -> None:
    from stt_workflows.chain.cache import Cache

    cache = Cache(arguments.cache_dir)
    if arguments.action == "clear":
        print(f"Removed {cache.clear()} entries from {cache.folder}")
        return
    entries = [(entry, entry.size_mib()) for entry in cache.entries()]
    for entry, size_mib in entries:
        print(f"{entry.folder.name}  {size_mib:7.1f} MiB  {entry.record.type}  {entry.record.source}")
    print(f"{len(entries)} entries, {sum(size for _, size in entries):.0f} MiB, in {cache.folder}")
