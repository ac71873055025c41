"""Starts the servers, and on a signal lets them finish what they have accepted."""

import asyncio
import contextlib
import ipaddress
import logging
import re
import signal
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import uvicorn

from stt_workflows.errors import InputError
from stt_workflows.loading.loaded_model import Recogniser
from stt_workflows.memory import return_freed_memory
from stt_workflows.serve.http_app import create_app
from stt_workflows.serve.kserve_grpc import create_server
from stt_workflows.serve.live import MOST_MESSAGE_BYTES
from stt_workflows.serve.origins import Origins
from stt_workflows.serve.service import Service
from stt_workflows.serve.wyoming import WyomingServer

_DRAIN_LIMIT_S = 3600
_RETURN_MEMORY_EVERY_S = 2

log = logging.getLogger(__name__)


class _HttpServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again when it is done, and cut gRPC's requests off


def model_name(recogniser: Recogniser, given: str | None) -> str:
    if given and not re.fullmatch(r"[\w.-]+", given):
        raise InputError(f'The name "{given}" would not fit in a URL. Use letters, digits, dots and dashes.')
    return given or re.sub(r"[^\w.-]+", "-", recogniser.model.manifest.source.name.rpartition("/")[2])


@dataclass(frozen=True)
class Addresses:
    """A port of 0 takes a free one."""

    host: str
    port: int
    grpc_port: int
    wyoming_host: str
    wyoming_port: int | None


def serve(service: Service, addresses: Addresses, origins: Origins, wyoming_languages: Sequence[str]) -> None:
    asyncio.run(_serve(service, addresses, origins, wyoming_languages))


def _bound(host: str, port: int, option: str, unguarded: str | None) -> tuple[socket.socket, str, int]:
    """With its address, as a URL has it, and its port. `unguarded` is the advice, if it has no key."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another with --{option}host or --{option}port."
        ) from None
    address, port = listener.getsockname()[:2]
    if unguarded and not ipaddress.ip_address(address).is_loopback:
        log.warning("Anyone who can reach %s can use this server. %s", host, unguarded)
    return listener, f"[{address}]" if ":" in address else address, port


def _on_a_signal(stopping: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]

    def handle(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        loop.call_soon_threadsafe(stopping.set)

    for number in numbers:
        signal.signal(number, handle)


async def _return_memory() -> None:
    """Each of the server's threads would keep the most that it has ever needed, so their sum would creep up."""
    while True:
        await asyncio.sleep(_RETURN_MEMORY_EVERY_S)
        await asyncio.to_thread(return_freed_memory)


async def _serve(service: Service, addresses: Addresses, origins: Origins, wyoming_languages: Sequence[str]) -> None:
    host = addresses.host
    grpc_port = addresses.grpc_port
    if grpc_port and grpc_port == addresses.wyoming_port:
        raise InputError(f"Port {grpc_port} is for gRPC. Choose another with --wyoming-port or --grpc-port.")
    listener, address, port = _bound(host, addresses.port, "", None if service.has_key else "Set an API key.")
    grpc_server = create_server(service)
    try:
        grpc_port = grpc_server.add_insecure_port(f"{address}:{grpc_port}")
    except RuntimeError:
        raise InputError(f"Cannot listen on {host}, port {grpc_port}. Choose another with --grpc-port.") from None
    # Our pings let TCP find a client that has vanished. They have no time-out, as one that only sends answers none.
    sockets: Any = {"ws_max_size": MOST_MESSAGE_BYTES, "ws_ping_timeout": None, "ws_per_message_deflate": False}
    app = create_app(service, origins)
    http_server = _HttpServer(uvicorn.Config(app, log_level="warning", lifespan="off", **sockets))
    where = f"http://{address}:{port} and gRPC {address}:{grpc_port}"
    wyoming = WyomingServer(service, wyoming_languages)
    wyoming_server = None
    if addresses.wyoming_port is not None:
        own = _bound(addresses.wyoming_host, addresses.wyoming_port, "wyoming-", "Wyoming has no key.")
        wyoming_server = await asyncio.start_server(wyoming.serve, sock=own[0])
        where += f" and Wyoming tcp://{own[1]}:{own[2]}"

    _on_a_signal(service.stopping)
    await grpc_server.start()
    http = asyncio.create_task(http_server.serve([listener]))
    print(f'Serving "{service.name}" on the {service.recogniser.device.upper()}: {where}', flush=True)
    returning_memory = asyncio.create_task(_return_memory())
    await service.stopping.wait()
    returning_memory.cancel()
    log.info("Finishing the accepted requests.")
    if wyoming_server:
        wyoming_server.close()
    await service.end_of_sessions()  # first, since uvicorn would cut them off
    wyoming.hang_up()
    http_server.should_exit = True
    await asyncio.gather(http, grpc_server.stop(_DRAIN_LIMIT_S))
    await service.turns.drain()
