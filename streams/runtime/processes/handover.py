"""Pass accepted connections from the supervisor to a child.

Children that all accept from one socket share it very unevenly: whichever wakes first takes a client's whole
pool of connections, and keeps it.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress


def hand_over(channel: socket.socket, connection: socket.socket) -> bool:
    """Send a connection, and return False if that child takes no more for now."""
    try:
        socket.send_fds(channel, [b"c"], [connection.fileno()])
    except OSError:
        return False
    return True


class Receiver:
    """Serves each connection that arrives on `channel` with a new protocol, until it is closed."""

    def __init__(self, channel: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._channel, self._protocol, self._loop = channel, protocol, asyncio.get_running_loop()
        self._opening: set[asyncio.Task[object]] = set()
        channel.setblocking(False)
        self._loop.add_reader(channel, self._receive)

    async def close(self) -> None:
        """Take what is already on its way. The supervisor gives later connections to other children."""
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RD)
        self._receive()
        self._loop.remove_reader(self._channel)
        await asyncio.gather(*self._opening, return_exceptions=True)

    def _receive(self) -> None:
        with suppress(BlockingIOError):
            while (message := socket.recv_fds(self._channel, 1, 1))[0]:
                for descriptor in message[1]:
                    opening = self._loop.connect_accepted_socket(
                        self._protocol, socket.socket(fileno=descriptor)
                    )
                    self._opening.add(task := asyncio.create_task(opening))
                    task.add_done_callback(self._opening.discard)
            self._loop.remove_reader(self._channel)  # the supervisor has gone
