"""The HTTP application, and the gate that a request passes before any of its body is read."""

import asyncio
import time
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import unquote

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stt_workflows.serve import kserve_rest, openai_api, realtime
from stt_workflows.serve.openai_replies import error_body
from stt_workflows.serve.origins import Origins
from stt_workflows.serve.service import CLIENT_LEFT, OUR_FAULT, STALLED_S, RefusalError, Service

_EXPECTED = (RefusalError, HTTPException, ClientDisconnect)
_SLOWEST_UPLOAD = 1024  # bytes a second
_KEY_PROTOCOL = "openai-insecure-api-key."
_SCRIPTS = ("page.js", "card.js", "upload.js", "dictation.js", "microphone.js", "recorder.js")
_OPEN_PATHS = ("/", *(f"/{name}" for name in _SCRIPTS), "/health", "/v2/health/live", "/v2/health/ready")
_PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'"


def create_app(service: Service, origins: Origins) -> ASGIApp:
    app = FastAPI(title="stt-workflows", openapi_url=None)  # the generated pages would load scripts from the internet
    app.include_router(openai_api.router(service))
    app.include_router(realtime.router(service))
    app.include_router(kserve_rest.router(service))
    files = {name: Path(__file__).with_name(name).read_text("utf-8") for name in ("page.html", *_SCRIPTS)}

    @app.get("/")
    async def index() -> Response:
        return HTMLResponse(files["page.html"], headers={"Content-Security-Policy": _PAGE_POLICY})

    async def script(request: Request) -> Response:
        return Response(files[request.url.path.rpartition("/")[2]], media_type="text/javascript")

    for name in _SCRIPTS:
        app.add_api_route(f"/{name}", script)

    @app.get("/health")
    async def health() -> Response:
        status, code = ("ok", 200) if service.health.is_good else ("failing", 503)
        return JSONResponse({"status": status, "device": service.recogniser.device}, code)

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(service.registry), media_type=CONTENT_TYPE_LATEST)

    async def on_error(request: Request, error: Exception) -> Response:
        if not isinstance(error, _EXPECTED):
            service.health.note_fault(error)
        return error_response(request.url.path, error)

    for kind in (*_EXPECTED, Exception):
        app.add_exception_handler(kind, on_error)
    gate = _Gate(app, service, origins)
    if not origins.allowed:
        return gate
    return CORSMiddleware(
        gate,
        allow_origins=origins.allowed,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        expose_headers=["X-Transcript-Notices", "Retry-After", "Inference-Header-Content-Length"],
    )


def error_response(path: str, error: Exception) -> Response:
    if isinstance(error, RefusalError):
        status = error.status
        message = str(error)
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = error.detail
    else:
        status, message = (
            (CLIENT_LEFT, "The client has left.") if isinstance(error, ClientDisconnect) else (500, OUR_FAULT)
        )
    body = {"error": message} if path.startswith("/v2") else error_body(status, message)
    return JSONResponse(body, status, {429: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status))


class _Gate:
    def __init__(self, app: ASGIApp, service: Service, origins: Origins) -> None:
        self._app = app
        self._service = service
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await self._websocket(scope, receive, send)
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        service = self._service
        headers = Headers(scope=scope)
        is_work = scope["method"] == "POST"

        async def counting_send(message: Message) -> None:
            if is_work and message["type"] == "http.response.start":
                service.requests.labels("http", str(message["status"])).inc()
            try:
                async with asyncio.timeout(STALLED_S):
                    await send(message)
            except TimeoutError:  # a client that reads nothing would keep its place in the queue
                raise asyncio.CancelledError from None

        try:
            self._check_origin(headers)
            if scope["path"] not in _OPEN_PATHS:
                service.check_key(headers.get("authorization"))
            if int(headers.get("content-length", 0)) > service.limits.upload_bytes:
                raise service.limits.oversize()
            with service.admission() if is_work else nullcontext():
                return await self._app(scope, self._limited(receive), counting_send)
        except RefusalError as refusal:
            return await error_response(scope["path"], refusal)(scope, receive, counting_send)

    async def _websocket(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A browser can set no header, so OpenAI's clients there name the key as a subprotocol."""
        named = [each.removeprefix(_KEY_PROTOCOL) for each in scope["subprotocols"] if each.startswith(_KEY_PROTOCOL)]
        headers = Headers(scope=scope)
        try:
            self._check_origin(headers)
            self._service.check_key(f"Bearer {unquote(named[0])}" if named else headers.get("authorization"))
            with self._service.live_session():
                await self._app(scope, receive, send)
        except RefusalError as refusal:
            await error_response(scope["path"], refusal)(scope, receive, send)

    def _check_origin(self, headers: Headers) -> None:
        self._origins.check(headers.get("origin"), headers.get("host"), self._service.has_key)

    def _limited(self, receive: Receive) -> Receive:
        """For a body that declares no length, or never arrives."""
        limits = self._service.limits
        received = 0
        is_complete = False

        started = time.monotonic()

        async def limited_receive() -> Message:
            nonlocal received, is_complete
            try:
                in_hand_s = STALLED_S + received / _SLOWEST_UPLOAD - (time.monotonic() - started)
                async with asyncio.timeout(None if is_complete else min(STALLED_S, in_hand_s)):
                    message = await receive()
            except TimeoutError:
                raise RefusalError(
                    408, f"The upload stalled for {STALLED_S} s, or came at under 1 KiB a second."
                ) from None
            received = received + len(message.get("body", b""))
            is_complete = not message.get("more_body")
            if received > limits.upload_bytes:
                raise limits.oversize()
            return message

        return limited_receive
