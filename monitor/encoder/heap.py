"""Hand freed memory back to the system."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def trim_heap() -> None:
    """Small objects settle between freed tensors, and glibc keeps the holes resident: hundreds of MB."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
