"""Reads a WebSocket ahead of its session.

A client's pings are answered only while its socket is being read. If they waited behind audio that the model has not
reached yet, the client would take a slow server for a dead one.
"""

import asyncio
from collections import deque

from fastapi import WebSocket

_MOST_WAITING_BYTES = 16 * 2**20  # over four minutes of OpenAI's PCM, in base64
_BYTES_FOR_EACH_MESSAGE = 100  # what Python needs to hold even an empty one


class Inbox:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._messages: deque[bytes] = deque()
        self._waiting_bytes = 0
        self._is_closed = False
        self._changed = asyncio.Condition()

    async def fill(self) -> None:
        """Returns when the client has left. While the inbox is full, a client that sends quickly has to wait."""
        while True:
            message = await self._socket.receive()
            if message["type"] == "websocket.disconnect":
                return
            content = message.get("bytes") or (message.get("text") or "").encode()
            async with self._changed:
                if not self._is_closed:
                    self._messages.append(content)
                    self._waiting_bytes += len(content) + _BYTES_FOR_EACH_MESSAGE
                    self._changed.notify_all()
                await self._changed.wait_for(lambda: self._waiting_bytes < _MOST_WAITING_BYTES)

    async def close(self) -> None:
        """The messages that have arrived can still be taken. Later ones are discarded."""
        async with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    async def take(self) -> bytes | None:
        """Waits for the next message. Gives None once the inbox is closed and empty."""
        async with self._changed:
            await self._changed.wait_for(lambda: self._messages or self._is_closed)
            if not self._messages:
                return None
            content = self._messages.popleft()
            self._waiting_bytes -= len(content) + _BYTES_FOR_EACH_MESSAGE
            self._changed.notify_all()
            return content
