"""Choose the fused back end where it applies and works, and the plain one elsewhere."""

import gc
import logging
import threading

import torch

from monitor.encoder.cuda.support import kernels_cover
from monitor.encoder.reader import PackedReader
from monitor.encoder.readers import unwrapped
from monitor.engine.backend import Backend, PlainBackend

_log = logging.getLogger(__name__)


def fastest_backend(plain: PlainBackend, launched: threading.Event) -> Backend:
    """Return a checked `FusedBackend`, or else `plain`. Call it on the model's thread."""
    encoder, (reader, _) = plain.encoder, unwrapped(plain.encoder.reader)
    if not (
        encoder.compile and isinstance(reader, PackedReader) and kernels_cover(reader.config, encoder.sae)
    ):
        return plain
    backend: Backend = plain
    try:
        backend = _checked(plain, launched)
    except Exception as error:  # Triton, its compilers and CUDA each have errors of their own
        cause = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        _log.warning("the fused pass cannot be used (%s); using plain PyTorch, which is slower", cause)
        _log.debug("the fused pass failed here", exc_info=True)
    gc.collect()
    torch.cuda.empty_cache()  # gives back what the check or the failed attempt took
    return backend


def _checked(plain: PlainBackend, launched: threading.Event) -> Backend:
    # These import Triton, which a build of torch for the CPU does not bring.
    from monitor.engine.fused.backend import FusedBackend
    from monitor.engine.fused.check import check

    check(fused := FusedBackend(plain, launched), plain)
    return fused
