"""Load the model that checks claims when it is first needed, on a thread that nobody has to wait for."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

from monitor.claims.model import ClaimModel
from monitor.engine.threads import SerialThread

_RETRY_SECONDS = 60  # for which a model that failed to load is left alone

_loading_thread = SerialThread("claim loader")


class ClaimLoader:
    """`locate` downloads the model if need be, and `load` opens its folder. `failed` hears of errors."""

    def __init__(
        self,
        locate: Callable[[], Path],
        load: Callable[[Path], ClaimModel],
        failed: Callable[[Exception], None],
    ) -> None:
        self._locate, self._load, self._failed = locate, load, failed
        self._loading: Future[ClaimModel | None] | None = None
        self._retry_at = math.inf

    def download(self) -> None:
        """Start fetching the model's files, so that the first claim need only wait for them to be read."""
        _loading_thread.submit(self._download)

    def model(self, timeout: float | None) -> ClaimModel | None:
        """Return the model, or None if it has failed or is not there in time. One thread may call this."""
        if self._loading is None or time.monotonic() >= self._retry_at:
            self._retry_at = math.inf
            self._loading = _loading_thread.submit(self._open)
        return self._loading.result() if wait([self._loading], timeout).done else None

    def _download(self) -> None:
        try:
            self._locate()
        except Exception as error:
            self._failed(error)

    def _open(self) -> ClaimModel | None:
        try:
            return self._load(self._locate())
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._failed(error)
            return None
