"""Starts both servers, and on a signal lets them finish what they have accepted."""

import asyncio
import contextlib
import ipaddress
import logging
import re
import signal
import socket
from collections.abc import Iterator

import uvicorn

from stt_workflows.errors import InputError
from stt_workflows.runtime.recogniser import Recogniser
from stt_workflows.serve.http_app import create_app
from stt_workflows.serve.kserve_grpc import create_server
from stt_workflows.serve.service import Limits, Service

_DRAIN_LIMIT_S = 3600

log = logging.getLogger(__name__)


class _HttpServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again when it is done, and cut gRPC's requests off


def model_name(recogniser: Recogniser, given: str | None) -> str:
    if given and not re.fullmatch(r"[\w.-]+", given):
        raise InputError(f'The name "{given}" would not fit in a URL. Use letters, digits, dots and dashes.')
    return given or re.sub(r"[^\w.-]+", "-", recogniser.model.manifest.source.name.rpartition("/")[2])


def serve(
    recogniser: Recogniser, name: str, host: str, ports: tuple[int, int], limits: Limits, api_key: str | None
) -> None:
    """`ports` are HTTP's and gRPC's; 0 takes a free one."""
    asyncio.run(_serve(Service(recogniser, name, limits, api_key), host, *ports, has_key=bool(api_key)))


async def _serve(service: Service, host: str, port: int, grpc_port: int, has_key: bool) -> None:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another with --host or --port."
        ) from None
    address, port = listener.getsockname()[:2]
    if not has_key and not ipaddress.ip_address(address).is_loopback:
        log.warning("Anyone who can reach %s can use this server. Set an API key.", host)
    address = f"[{address}]" if ":" in address else address
    grpc_server = create_server(service)
    try:
        grpc_port = grpc_server.add_insecure_port(f"{address}:{grpc_port}")
    except RuntimeError:
        raise InputError(f"Cannot listen on {host}, port {grpc_port}. Choose another with --grpc-port.") from None
    http_server = _HttpServer(uvicorn.Config(create_app(service), log_level="warning", lifespan="off", ws="none"))

    stopping, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        loop.call_soon_threadsafe(stopping.set)

    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), on_signal)
    await grpc_server.start()
    http = asyncio.create_task(http_server.serve([listener]))
    where = f"http://{address}:{port} and gRPC {address}:{grpc_port}"
    print(f'Serving "{service.name}" on the {service.recogniser.device.upper()}: {where}', flush=True)
    await stopping.wait()
    log.info("Finishing the accepted requests.")
    http_server.should_exit = True
    await asyncio.gather(http, grpc_server.stop(_DRAIN_LIMIT_S))
    await service.turns.drain()
