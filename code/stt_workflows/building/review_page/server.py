"""Serves the review's page and its clips, on loopback only, and to no other site's page."""

import json
import re
import socketserver
import sys
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

from pydantic import ValidationError

from stt_workflows.building.review_page.session import Reply, Review
from stt_workflows.errors import InputError
from stt_workflows.records import first_problem

_LOOPBACK = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)  # a tunnel may give it another port
_FILES = {"/": ("page.html", "text/html; charset=utf-8"), "/page.js": ("page.js", "text/javascript; charset=utf-8")}
_CLIP = re.compile(r"/clips/([0-9a-f]+)\.wav(\?more)?")
_JSON = "application/json"
_LARGEST_REPLY = 128 * 1024
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; media-src blob:; style-src 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_Response = tuple[HTTPStatus, str, bytes]


class ReviewServer(ThreadingHTTPServer):
    allow_reuse_address = sys.platform != "win32"  # there it would share a port that is in use

    def __init__(self, review: Review, port: int) -> None:
        self.review = review
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(f"Port {port} cannot be used ({error.strerror}). Give another to --port.") from None

    def server_bind(self) -> None:
        """Without the look-up of this machine's name, which may take seconds."""
        socketserver.TCPServer.server_bind(self)
        self.server_name = _LOOPBACK
        self.server_port = self.server_address[1]

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a browser drops a clip that it no longer needs
            super().handle_error(request, client_address)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        self._respond(self._get)

    def do_POST(self) -> None:
        self._respond(self._post)

    def log_message(self, *_: object) -> None:
        pass

    def _get(self) -> _Response:
        if self.path in _FILES:
            name, kind = _FILES[self.path]
            return HTTPStatus.OK, kind, files(__package__).joinpath(name).read_bytes()
        if self.path == "/state":
            return self._state()
        clip = _CLIP.fullmatch(self.path)
        if clip:
            return HTTPStatus.OK, "audio/wav", self.server.review.clip(clip[1], with_more=bool(clip[2]))
        return _refusal(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _post(self) -> _Response:
        length = self.headers.get("Content-Length", "")
        if self.path != "/answers":
            return _refusal(HTTPStatus.NOT_FOUND, "There is no such page.")
        if self.headers.get_content_type() != _JSON or not length.isdecimal() or int(length) > _LARGEST_REPLY:
            return _refusal(HTTPStatus.BAD_REQUEST, f"An answer is JSON, of at most {_LARGEST_REPLY // 1024} KiB.")
        try:
            reply = Reply.model_validate_json(self.rfile.read(int(length)))
        except ValidationError as error:
            return _refusal(HTTPStatus.BAD_REQUEST, f"The answer cannot be used, {first_problem(error)}.")
        self.server.review.record(reply)
        return self._state()

    def _state(self) -> _Response:
        return HTTPStatus.OK, _JSON, json.dumps(self.server.review.state()).encode()

    def _is_from_own_page(self) -> bool:
        """Host shows a site that has pointed its own name at this machine, and Origin one that merely sends to it."""
        host = self.headers.get("Host", "")
        return bool(_OWN_HOST.fullmatch(host)) and self.headers.get("Origin", f"http://{host}") == f"http://{host}"

    def _respond(self, handle: Callable[[], _Response]) -> None:
        try:
            status, kind, body = (
                handle()
                if self._is_from_own_page()
                else _refusal(HTTPStatus.FORBIDDEN, "Only the review's own page may ask.")
            )
        except InputError as error:
            status, kind, body = _refusal(HTTPStatus.CONFLICT, str(error))
        except OSError as error:
            status, kind, body = _refusal(
                HTTPStatus.INTERNAL_SERVER_ERROR, f"A file could not be used: {error.strerror}."
            )
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _refusal(status: HTTPStatus, message: str) -> _Response:
    return status, _JSON, json.dumps({"error": message}).encode()
