"""Measure a finished package on a data set."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stt_workflows.cli.arguments import add_decoding, add_device, add_package, decoding_from, positive
from stt_workflows.cli.building.arguments import (
    add_cache_dir,
    add_goals,
    add_judging,
    add_redact,
    against_from,
    goals_from,
)

_SOURCE_OPTIONS = {
    "split": "the part to take, where the data set has several",
    "subset": "the configuration to take, such as a language",
    "language": "for recordings that state none, or all the same, or an unknown one",
    "audio_col": "the column that holds the audio",
    "text_col": "the column that holds the reference",
    "language_col": "the column that holds the language",
    "speaker_col": "the column that holds the speaker",
}


def add_arguments(parser: ArgumentParser) -> None:
    add_package(parser)
    add = parser.add_argument
    add("--data", required=True, action="append", metavar="PATH", help="a manifest, table or folder; repeat to pool")
    add(
        "--limit",
        type=positive,
        metavar="N",
        help="the first N recordings, from each set in turn, or, with --seed, a random sample",
    )
    add("--seed", type=int)
    add_device(parser, several=True)
    add("--output-dir", type=Path, metavar="DIR", help="write the report's files here")
    for name, about in _SOURCE_OPTIONS.items():
        add(f"--{name.replace('_', '-')}", metavar="NAME", help=about)
    add("--group-by", action="append", default=[], metavar="COLUMN", help="also break the results down by this column")
    add("--model", metavar="NAME_OR_DIR", help="also measure the package's input model, and compare with it")
    add_judging(parser)
    add_cache_dir(parser)
    add_redact(parser)
    add_decoding(parser)
    add("--timestamps", action="store_true", help="also time the text, as for subtitles")
    add("--live", action="store_true", help="also measure the delays and the accuracy of live captions")
    add_goals(parser)


def execute(arguments: Namespace) -> int:
    from stt_workflows.building.datasets.source import DataSource
    from stt_workflows.building.report.details import breakdown_tables
    from stt_workflows.building.report.terminal import print_report, print_tables
    from stt_workflows.building.runs.evaluate import Evaluation
    from stt_workflows.opening import find_package

    named = {name: getattr(arguments, name) for name in _SOURCE_OPTIONS}
    source = DataSource(data_name=tuple(arguments.data), max_samples=arguments.limit, seed=arguments.seed, **named)
    source = source.changed(group_by=arguments.group_by, normaliser=arguments.normaliser or "standard")
    options = decoding_from(arguments) | ({"timestamps": True} if arguments.timestamps else {})
    device = arguments.device[0] if arguments.device else None
    package = find_package(arguments.package, device, arguments.threads, arguments.cache_dir)
    report = Evaluation(
        package.folder,
        source,
        arguments.device or (),
        arguments.threads,
        options,
        goals_from(arguments),
        arguments.strict,
        arguments.model,
        arguments.cache_dir,
        arguments.live,
        arguments.redact,
        arguments.referee,
        against_from(arguments),
        package.workflow,
    ).run(arguments.output_dir)
    print_tables(breakdown_tables(report))
    print_report(report)
    return report.exit_status
