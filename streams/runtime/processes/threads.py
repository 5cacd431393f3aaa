"""Divide the CPU's threads among a server's processes."""

import os

import psutil

# torch and NumPy follow the first three, and the tokenizer the last.
_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def thread_variables(processes: int) -> list[dict[str, str]]:
    """Return, for each process, the variables that give it its share of the threads, and at least one."""
    each, spare = divmod(_total(), processes)
    return [dict.fromkeys(_VARIABLES, str(max(1, each + (n < spare)))) for n in range(processes)]


def _total() -> int:
    """Return the threads that one process would use: OMP_NUM_THREADS, or else one for each usable core."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(asked)
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores
