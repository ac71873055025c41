"""Serve a package: OpenAI's audio and Realtime APIs, KServe v2 over HTTP and gRPC, and Wyoming."""

import logging
import os
from argparse import ArgumentParser, Namespace

from stt_workflows.cli.arguments import add_device, add_package, positive
from stt_workflows.errors import InputError

_KEY_VARIABLE = "STT_WORKFLOWS_API_KEY"


class _Once(logging.Filter):
    """Each kind of warning about a request's options, so that no client can fill the log."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[tuple[str, int]] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno)
        is_new = place not in self._seen
        self._seen.add(place)
        return is_new


def add_arguments(parser: ArgumentParser) -> None:
    add_package(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="default: only this machine")
    add("--port", type=int, default=8000, metavar="N", help="for HTTP; default: 8000; 0 takes a free one")
    add("--grpc-port", type=int, metavar="N", help="default: the next after --port")
    add("--wyoming-port", type=int, metavar="N", help="also speak Wyoming, for Home Assistant, which expects 10300")
    add(
        "--wyoming-host", default="127.0.0.1", help="Wyoming has no key; default: only this machine, whatever --host is"
    )
    add(
        "--wyoming-language",
        action="append",
        default=[],
        metavar="CODE",
        help="a language to offer to Home Assistant; may be repeated; default: the model's",
    )
    add(
        "--allow-origin",
        action="append",
        default=[],
        metavar="URL",
        help="let the pages of this site, such as http://localhost:3000, use the server; may be repeated",
    )
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="answer to this name too, as behind a proxy; may be repeated",
    )
    add("--name", help="the model's name in every protocol; default: the source model's, without its owner")
    add("--api-key", metavar="KEY", help=f"require this key; {_KEY_VARIABLE} keeps it out of the process list")
    add("--max-upload-mib", type=positive, default=200, metavar="N", help="default: 200")
    add("--max-audio-minutes", type=positive, default=240, metavar="N", help="default: 240")
    add("--max-queue", type=positive, default=16, metavar="N", help="requests in work at once; default: 16")
    add("--max-sessions", type=positive, default=4, metavar="N", help="live sessions at once; default: 4")
    add_device(parser)


def execute(arguments: Namespace) -> None:
    from stt_workflows.model.folder import Model
    from stt_workflows.model.integrity import check_files_present
    from stt_workflows.opening import find_package, load_package

    try:
        from stt_workflows.serve.health import transcribe_once
        from stt_workflows.serve.origins import Origins
        from stt_workflows.serve.server import Addresses, model_name, serve
        from stt_workflows.serve.service import Limits, Service
        from stt_workflows.serve.wyoming import offered_languages
    except ModuleNotFoundError as error:
        raise InputError(
            f'Serving needs {error.name}. Install the extra with pip install ".[serve]" or, for a package on its own, '
            "its requirements-serve.txt."
        ) from None

    origins = Origins(arguments.allow_origin, arguments.allow_host, arguments.host)
    package = Model.open(find_package(arguments.package, arguments.device, arguments.threads).folder)
    check_files_present(package)
    wyoming_languages = []
    if arguments.wyoming_port is not None:
        wyoming_languages = offered_languages(package, arguments.wyoming_language)
    elif arguments.wyoming_language:
        raise InputError("--wyoming-language is for Wyoming's clients. Add --wyoming-port, or leave it out.")
    recogniser = load_package(package, arguments.device, arguments.threads).as_recogniser()
    transcribe_once(recogniser)
    logging.getLogger("stt_workflows.runtime").addFilter(_Once())
    next_port = arguments.port and arguments.port + 1
    grpc_port = next_port if arguments.grpc_port is None else arguments.grpc_port
    addresses = Addresses(arguments.host, arguments.port, grpc_port, arguments.wyoming_host, arguments.wyoming_port)
    limits = Limits(arguments.max_upload_mib, arguments.max_audio_minutes, arguments.max_queue, arguments.max_sessions)
    key = arguments.api_key or os.environ.get(_KEY_VARIABLE)
    service = Service(recogniser, model_name(recogniser, arguments.name), limits, key)
    serve(service, addresses, origins, wyoming_languages)
