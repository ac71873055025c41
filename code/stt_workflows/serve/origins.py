"""Keeps other people's web pages from using a server without a key through its user's browser."""

import ipaddress
import socket
from collections.abc import Sequence
from urllib.parse import urlsplit

from stt_workflows.errors import InputError
from stt_workflows.serve.service import RefusalError

ANY = "*"
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Origins:
    """A page may send requests to any address, but it cannot choose their headers Origin and Host.

    Origin tells which site the page is from. Host shows a site that has pointed its own name at this machine.
    """

    def __init__(self, origins: Sequence[str] = (), hosts: Sequence[str] = (), listens_on: str = "localhost") -> None:
        self.allowed = [_checked_origin(each) for each in origins]
        self._are_hosts_named = bool(hosts)
        machine = socket.gethostname().lower()
        self._hosts = {"localhost", machine, f"{machine}.local", listens_on.lower(), *map(_checked_host, hosts)}

    def check(self, origin: str | None, host: str | None, has_key: bool) -> None:
        """A key does the same job, since a foreign page lacks it. So with one, only what the user has named holds."""
        if host and (self._are_hosts_named or not has_key):
            self._check_host(host)
        if origin and (self.allowed or not has_key):
            self._check_origin(origin, host or "")

    def _check_host(self, host: str) -> None:
        name = _host_name(host)
        if name in self._hosts or ANY in self._hosts or name.endswith(".localhost") or _is_address(name):
            return
        raise RefusalError(403, f'This server does not answer to the name "{name[:80]}". Start it with --allow-host.')

    def _check_origin(self, origin: str, host: str) -> None:
        is_own_page = origin.partition("://")[2].lower() == host.lower()
        if is_own_page or origin.lower() in self.allowed or ANY in self.allowed:
            return
        raise RefusalError(403, f'Pages from "{origin[:80]}" may not use this server. Start it with --allow-origin.')


def _host_name(host: str) -> str:
    """Without the port. Empty if it is no name at all."""
    try:
        return (urlsplit(f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _checked_host(given: str) -> str:
    name = _host_name(given)
    if not name or "/" in given or (ANY in name and name != ANY):
        raise InputError(f'--allow-host: "{given}" is not a host\'s name. Give one such as speech.example.com.')
    return name


def _checked_origin(given: str) -> str:
    """As a browser writes it: in lower case, and without a last slash or a default port."""
    if given == ANY:
        return given
    scheme, _, host = given.lower().rstrip("/").partition("://")
    if not _host_name(host) or "/" in host or ANY in host:
        raise InputError(f'--allow-origin: "{given}" is not an origin. Give one such as http://localhost:3000.')
    return f"{scheme}://{host.removesuffix(_DEFAULT_PORTS.get(scheme, ''))}"
