"""Call an object in another process, over a pipe that only a supervisor and its child hold."""

import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

GONE = (EOFError, OSError)  # what a call raises once the other process has ended


class Remote:
    """The calling end. Calls block, and threads may share it."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._turn = pipe, threading.Lock()

    def call(self, method: str, *arguments: Any) -> Any:
        with self._turn:
            self._pipe.send((method, arguments))
            result, error = self._pipe.recv()
        if error:
            raise error
        return result


def expose(target: object, pipe: Connection) -> None:
    """Answer the other end's calls of `target`'s methods, on a thread that ends when the pipe closes."""

    def answer() -> None:
        with pipe, suppress(*GONE):
            while True:
                method, arguments = pipe.recv()
                try:
                    reply: tuple[Any, Exception | None] = getattr(target, method)(*arguments), None
                except Exception as error:
                    reply = None, error
                pipe.send(reply)

    threading.Thread(target=answer, name="remote calls", daemon=True).start()
